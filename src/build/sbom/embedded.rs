//! The files in each layer from which a scanner of the image learns of its Debian packages.
//!
//! They are in the prefix, where the base's package manager never looks. grype reads a
//! `lib/dpkg/status.d` at any depth; trivy reads only the root's, but a `.cdx.json` anywhere.

use std::collections::BTreeSet;

use serde_json::json;

use super::document;
use crate::build::toolbox::Spec;
use crate::support::json;
use crate::support::path::ImagePath;
use crate::support::record::Record;
use crate::support::tree::{Ecosystem, Package};

const DIRECTORY: &str = ".packages";

/// Each file's path and text. Python's, conda's and npm's packages carry their own.
pub fn for_scanners(
    Record { layer, packages, .. }: &Record,
    spec: &Spec,
) -> Vec<(ImagePath, String)> {
    let debs: BTreeSet<&Package> =
        packages.iter().filter(|package| package.ecosystem == Ecosystem::Deb).collect();
    if debs.is_empty() {
        return Vec::new();
    }

    let root = json!({"bom-ref": "layer", "type": "container", "name": layer});
    let listed = document::of(root, &debs, spec.distribution.as_ref());
    let directory = spec.prefix.join(DIRECTORY);
    vec![
        (directory.join(format!("{layer}.cdx.json")), json::sorted(&listed)),
        (
            directory.join(format!("lib/dpkg/status.d/{layer}")),
            debs.into_iter().map(status).collect(),
        ),
    ]
}

fn status(package: &Package) -> String {
    let (name, version) = (&package.name, &package.version);
    let arch = package.arch.as_deref().unwrap_or("all");
    let (source, source_version) = document::source_of(package);
    format!(
        "Package: {name}\nStatus: install ok installed\nArchitecture: {arch}\n\
         Source: {source} ({source_version})\nVersion: {version}\n\n"
    )
}
