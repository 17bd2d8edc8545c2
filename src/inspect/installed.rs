//! An installed package, and reading the files in which package managers list theirs.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::support::path::ImagePath;
use crate::support::tree::{Package, distribution_name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Installed {
    pub name: String,
    pub version: String,
    pub ecosystem: String,
    /// Whether a toolbox brought it, rather than the base.
    pub toolbox: bool,
}

impl Installed {
    fn new(ecosystem: &str, name: &str, version: &str) -> Self {
        let [ecosystem, name, version] = [ecosystem, name, version].map(str::to_owned);
        Self { name, version, ecosystem, toolbox: false }
    }

    /// The package that a directory entry of Python's or conda's stands for.
    pub fn named_by(path: &ImagePath) -> Option<Self> {
        let mut names = path.components().rev();
        let (name, parent) = (names.next()?, names.next()?);
        if name == b"METADATA" {
            let stem = str::from_utf8(parent.strip_suffix(b".dist-info")?).ok()?;
            let (name, version) = stem.split_once('-')?;
            Some(Self::new("pypi", &distribution_name(name), version))
        } else if parent == b"conda-meta" {
            let mut parts = str::from_utf8(name.strip_suffix(b".json")?).ok()?.rsplitn(3, '-');
            let (_build, version, name) = (parts.next()?, parts.next()?, parts.next()?);
            (!name.starts_with(".wh.")).then(|| Self::new("conda", name, version))
        } else {
            None
        }
    }
}

impl From<&Package> for Installed {
    fn from(package: &Package) -> Self {
        let ecosystem = serde_json::json!(package.ecosystem);
        let ecosystem = ecosystem.as_str().unwrap_or_default();
        Self { toolbox: true, ..Self::new(ecosystem, &package.name, &package.version) }
    }
}

impl Display for Installed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {} ({})", self.name, self.version, self.ecosystem)
    }
}

/// A file that lists installed packages, as paragraphs of `Key: value` lines.
#[derive(Clone, Copy, PartialEq)]
pub enum Database {
    Dpkg,
    Apk,
}

impl Database {
    pub fn at(path: &ImagePath) -> Option<Self> {
        match path.as_bytes() {
            b"/lib/apk/db/installed" | b"/usr/lib/apk/db/installed" => Some(Self::Apk),
            b"/var/lib/dpkg/status" => Some(Self::Dpkg),
            // Distroless images keep one file for each package.
            path if path.starts_with(b"/var/lib/dpkg/status.d/") => Some(Self::Dpkg),
            _ => None,
        }
    }

    pub fn packages(self, text: &str) -> Vec<Installed> {
        text.split("\n\n").filter_map(|paragraph| self.package(paragraph)).collect()
    }

    pub fn package(self, paragraph: &str) -> Option<Installed> {
        let field = |key| paragraph.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        match self {
            Self::Apk => Some(Installed::new("apk", field("P:")?, field("V:")?)),
            Self::Dpkg if field("Status:").is_some_and(|it| !it.ends_with(" installed")) => None,
            Self::Dpkg => Some(Installed::new("deb", field("Package:")?, field("Version:")?)),
        }
    }
}
