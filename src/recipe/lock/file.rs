//! The lock file: TOML with one line for each pin, so that an update diffs well.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::recipe::SourceFile;
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::platform::Arch;

const VERSION: i64 = 1;
const HOW_TO_REWRITE: &str = "`ohpack lock --update` writes it afresh";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    #[serde(rename = "version")]
    version_read: i64,
    /// By architecture, then by the recipe's table: `apt`, `python`, `base` and so on.
    #[serde(default)]
    pub platform: BTreeMap<Arch, BTreeMap<String, Section>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    /// What the recipe asked for, sorted. The pins hold for as long as it asks the same.
    pub asked: Vec<String>,
    pub pins: Vec<Pin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub name: String,
    /// For a repository, the commit.
    pub version: String,
    /// Below the mirror, or a repository's URL without credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// One, unless the installer may choose between several files of a release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub digests: Vec<Digest>,
}

impl Pin {
    /// The digest of the one file that this pin names.
    pub fn digest(&self) -> Result<Digest> {
        let missing =
            || error!(Drift, "the lock has no digest for {}", self.name).help(HOW_TO_REWRITE);
        self.digests.first().copied().ok_or_else(missing)
    }
}

impl Lock {
    pub fn read(path: &Path) -> Result<Self> {
        let source = SourceFile::read(path)?;
        let broken = |fault: crate::support::error::Error| {
            fault.with_kind(ErrorKind::Drift).help(HOW_TO_REWRITE)
        };
        let lock = source.parse::<Self>().map_err(broken);
        let version = match &lock {
            Ok(lock) => Some(lock.version_read),
            Err(_) => {
                let table: toml::Table = source.parse().map_err(broken)?;
                table.get("version").and_then(toml::Value::as_integer)
            }
        };
        match version {
            Some(newer) if newer > VERSION => Err(error!(
                Drift,
                "{} has format {newer}; this ohpack reads up to {VERSION}", source.name
            )
            .help("upgrade ohpack")),
            _ => lock,
        }
    }

    pub fn platforms(&self) -> Vec<String> {
        self.platform.keys().map(|arch| arch.platform().to_string()).collect()
    }

    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.platform.values().flat_map(BTreeMap::values).flat_map(|section| &section.pins)
    }

    pub fn to_toml(&self) -> String {
        let mut text = format!("# Written by `ohpack lock`.\nversion = {VERSION}\n");
        for (arch, sections) in &self.platform {
            for (name, Section { asked, pins }) in sections {
                let _ = writeln!(text, "\n[platform.{arch}.{}]", toml_edit::Key::new(name));
                write_array(&mut text, "asked", asked);
                write_array(&mut text, "pins", pins);
            }
        }
        text
    }
}

fn write_array(text: &mut String, key: &str, items: &[impl Serialize]) {
    let _ = writeln!(text, "{key} = [");
    for item in items {
        let mut line = String::new();
        item.serialize(toml::ser::ValueSerializer::new(&mut line)).expect("pins are plain data");
        let _ = writeln!(text, "  {line},");
    }
    text.push_str("]\n");
}
