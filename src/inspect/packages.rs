//! The packages in an image, from a toolbox's records or from what package managers leave behind.

use std::collections::BTreeSet;

use super::{Installed, ScannedImage};
use crate::oci::layer::{Kind, Listed, Position};
use crate::support::path::ImagePath;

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
