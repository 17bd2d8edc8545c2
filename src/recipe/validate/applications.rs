//! The rules of the tables that bring applications, and of `export`.

use super::{Rules, is_word};
use crate::recipe::applications::{ByArch, Download, PythonApp};
use crate::support::digest::Digest;
use crate::support::error::Result;

const NAME: &str = "a name has letters, digits and + . _ -";

pub fn check(rules: &Rules) -> Result<()> {
    let document = &rules.fragment.document;
    for (list, names) in
        [("export", &document.export), ("export_missing", &document.export_missing)]
    {
        for (index, name) in names.iter().enumerate() {
            rules.require(is_word(name, "+._-"), format!("{list}.{index}"), NAME)?;
        }
    }
    for (index, app) in document.python_app.iter().enumerate() {
        python_app(rules, app, &format!("python_app.{index}"))?;
    }
    for (index, wheel) in document.wheel.iter().enumerate() {
        rules.one_package(&wheel.package, format!("wheel.{index}.package"))?;
        destination(rules, &wheel.to, &wheel.commands, &format!("wheel.{index}"))?;
    }
    for (index, entry) in document.download.iter().enumerate() {
        download(rules, entry, &format!("download.{index}"))?;
    }
    rules.one_package_each(&document.npm.packages, "npm.packages")
}

fn python_app(rules: &Rules, app: &PythonApp, key: &str) -> Result<()> {
    rules.require(is_word(&app.name, "+._-"), format!("{key}.name"), NAME)?;
    let has_one = app.packages.is_empty() == app.project.is_some();
    rules.require(has_one, key, "give exactly one of `packages` and `project`")?;
    rules.one_package_each(&app.packages, &format!("{key}.packages"))?;

    let is_version = |text: &String| {
        let rest = text.strip_prefix("3.").unwrap_or_default();
        rest.splitn(2, '.').all(|number| number.parse::<u8>().is_ok())
    };
    let example = "write a version of Python, such as \"3.12\"";
    rules.require(app.python.iter().all(is_version), format!("{key}.python"), example)
}

fn download(rules: &Rules, download: &Download, key: &str) -> Result<()> {
    destination(rules, &download.to, &download.commands, key)?;
    rules.require(is_word(download.name(), "+._-"), key, &format!("give it a `name`: {NAME}"))?;

    let all = |texts: &ByArch, holds: fn(&str) -> bool| match texts {
        ByArch::Same(text) => holds(text),
        ByArch::Each(texts) => texts.values().all(|text| holds(text)),
    };
    let is_web =
        |text: &str| url::Url::parse(text).is_ok_and(|it| ["http", "https"].contains(&it.scheme()));
    rules.require(
        all(&download.url, is_web),
        format!("{key}.url"),
        "this is not an HTTPS or HTTP URL",
    )?;

    let is_hash = |text: &str| Digest::from_hex(&text.trim().to_lowercase()).is_ok();
    let hashes_are_whole = download.sha256.iter().all(|texts| all(texts, is_hash));
    rules.require(
        hashes_are_whole,
        format!("{key}.sha256"),
        "write the 64 digits that sha256sum prints",
    )
}

fn destination(rules: &Rules, to: &str, commands: &[String], key: &str) -> Result<()> {
    rules.in_prefix(Some(to), format!("{key}.to"))?;
    let is_below = |path: &String| !path.starts_with('/') && path.split('/').all(|it| it != "..");
    rules.require(
        commands.iter().all(is_below),
        format!("{key}.commands"),
        "these are paths below `to`",
    )
}
