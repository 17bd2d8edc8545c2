//! A recipe for one architecture: its placeholders are filled in, and its values checked.

use std::collections::BTreeSet;

use super::document::Document;
use super::fragment::Fragment;
use super::include::Included;
use super::settings::{Exports, Fit, ImageSettings};
use super::source_file::SourceFile;
use super::validate;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;

#[derive(Clone, Debug)]
pub struct Recipe {
    pub name: String,
    pub prefix: ImagePath,
    pub arch: Arch,
    pub fragments: Vec<Fragment>,
}

impl Recipe {
    pub(super) fn new(
        name: &str,
        prefix: &ImagePath,
        arch: Arch,
        written: &[Fragment],
    ) -> Result<Self> {
        let mut recipe =
            Self { name: name.into(), prefix: prefix.clone(), arch, fragments: Vec::new() };
        recipe.fragments = written.iter().map(|it| recipe.resolve(it)).collect::<Result<_>>()?;
        Ok(recipe)
    }

    /// With built-in definitions in front of its own fragments.
    pub fn with_tools(&self, names: &[&str]) -> Result<Self> {
        let mut rest = self.fragments.clone();
        let mut fragments = Vec::new();
        for tool in Included::tools(names)? {
            // The recipe's copy of a definition may hold an override.
            fragments.push(match rest.iter().position(|it| it.source.name == tool.source.name) {
                Some(index) => rest.remove(index),
                None => self.resolve(&tool)?,
            });
        }
        fragments.extend(rest);
        Ok(Self { name: self.name.clone(), prefix: self.prefix.clone(), fragments, ..*self })
    }

    /// With the corrections that built-in definitions hold for these packages, which are here as
    /// dependencies and may never be reached. A definition that asks for packages is a tool, and is
    /// passed over.
    pub fn with_corrections<'a>(mut self, packages: impl Iterator<Item = &'a str>) -> Result<Self> {
        let is_tool = |it: &Fragment| {
            !it.document.apt.packages.is_empty() || !it.document.apt.available.is_empty()
        };
        for name in packages {
            let definitions = Included::tools(&[name])?;
            if definitions.iter().any(is_tool) {
                continue;
            }

            for fragment in definitions {
                if !self.fragments.iter().any(|it| it.source.name == fragment.source.name) {
                    let mut fragment = self.resolve(&fragment)?;
                    fragment.document = corrections(fragment.document);
                    self.fragments.insert(self.fragments.len() - 1, fragment);
                }
            }
        }
        Ok(self)
    }

    fn resolve(&self, written: &Fragment) -> Result<Fragment> {
        let text = expand(&written.source.text, &self.prefix, self.arch);
        let fragment =
            Fragment::parse(&written.name, SourceFile { text, ..written.source.clone() })?;
        validate::check(&fragment, &self.prefix)?;
        Ok(fragment)
    }

    /// The value that wins, and the fragment that gave it.
    pub fn last<'a, T>(
        &'a self,
        key: impl Fn(&'a Document) -> Option<T>,
    ) -> Option<(&'a Fragment, T)> {
        self.fragments.iter().rev().find_map(|fragment| Some((fragment, key(&fragment.document)?)))
    }

    pub fn value<T: Clone>(&self, key: impl Fn(&Document) -> &Option<T>) -> Option<T> {
        self.last(|document| key(document).clone()).map(|(_, value)| value)
    }

    /// The items of one list, from every fragment.
    pub fn all<'a, T: 'a>(
        &'a self,
        key: impl Fn(&'a Document) -> &'a Vec<T>,
    ) -> impl Iterator<Item = &'a T> {
        self.fragments.iter().flat_map(move |fragment| key(&fragment.document))
    }

    pub fn image(&self) -> ImageSettings {
        let all = || self.fragments.iter().map(|fragment| &fragment.document.image);
        ImageSettings {
            entrypoint: self.value(|document| &document.image.entrypoint),
            cmd: self.value(|document| &document.image.cmd),
            env: all().flat_map(|image| image.env.clone()).collect(),
            user: self.value(|document| &document.image.user),
            workdir: self.value(|document| &document.image.workdir),
            labels: all().flat_map(|image| image.labels.clone()).collect(),
            ports: all().flat_map(|image| image.ports.clone()).collect(),
            path: self.value(|document| &document.image.path),
        }
    }

    pub fn exports(&self) -> Exports {
        let own: BTreeSet<String> = self.all(|it| &it.export).cloned().collect();
        let missing =
            self.all(|it| &it.export_missing).filter(|it| !own.contains(*it)).cloned().collect();
        Exports { own, missing }
    }

    pub fn fit(&self) -> Fit {
        let ensure: BTreeSet<&String> = self.all(|it| &it.ensure).collect();
        Fit {
            when: self.value(|document| &document.fit).unwrap_or_default(),
            user: self.value(|document| &document.user),
            workspace: self.value(|document| &document.workspace),
            ensure: ensure.into_iter().cloned().collect(),
        }
    }
}

/// The part of a definition that adds nothing unless its package is reached.
fn corrections(whole: Document) -> Document {
    let Document { when, apt, bundle, patch, index, trigger, diversion, link, .. } = whole;
    let link = if when.is_some() { link } else { Vec::new() };
    Document { when, apt, bundle, patch, index, trigger, diversion, link, ..Document::default() }
}

/// Fills in the placeholders.
pub fn expand(text: &str, prefix: &ImagePath, arch: Arch) -> String {
    text.replace("@PREFIX@", &prefix.to_string())
        .replace("@ARCH@", arch.name())
        .replace("@TRIPLE@", &arch.triple())
}
