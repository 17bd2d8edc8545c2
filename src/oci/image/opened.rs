//! What a reference leads to, before a platform has been chosen.

use super::{Blob, Image, Index, media};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::text;

const MAX_INDEX_DEPTH: usize = 8;
const MAX_MANIFESTS: usize = 10_000;

#[derive(Clone)]
pub enum Opened {
    Image(Box<Image>),
    /// An index, flattened. Each manifest's descriptor has a platform.
    Index {
        digest: Digest,
        manifests: Vec<Blob>,
    },
    /// An image that fits any architecture, as `scratch` does, or that states none.
    Anywhere(Box<Image>),
}

impl Opened {
    /// Opens a manifest or an index.
    pub fn from_root(root: Blob) -> Result<Self> {
        if !media::is_index(&root.descriptor.media_type) {
            return Image::open(root).map(Self::from);
        }
        let mut manifests = Vec::new();
        let mut budget = MAX_MANIFESTS;
        flatten(&root, 1, &mut budget, &mut manifests)?;
        Ok(Self::Index { digest: root.descriptor.digest, manifests })
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Image(image) | Self::Anywhere(image) => image.digest(),
            Self::Index { digest, .. } => *digest,
        }
    }

    pub fn platforms(&self) -> Vec<Platform> {
        match self {
            Self::Image(image) | Self::Anywhere(image) => vec![image.platform()],
            Self::Index { manifests, .. } => {
                manifests.iter().filter_map(|blob| blob.descriptor.platform.clone()).collect()
            }
        }
    }

    /// The image for `wanted`. Without a wish: the host's if there is one, or else the first.
    pub fn image(&self, wanted: Option<&Platform>) -> Result<Image> {
        match (self, wanted) {
            (Self::Index { manifests, .. }, _) => {
                let chosen = match wanted {
                    Some(wanted) => choose(manifests, wanted),
                    None => choose(manifests, &Arch::host().platform()).or(manifests.first()),
                };
                Image::open(chosen.ok_or_else(|| self.lacks(wanted))?.clone())
            }
            (Self::Anywhere(image), Some(wanted)) => {
                let mut config = image.config.clone();
                config.set("os", "linux");
                config.set("architecture", wanted.architecture.as_str());
                Ok(Image::assemble(config, image.layers.clone(), image.annotations.clone()))
            }
            (Self::Image(image), Some(wanted)) if !wanted.accepts(&image.platform()) => {
                Err(self.lacks(Some(wanted)))
            }
            (Self::Image(image) | Self::Anywhere(image), _) => Ok((**image).clone()),
        }
    }

    fn lacks(&self, wanted: Option<&Platform>) -> Error {
        let platforms = self.platforms();
        match wanted {
            Some(wanted) if !platforms.is_empty() => {
                error!(Platform, "there is no image for {wanted}, only {}", text::list(&platforms))
                    .detail("platforms", platforms)
                    .help("choose one of those with --platform, or use another image")
            }
            _ => error!(Image, "index {} holds no image", self.digest()),
        }
    }
}

impl From<Image> for Opened {
    fn from(image: Image) -> Self {
        match image.platform().architecture.is_empty() {
            true => Self::Anywhere(Box::new(image)),
            false => Self::Image(Box::new(image)),
        }
    }
}

/// Prefers the baseline of an architecture, which runs on all of its machines.
fn choose<'a>(manifests: &'a [Blob], wanted: &Platform) -> Option<&'a Blob> {
    let offers =
        manifests.iter().filter_map(|blob| Some((blob, blob.descriptor.platform.as_ref()?)));
    let fitting = offers.filter(|(_, offered)| wanted.accepts(offered));
    fitting.min_by_key(|(_, offered)| offered.refinement().is_some()).map(|(blob, _)| blob)
}

fn flatten(index: &Blob, depth: usize, budget: &mut usize, found: &mut Vec<Blob>) -> Result<()> {
    let digest = index.descriptor.digest;
    if depth > MAX_INDEX_DEPTH {
        return Err(error!(Limit, "index {digest} is nested more than {MAX_INDEX_DEPTH} deep"));
    }

    for descriptor in Index::parse(&index.read()?, &format_args!("blob {digest}"))?.manifests {
        *budget = budget.checked_sub(1).ok_or_else(|| {
            error!(Limit, "index {digest} leads to more than {MAX_MANIFESTS} manifests")
        })?;
        let mut blob = index.sibling(descriptor);
        if !blob.is_present() || blob.descriptor.artifact_type.is_some() {
            continue;
        }

        if media::is_index(&blob.descriptor.media_type) {
            flatten(&blob, depth + 1, budget, found)?;
        } else if media::is_manifest(&blob.descriptor.media_type) {
            let platform = match blob.descriptor.platform.take() {
                Some(platform) => platform,
                None => Image::open(blob.clone())?.platform(),
            };
            if !platform.is_attestation() {
                blob.descriptor.platform = Some(platform);
                found.push(blob);
            }
        }
    }
    Ok(())
}
