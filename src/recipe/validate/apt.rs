//! The rules of `[apt]`.

use super::{Rules, is_plain, is_word};
use crate::recipe::document::Apt;
use crate::support::error::Result;

impl Rules<'_> {
    pub(super) fn apt(&self, apt: &Apt) -> Result<()> {
        for (list, names) in [
            ("packages", &apt.packages),
            ("available", &apt.available),
            ("recommended", &apt.recommended),
        ] {
            for (index, name) in names.iter().enumerate() {
                let plain = is_word(name, "+-.=:~/_");
                self.require(plain, format!("apt.{list}.{index}"), "this is not a package's name")?;
            }
        }
        let suite_is_plain = apt.suite.iter().all(|suite| is_word(suite, "._-"));
        self.require(suite_is_plain, "apt.suite", "this is not the name of a suite")?;
        self.apt_lists("apt", &apt.components, &apt.fingerprints)?;

        for (index, it) in apt.repository.iter().enumerate() {
            let key = |name| format!("apt.repository.{index}.{name}");
            let is_new = apt.repository[..index].iter().all(|earlier| earlier.name != it.name);
            let is_named = is_new && is_word(&it.name, "._-");
            self.require(is_named, key("name"), "a repository's name is one word, and its own")?;
            let suite_is_plain = it.suite.iter().all(|it| !it.is_empty() && is_plain(it, "/._-+"));
            self.require(suite_is_plain, key("suite"), "this is not the name of a suite")?;
            let is_pinned = !it.keyring.contains("://") || !it.fingerprints.is_empty();
            self.require(is_pinned, key("keyring"), "a keyring from a URL needs `fingerprints`")?;
            self.apt_lists(&format!("apt.repository.{index}"), &it.components, &it.fingerprints)?;
        }
        Ok(())
    }

    fn apt_lists(
        &self,
        table: &str,
        components: &Option<Vec<String>>,
        fingerprints: &[String],
    ) -> Result<()> {
        let are_plain = components.iter().flatten().all(|it| is_word(it, "/._-"));
        self.require(are_plain, format!("{table}.components"), "a component is one word")?;
        let is_whole = |it: &String| {
            hex::decode(it.replace(' ', "")).is_ok_and(|it| [20, 32].contains(&it.len()))
        };
        let are_whole = fingerprints.iter().all(is_whole);
        self.require(
            are_whole,
            format!("{table}.fingerprints"),
            "a fingerprint is 40 or 64 hex digits",
        )
    }
}
