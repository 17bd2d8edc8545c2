//! The packages in an image, from a toolbox's records or from what package managers leave behind.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::ScannedImage;
use crate::oci::layer::{Kind, Listed, Position};
use crate::support::path::ImagePath;
use crate::support::tree::Package;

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
            Some(Self::new("pypi", &name.to_lowercase().replace(['_', '.'], "-"), version))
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

pub struct Packages {
    /// What the merged tree holds.
    pub installed: BTreeSet<Installed>,
    /// For each layer, those that it was the first to name.
    pub by_layer: Vec<BTreeSet<Installed>>,
}

impl ScannedImage {
    pub fn packages(&self) -> Packages {
        let mut packages = Packages { installed: BTreeSet::new(), by_layer: Vec::new() };
        let mut seen = BTreeSet::new();

        for layer in 0..self.layers.len() {
            let mut brought = BTreeSet::new();
            for (source, package) in self.declared_in(layer) {
                let survivor = self.merged.follow(&self.listed(source).path);
                if survivor.is_some_and(|(_, entry)| entry.source == Some(source)) {
                    packages.installed.insert(package.clone());
                }
                if seen.insert(package.clone()) || package.toolbox {
                    brought.insert(package);
                }
            }
            packages.by_layer.push(brought);
        }
        packages
    }

    /// Each package that a layer names, with the entry that names it.
    fn declared_in(&self, layer: usize) -> Vec<(Position, Installed)> {
        let scan = &self.layers[layer];
        let mut declared = Vec::new();
        for (source, record) in self.records_in(layer) {
            declared.extend(record.packages.iter().map(|package| (*source, package.into())));
        }
        for (&index, database) in &scan.findings.databases {
            declared.extend(database.iter().map(|it| (Position { layer, index }, it.clone())));
        }

        // A record names the toolbox's Python and conda packages already.
        let prefixes = self.records_in(layer).map(|(source, _)| &self.listed(*source).path);
        let prefixes: Vec<ImagePath> = prefixes.map(|record| record.parent().parent()).collect();
        for (index, Listed { path, kind, .. }) in scan.listing.entries.iter().enumerate() {
            if *kind == Kind::File && !prefixes.iter().any(|prefix| path.starts_with(prefix)) {
                declared
                    .extend(Installed::named_by(path).map(|it| (Position { layer, index }, it)));
            }
        }
        declared
    }
}
