//! What writing many images needs: seeing what a target has, and tagging many in one step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::registry::Intent;
use super::{ImageRef, Transports, layout};
use crate::oci::image::{Artifact, Blob, Descriptor, Manifest, Opened, media};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result};
use crate::support::staging;

/// What a target holds now.
pub struct Existing {
    pub digest: Digest,
    /// One for each platform.
    pub manifests: Vec<Manifest>,
}

/// An image whose blobs are in a layout, and which the layout's index does not name yet.
pub struct Untagged {
    layout: PathBuf,
    tag: String,
    root: Descriptor,
}

impl Transports {
    /// Reads manifests alone. Docker's archives and its engine do not keep them, and so have none.
    pub fn existing(&self, target: &ImageRef, intent: Intent) -> Result<Option<Existing>> {
        let local = match target {
            ImageRef::Registry(name) => {
                let root = self.registries.existing(name, intent).context(|| name)?;
                let existing = root.and_then(|root| Existing::under(root).ok());
                let manifests = existing.iter().flat_map(|it| &it.manifests);
                self.registries.learn(manifests.flat_map(|it| &it.layers), &name.repository);
                return Ok(existing);
            }
            ImageRef::Layout { path, tag } => {
                let root = self.layouts.find(path, tag.as_deref().unwrap_or(layout::DEFAULT_TAG));
                root.and_then(|root| Existing::whole(Opened::from_root(root).ok()?))
            }
            ImageRef::OciArchive { .. } => self.open(target).ok().and_then(Existing::whole),
            _ => None,
        };
        Ok(local)
    }

    /// As [`write`](Self::write), but a layout's index, which grows with each image, is left to
    /// [`tag_all`](Self::tag_all).
    pub fn write_untagged(&self, artifact: &Artifact, to: &ImageRef) -> Result<Option<Untagged>> {
        match to {
            ImageRef::Layout { path, tag } if layout::has_index(path) => {
                staging::sweep_beside(path);
                layout::add_blobs(artifact, path).context(|| to)?;
                let tag = tag.clone().unwrap_or(layout::DEFAULT_TAG.to_owned());
                let root = artifact.root().descriptor.bare();
                Ok(Some(Untagged { layout: path.clone(), tag, root }))
            }
            _ => self.write(artifact, to, &[]).map(|()| None),
        }
    }

    /// Writes each layout's index once. The results are in the order of the images.
    pub fn tag_all(&self, images: &[&Untagged]) -> Vec<Result<()>> {
        let mut layouts: BTreeMap<&Path, Vec<(&str, &Descriptor)>> = BTreeMap::new();
        for Untagged { layout, tag, root } in images {
            layouts.entry(layout).or_default().push((tag, root));
        }
        let written: BTreeMap<&Path, Result<()>> = layouts
            .into_iter()
            .map(|(path, tags)| (path, layout::add_tags(path, &tags).context(|| path.display())))
            .collect();
        images.iter().map(|image| written[&*image.layout].clone()).collect()
    }
}

impl Existing {
    fn under(root: Blob) -> Result<Self> {
        match media::is_index(&root.descriptor.media_type) {
            true => Self::of(Opened::from_root(root)?),
            false => Self::read(root.descriptor.digest, &[root]),
        }
    }

    fn of(opened: Opened) -> Result<Self> {
        match opened {
            Opened::Index { digest, manifests } => Self::read(digest, &manifests),
            Opened::Image(image) | Opened::Anywhere(image) => {
                Self::read(image.digest(), &[image.manifest])
            }
        }
    }

    fn read(digest: Digest, manifests: &[Blob]) -> Result<Self> {
        let parse = |blob: &Blob| Manifest::parse(&blob.read()?, &blob.descriptor.digest);
        Ok(Self { digest, manifests: manifests.iter().map(parse).collect::<Result<_>>()? })
    }

    /// `None` if a blob is missing.
    fn whole(opened: Opened) -> Option<Self> {
        let has_blobs = |platform| {
            opened.image(Some(platform)).is_ok_and(|image| image.blobs().all(Blob::is_present))
        };
        opened.platforms().iter().all(has_blobs).then(|| Self::of(opened.clone()).ok())?
    }
}
