//! A CycloneDX bill of materials for a toolbox, from the records in its layers.
//!
//! The same images give the same bytes, so publishing twice attaches one document.

mod document;
mod embedded;
mod purl;

use std::collections::BTreeSet;
use std::sync::Once;

use rayon::prelude::*;
use serde_json::{Value, json};

pub use embedded::for_scanners;

use crate::build::toolbox::{Distribution, Label, Role};
use crate::oci::image::{Artifact, Blob, Descriptor, Image, Layer, Repository};
use crate::oci::layer::Kind;
use crate::oci::transport::Transports;
use crate::support::digest::Digest;
use crate::support::error::{Context, Result};
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::record::Record;
use crate::support::store::Store;
use crate::support::tree::{Ecosystem, Package};

const MEDIA_TYPE: &str = "application/vnd.cyclonedx+json";

/// The packages that each layer's records name.
const PACKAGES: &str = "packages-1";

const NO_RELEASE: &str = "the toolbox does not say which numbered release its Debian packages are \
    of, so scanners may find nothing in this SBOM; build it again, from a suite such as trixie";

/// Attaches an SBOM to each image, and their union to an index. Returns the root's manifest.
pub fn attach(artifact: &Artifact, repository: &Repository, to: &Transports) -> Result<Digest> {
    let attach = |images: &[Image], subject: &Descriptor| {
        let document = describe(images, subject.digest, &to.store)?;
        let mut content = Blob::in_memory(MEDIA_TYPE, document.to_string().into_bytes());

        // `oras pull` saves a layer under its title.
        let title = oci_spec::image::ANNOTATION_TITLE.to_owned();
        content.descriptor.annotations.insert(title, "sbom.cdx.json".into());
        to.registries.attach(&content, subject, repository).context(|| "attaching the SBOM")
    };
    for image in artifact.images.iter().filter(|_| artifact.index.is_some()) {
        attach(std::slice::from_ref(image), &image.manifest.descriptor)?;
    }
    attach(&artifact.images, &artifact.root().descriptor)
}

/// Describes `images`, which are the image or the index whose digest is `subject`.
pub fn describe(images: &[Image], subject: Digest, store: &Store) -> Result<Value> {
    let mut packages = BTreeSet::new();
    let (mut name, mut distribution) = (String::new(), None);
    let mut has_base = false;
    for image in images {
        let label = Label::require(&image.config)?;
        packages.extend(packages_of(image, &label, store)?);
        has_base |= image.layers.iter().any(|layer| label.layer(&layer.diff_id).is_none());
        (name, distribution) = (label.spec.name, label.spec.distribution);
    }

    let has_debs = packages.iter().any(|package| package.ecosystem == Ecosystem::Deb);
    if has_debs && !distribution.as_ref().is_some_and(Distribution::is_numbered) {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| progress::warn(NO_RELEASE));
    }

    let root = Package::new(Ecosystem::Oci, &name, subject.to_string());
    let root_ref = purl::of(&root, None);
    let root = document::component(&root_ref, &root);
    let tool =
        json!({"type": "application", "name": "ohpack", "version": env!("CARGO_PKG_VERSION")});

    let mut document = document::of(root, &packages.iter().collect(), distribution.as_ref());
    document["serialNumber"] = serial_number(subject).into();
    document["metadata"]["tools"] = json!({"components": [tool]});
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

/// A UUID of the subject's digest, with the version and variant bits of a name-based one.
fn serial_number(subject: Digest) -> String {
    let hex = subject.hex();
    let groups = (&hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    format!("urn:uuid:{}-{}-5{}-8{}-{}", groups.0, groups.1, groups.2, groups.3, groups.4)
}
