//! What a build reports.

use std::io::{self, Write};

use serde::Serialize;

use super::{Built, BuiltPlatform};
use crate::build::toolbox::Label;
use crate::oci::image::{Image, Layer};
use crate::support::digest::Digest;
use crate::support::text;

#[derive(Serialize)]
pub struct Summary {
    /// Of the index, if there are several platforms.
    digest: Digest,
    /// Every platform's, lowest first, the base's included.
    layers: Vec<LayerSummary>,
    platforms: Vec<PlatformSummary>,
    outputs: Vec<String>,
}

#[derive(Serialize)]
struct LayerSummary {
    digest: Digest,
    size: u64,
    /// False if this build had to write it.
    cached: bool,
    name: String,
    platform: String,
}

#[derive(Serialize)]
struct PlatformSummary {
    platform: String,
    digest: Digest,
    size: u64,
    fit: Vec<String>,
}

impl Summary {
    pub fn new(built: &Built, outputs: Vec<String>) -> Self {
        let images = || built.artifact.images.iter().zip(&built.platforms);
        let platform = |(image, built): (&Image, &BuiltPlatform)| PlatformSummary {
            platform: image.platform().to_string(),
            digest: image.digest(),
            size: image.size(),
            fit: built.notes.clone(),
        };
        Self {
            digest: built.artifact.digest(),
            layers: images().flat_map(|(image, built)| layers(image, built)).collect(),
            platforms: images().map(platform).collect(),
            outputs,
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for PlatformSummary { platform, size, fit, .. } in &self.platforms {
            writeln!(out, "{}, {}", text::printable(platform), text::size(*size))?;
            for layer in self.layers.iter().filter(|layer| layer.platform == *platform) {
                let state = if layer.cached { "" } else { "  new" };
                let (name, size) = (text::printable(&layer.name), text::size(layer.size));
                writeln!(out, "  {name:<24} {size:>9}  {}{state}", layer.digest.short())?;
            }
            fit.iter().try_for_each(|note| writeln!(out, "  {}", text::printable(note)))?;
        }
        self.outputs.iter().try_for_each(|output| writeln!(out, "wrote {output}"))?;
        writeln!(out, "{}", self.digest)
    }
}

fn layers(image: &Image, built: &BuiltPlatform) -> Vec<LayerSummary> {
    let label = Label::read(&image.config).ok().flatten();
    // Only an image whose root is the prefix has no such label.
    let otherwise = if label.is_some() { "base" } else { "prefix" };
    let summary = |layer: &Layer| LayerSummary {
        digest: layer.digest(),
        size: layer.blob.descriptor.size,
        cached: !built.written.contains(&layer.digest()),
        name: label
            .as_ref()
            .and_then(|it| it.layer(&layer.diff_id))
            .map_or(otherwise.into(), |it| it.name.clone()),
        platform: image.platform().to_string(),
    };
    image.layers.iter().map(summary).collect()
}
