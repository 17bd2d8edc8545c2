//! A base, divided into the images that there is a toolbox for and the platforms of the rest.

use crate::oci::image::{Blob, Image, Opened};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::text;

pub struct Base {
    pub digest: Digest,
    pub is_index: bool,
    pub images: Vec<(Arch, Image)>,
    pub skipped: Vec<Platform>,
}

impl Base {
    /// The first of `arches` serves for a base that states none.
    pub fn split(opened: Opened, arches: &[Arch]) -> Result<Self> {
        let ours = |platform: &Platform| platform.arch().filter(|arch| arches.contains(arch));
        let (digest, is_index) = (opened.digest(), matches!(opened, Opened::Index { .. }));
        let mut skipped = opened.platforms();
        skipped.retain(|platform| ours(platform).is_none());

        let mut images = Vec::new();
        match opened {
            Opened::Anywhere(_) => {
                images.push((arches[0], opened.image(Some(&arches[0].platform()))?));
                skipped.clear();
            }
            Opened::Image(image) => {
                images.extend(ours(&image.platform()).map(|arch| (arch, *image)))
            }
            Opened::Index { manifests, .. } => {
                for manifest in manifests {
                    if let Some(arch) = manifest.descriptor.platform.as_ref().and_then(ours) {
                        images.push((arch, with_its_variant(manifest)?));
                    }
                }
            }
        }

        if images.is_empty() && skipped.is_empty() {
            return Err(error!(Image, "the index holds no image"));
        }
        if images.is_empty() {
            let theirs = text::list(&skipped);
            let ours = text::list(arches.iter().map(|arch| arch.platform()));
            return Err(error!(Platform, "the base is for {theirs}; the toolbox is for {ours}")
                .detail("platforms", skipped)
                .help("use a toolbox of the base's platform: ohpack builds for amd64 and arm64"));
        }
        Ok(Self { digest, is_index, images, skipped })
    }
}

/// A variant that only the index states goes into the config, from which the new index is made.
fn with_its_variant(manifest: Blob) -> Result<Image> {
    let platform = manifest.descriptor.platform.clone();
    let mut image = Image::open(manifest)?;
    if let Some(variant) = platform.as_ref().and_then(Platform::refinement) {
        image.config.set("variant", variant);
    }
    Ok(image)
}
