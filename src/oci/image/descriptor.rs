//! Descriptors, and the two documents made of them. `oci-spec` checks what is read; what is
//! written goes through these types, whose maps are sorted.

use oci_spec::image as spec;
use serde::Serialize;

use super::Annotations;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::Platform;

pub mod media {
    use crate::oci::layer::Codec;

    pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
    pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
    pub const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
    pub const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";
    pub const LAYER_GZIP: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
    pub const LAYER_ZSTD: &str = "application/vnd.oci.image.layer.v1.tar+zstd";
    pub const DOCKER_CONFIG: &str = "application/vnd.docker.container.image.v1+json";
    pub const DOCKER_INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
    pub const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

    pub fn is_index(media_type: &str) -> bool {
        matches!(media_type, INDEX | DOCKER_INDEX)
    }

    pub fn is_manifest(media_type: &str) -> bool {
        matches!(media_type, MANIFEST | DOCKER_MANIFEST)
    }

    pub fn of_layer(codec: Codec) -> &'static str {
        match codec {
            Codec::Gzip => LAYER_GZIP,
            Codec::Zstd => LAYER_ZSTD,
            Codec::Plain | Codec::Xz => LAYER,
        }
    }

    /// OCI's name for one of Docker's layer types. The bytes are the same.
    pub fn as_oci(media_type: &str) -> &str {
        match media_type.strip_prefix("application/vnd.docker.image.rootfs.") {
            Some("diff.tar") => LAYER,
            Some("diff.tar.gzip") => LAYER_GZIP,
            Some("diff.tar.zstd") => LAYER_ZSTD,
            Some("foreign.diff.tar.gzip") => {
                "application/vnd.oci.image.layer.nondistributable.v1.tar+gzip"
            }
            _ => media_type,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing_if = "Annotations::is_empty")]
    pub annotations: Annotations,
}

impl Descriptor {
    pub fn new(media_type: &str, digest: Digest, size: u64) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest,
            size,
            urls: Vec::new(),
            platform: None,
            artifact_type: None,
            annotations: Annotations::new(),
        }
    }

    /// Only what identifies the blob.
    pub fn bare(&self) -> Self {
        Self::new(&self.media_type, self.digest, self.size)
    }

    fn from_spec(read: &spec::Descriptor) -> Result<Self> {
        let platform = read.platform().as_ref().map(|platform| Platform {
            os: platform.os().to_string(),
            architecture: platform.architecture().to_string(),
            variant: platform.variant().clone(),
        });
        // crane gives an ordinary image its config's type, which does not make it an artifact.
        let artifact_type = read.artifact_type().as_ref().map(ToString::to_string);
        let is_config = |name: &String| matches!(&**name, media::CONFIG | media::DOCKER_CONFIG);
        Ok(Self {
            media_type: read.media_type().to_string(),
            digest: read.digest().to_string().parse()?,
            size: read.size(),
            urls: read.urls().clone().unwrap_or_default(),
            platform,
            artifact_type: artifact_type.filter(|name| !is_config(name)),
            annotations: read.annotations().clone().into_iter().flatten().collect(),
        })
    }
}

pub struct Manifest {
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
    pub annotations: Annotations,
}

impl Manifest {
    pub fn parse(bytes: &[u8], digest: &Digest) -> Result<Self> {
        let read: spec::ImageManifest = serde_json::from_slice(bytes).map_err(|fault| {
            error!(Image, "blob {digest} is not an image manifest").caused_by(fault)
        })?;
        Ok(Self {
            config: Descriptor::from_spec(read.config())?,
            layers: read.layers().iter().map(Descriptor::from_spec).collect::<Result<_>>()?,
            annotations: read.annotations().clone().into_iter().flatten().collect(),
        })
    }
}

pub struct Index {
    pub manifests: Vec<Descriptor>,
}

impl Index {
    /// `name` says which index this is, should it be malformed.
    pub fn parse(bytes: &[u8], name: &dyn std::fmt::Display) -> Result<Self> {
        let malformed = |fault| error!(Image, "{name} is not an image index").caused_by(fault);
        let mut fields: serde_json::Value = serde_json::from_slice(bytes).map_err(malformed)?;

        // Go writes an empty list as null.
        if let Some(manifests) = fields.get_mut("manifests").filter(|list| list.is_null()) {
            *manifests = serde_json::json!([]);
        }
        let read: spec::ImageIndex = serde_json::from_value(fields).map_err(malformed)?;
        let manifests = read.manifests().iter().map(Descriptor::from_spec);
        Ok(Self { manifests: manifests.collect::<Result<_>>()? })
    }
}
