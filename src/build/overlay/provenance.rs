//! The annotations in which a result says what it was made from. A rerun that finds the same base,
//! toolbox and settings there has nothing to do, and need not read the base.

use std::fmt::{self, Display};

use oci_spec::image::ANNOTATION_BASE_IMAGE_DIGEST;
use serde::{Deserialize, Serialize};

use crate::oci::image::{Annotations, Artifact, Image, Manifest};
use crate::oci::transport::Existing;
use crate::support::digest::Digest;
use crate::support::json;
use crate::support::platform::{Arch, Platform};

const TOOLBOX_DIGEST: &str = "dev.ohpack.toolbox.digest";
const TOOLBOX_VERSION: &str = "dev.ohpack.toolbox.version";
const OVERLAY: &str = "dev.ohpack.overlay";

/// Raise it when the same inputs compose to another image, so that old results are redone.
const OVERLAY_VERSION: u32 = 1;

/// Which toolbox a result has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    /// Of the toolbox's image; for a recipe, of its image on scratch.
    pub digest: Digest,
    /// What it was published as.
    pub version: Option<String>,
}

impl Identity {
    pub fn stated_in(annotations: &Annotations) -> Option<Self> {
        let digest = annotations.get(TOOLBOX_DIGEST)?.parse().ok()?;
        Some(Self { digest, version: annotations.get(TOOLBOX_VERSION).cloned() })
    }
}

impl Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.version.iter().try_for_each(|version| write!(formatter, "{version} "))?;
        write!(formatter, "{}", self.digest)
    }
}

#[derive(Clone, PartialEq)]
pub struct Provenance {
    /// Of the manifest or index that the base's name led to.
    pub base: Digest,
    pub toolbox: Identity,
    pub details: Details,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Of the flags and variables that change a result.
    pub settings: Digest,
    pub arches: Vec<Arch>,
    pub skipped: Vec<Platform>,
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// Tools that change an image keep its annotations, but not its config.
    config: Digest,
    #[serde(flatten)]
    details: Details,
}

impl Provenance {
    /// `None` unless the target is a whole result, as it was written.
    pub fn of(Existing { manifests, .. }: &Existing) -> Option<Self> {
        let first = Self::stated_in(manifests.first()?)?;
        let agrees = |manifest| Self::stated_in(manifest).as_ref() == Some(&first);
        (manifests.len() == first.details.arches.len() && manifests.iter().all(agrees))
            .then_some(first)
    }

    fn stated_in(Manifest { annotations, config, .. }: &Manifest) -> Option<Self> {
        let stored: Stored = serde_json::from_str(annotations.get(OVERLAY)?).ok()?;
        let base = annotations.get(ANNOTATION_BASE_IMAGE_DIGEST)?.parse().ok()?;
        let toolbox = Identity::stated_in(annotations)?;
        (stored.version == OVERLAY_VERSION && stored.config == config.digest).then_some(Self {
            base,
            toolbox,
            details: stored.details,
        })
    }

    pub fn annotate(&self, images: Vec<Image>, as_index: bool) -> Artifact {
        let mut shared = Annotations::from([
            (ANNOTATION_BASE_IMAGE_DIGEST.to_owned(), self.base.to_string()),
            (TOOLBOX_DIGEST.to_owned(), self.toolbox.digest.to_string()),
        ]);
        shared.extend(self.toolbox.version.clone().map(|it| (TOOLBOX_VERSION.to_owned(), it)));

        let annotated = |Image { config_blob, config, layers, .. }| {
            let (digest, details) = (config_blob.descriptor.digest, self.details.clone());
            let stored = Stored { version: OVERLAY_VERSION, config: digest, details };
            let mut annotations = shared.clone();
            annotations.insert(OVERLAY.to_owned(), json::sorted(&stored));
            Image::from_parts(config_blob, config, layers, annotations)
        };
        let images = images.into_iter().map(annotated).collect();
        if as_index { Artifact::indexed(images, &shared) } else { Artifact::new(images) }
    }
}
