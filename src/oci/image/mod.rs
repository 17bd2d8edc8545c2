//! One read-only image behind every transport. Code above this never asks where an image lives.

mod blob;
mod config;
mod contents;
mod descriptor;
mod name;
mod opened;

use std::collections::BTreeMap;

use serde_json::json;

pub use blob::{Blob, BlobSource, Layer};
pub use config::Config;
pub use descriptor::{Descriptor, Index, Manifest, media};
pub use name::{Name, Repository};
pub use opened::Opened;

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::json;
use crate::support::platform::{Arch, Platform};

pub type Annotations = BTreeMap<String, String>;

/// A manifest with its config and layers. Layers are read only when someone asks.
#[derive(Clone)]
pub struct Image {
    pub manifest: Blob,
    pub annotations: Annotations,
    pub config_blob: Blob,
    pub config: Config,
    pub layers: Vec<Layer>,
}

impl Image {
    /// Reads the config that a manifest names.
    pub fn open(manifest: Blob) -> Result<Self> {
        let (manifest, bytes) = manifest.loaded()?;
        let parsed = Manifest::parse(&bytes, &manifest.descriptor.digest)?;
        let (config_blob, bytes) = manifest.sibling(parsed.config).loaded()?;
        let config = Config::parse(&bytes, &config_blob.descriptor.digest)?;

        let diff_ids = config.diff_ids()?;
        if diff_ids.len() != parsed.layers.len() {
            let (digest, count) = (manifest.descriptor.digest, parsed.layers.len());
            let listed = diff_ids.len();
            return Err(error!(Image, "manifest {digest} has {count} layers, its config {listed}"));
        }

        let layers = std::iter::zip(parsed.layers, diff_ids)
            .map(|(descriptor, diff_id)| Layer { blob: manifest.sibling(descriptor), diff_id })
            .collect();
        Ok(Self { manifest, annotations: parsed.annotations, config_blob, config, layers })
    }

    /// Makes a new image. Whatever family its layers came from, it uses OCI's media types.
    pub fn assemble(mut config: Config, layers: Vec<Layer>, annotations: Annotations) -> Self {
        config.set_diff_ids(layers.iter().map(|layer| layer.diff_id));
        let config_blob = Blob::in_memory(media::CONFIG, config.to_bytes());
        Self::from_parts(config_blob, config, layers, annotations)
    }

    /// Like [`assemble`](Self::assemble), for a config whose exact bytes must be kept.
    pub fn from_parts(
        config_blob: Blob,
        config: Config,
        mut layers: Vec<Layer>,
        annotations: Annotations,
    ) -> Self {
        for Layer { blob, .. } in &mut layers {
            blob.descriptor.media_type = media::as_oci(&blob.descriptor.media_type).to_owned();
        }

        let descriptors: Vec<&Descriptor> =
            layers.iter().map(|layer| &layer.blob.descriptor).collect();
        let fields = json!({"config": config_blob.descriptor, "layers": descriptors});
        let manifest = document(media::MANIFEST, fields, &annotations);
        Self { manifest, annotations, config_blob, config, layers }
    }

    pub fn scratch(arch: Arch) -> Self {
        Self::assemble(Config::empty(&arch.platform()), Vec::new(), Annotations::new())
    }

    pub fn digest(&self) -> Digest {
        self.manifest.descriptor.digest
    }

    pub fn platform(&self) -> Platform {
        self.config.platform()
    }

    /// The layers and the config: all that must exist before the manifest does.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.layers.iter().map(|layer| &layer.blob).chain([&self.config_blob])
    }

    /// The compressed size of the layers.
    pub fn size(&self) -> u64 {
        self.layers.iter().map(|layer| layer.blob.descriptor.size).sum()
    }
}

/// What a tag points at: one image, or an index of one image for each platform.
#[derive(Clone)]
pub struct Artifact {
    pub index: Option<Blob>,
    pub images: Vec<Image>,
}

impl Artifact {
    /// Makes an index unless there is exactly one image.
    pub fn new(images: Vec<Image>) -> Self {
        match images.len() {
            1 => Self { index: None, images },
            _ => Self::indexed(images, &Annotations::new()),
        }
    }

    pub fn indexed(images: Vec<Image>, annotations: &Annotations) -> Self {
        let with_platform = |image: &Image| Descriptor {
            platform: Some(image.platform()),
            ..image.manifest.descriptor.bare()
        };
        let manifests: Vec<Descriptor> = images.iter().map(with_platform).collect();
        let index = document(media::INDEX, json!({"manifests": manifests}), annotations);
        Self { index: Some(index), images }
    }

    /// The index, or the only manifest.
    pub fn root(&self) -> &Blob {
        self.index.as_ref().unwrap_or_else(|| &self.images[0].manifest)
    }

    pub fn digest(&self) -> Digest {
        self.root().descriptor.digest
    }

    /// Every blob once, each after all that it refers to.
    pub fn blobs(&self) -> Vec<&Blob> {
        let mut seen = std::collections::HashSet::new();
        let of_images = self.images.iter().flat_map(|image| image.blobs().chain([&image.manifest]));
        of_images.chain(&self.index).filter(|blob| seen.insert(blob.descriptor.digest)).collect()
    }
}

/// A manifest or index with its keys sorted, so that equal contents give an equal digest.
pub fn document(
    media_type: &str,
    mut fields: serde_json::Value,
    annotations: &Annotations,
) -> Blob {
    fields["schemaVersion"] = oci_spec::image::SCHEMA_VERSION.into();
    fields["mediaType"] = media_type.into();
    if !annotations.is_empty() {
        fields["annotations"] = json!(annotations);
    }
    Blob::in_memory(media_type, json::sorted(&fields).into_bytes())
}
