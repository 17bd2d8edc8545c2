//! A CycloneDX bill of materials for a toolbox, from the records in its layers.
//!
//! The same images give the same bytes, so publishing twice attaches one document.

mod purl;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::build::toolbox::{Label, Role};
use crate::oci::image::{Image, Layer};
use crate::oci::layer::Kind;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Record;
use crate::support::store::Store;
use crate::support::tree::{Ecosystem, Package};

pub const MEDIA_TYPE: &str = "application/vnd.cyclonedx+json";

/// The packages that each layer's records name.
const PACKAGES: &str = "packages-1";

/// Describes `images`, which are the image or the index whose digest is `subject`.
pub fn describe(images: &[Image], subject: Digest, store: &Store) -> Result<Value> {
    let mut packages = BTreeSet::new();
    let mut name = String::new();
    let mut has_base = false;
    for image in images {
        let label = Label::require(&image.config)?;
        packages.extend(packages_of(image, &label, store)?);
        has_base |= image.layers.iter().any(|layer| label.layer(&layer.diff_id).is_none());
        name = label.spec.name;
    }

    let components: BTreeMap<String, &Package> =
        packages.iter().map(|package| (purl::of(package), package)).collect();
    let root = Package::new(Ecosystem::Oci, &name, subject.to_string());
    let root_ref = purl::of(&root);
    let tool =
        json!({"type": "application", "name": "ohpack", "version": env!("CARGO_PKG_VERSION")});

    let mut document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": serial_number(subject),
        "version": 1,
        "metadata": {"component": component(&root_ref, &root), "tools": {"components": [tool]}},
        "components": Vec::from_iter(components.iter().map(|(purl, it)| component(purl, it))),
        "dependencies": [{"ref": root_ref, "dependsOn": Vec::from_iter(components.keys())}],
    });
    if has_base {
        // The base is not read, so its packages are not listed.
        document["compositions"] = json!([{"aggregate": "incomplete", "assemblies": [root_ref]}]);
    }
    document.sort_all_objects();
    Ok(document)
}

fn packages_of(image: &Image, label: &Label, store: &Store) -> Result<Vec<Package>> {
    let directory = Record::directory(&label.spec.prefix);
    let is_prefix =
        |layer: &&Layer| label.layer(&layer.diff_id).is_some_and(|it| it.role == Role::Prefix);
    let layers = image.layers.par_iter().filter(is_prefix);
    let recorded: Result<Vec<_>> = layers.map(|it| recorded_in(it, &directory, store)).collect();
    Ok(recorded?.concat())
}

fn recorded_in(layer: &Layer, directory: &ImagePath, store: &Store) -> Result<Vec<Package>> {
    if let Some(packages) = store.record(PACKAGES, &layer.digest()) {
        return Ok(packages);
    }

    let mut packages = Vec::new();
    layer.read_tar(store.limits, |tar| {
        layer.visit_entries(tar, store.limits, |listed, contents| {
            let is_json = listed.kind == Kind::File && listed.path.name().ends_with(b".json");
            if is_json && listed.path.parent() == *directory {
                let mut bytes = Vec::new();
                contents.read_to_end(&mut bytes)?;
                packages.extend(Record::parse(&bytes, &listed.path)?.packages);
            }
            Ok(())
        })
    })?;
    store.put_record(PACKAGES, &layer.digest(), &packages)?;
    Ok(packages)
}

fn component(purl: &str, package: &Package) -> Value {
    let mut component = json!({
        "bom-ref": purl,
        "type": if package.ecosystem == Ecosystem::Oci { "container" } else { "library" },
        "name": package.name,
        "version": package.version,
        "purl": purl,
    });

    // Packages state licences freely, and CycloneDX takes an `id` only from SPDX's list.
    if let Some(license) = &package.license {
        component["licenses"] = json!([{"license": {"name": license}}]);
    }
    if let Some(digest) = package.digest {
        component["hashes"] = json!([{"alg": "SHA-256", "content": digest.hex()}]);
    }
    component
}

/// A UUID of the subject's digest, with the version and variant bits of a name-based one.
fn serial_number(subject: Digest) -> String {
    let hex = subject.hex();
    let groups = (&hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    format!("urn:uuid:{}-{}-5{}-8{}-{}", groups.0, groups.1, groups.2, groups.3, groups.4)
}
