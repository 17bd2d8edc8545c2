//! Attaching a document, such as an SBOM, to an image in a registry.

use serde_json::{Value, json};

use super::Registries;
use crate::oci::image::{Annotations, Blob, Descriptor, Repository, document, media};
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};

const EMPTY: &str = "application/vnd.oci.empty.v1+json";

impl Registries {
    /// Pushes `content` as an artifact of its own media type, which refers to `subject`.
    /// Returns the digest of its manifest.
    pub fn attach(
        &self,
        content: &Blob,
        subject: &Descriptor,
        repository: &Repository,
    ) -> Result<Digest> {
        let artifact_type = &content.descriptor.media_type;
        let config = Blob::in_memory(EMPTY, b"{}".to_vec());
        let fields = json!({
            "artifactType": artifact_type,
            "config": config.descriptor,
            "layers": [content.descriptor],
            "subject": subject.bare(),
        });
        let manifest = document(media::MANIFEST, fields, &Annotations::new());
        let referrer =
            Descriptor { artifact_type: Some(artifact_type.clone()), ..manifest.descriptor.bare() };

        self.push_blobs([content, &config].into_iter(), repository)?;
        let reply = self.put_manifest(&manifest, &repository.at(referrer.digest))?;
        let registry_lists_it = reply.header("oci-subject").is_some();
        reply.discard();
        if !registry_lists_it {
            self.list_under_tag(&referrer, subject, repository)?;
        }
        Ok(referrer.digest)
    }

    /// Without the referrers API, clients keep the list themselves, under a tag like the digest.
    fn list_under_tag(
        &self,
        referrer: &Descriptor,
        subject: &Descriptor,
        repository: &Repository,
    ) -> Result<()> {
        let name = repository.tagged(&format!("sha256-{}", subject.digest.hex()));
        let mut listed = match self.fetch_manifest(&name) {
            Ok(bytes) => entries(&bytes).ok_or_else(|| {
                error!(Conflict, "{name} should list referrers, but is not an index")
                    .help("delete that tag")
            })?,
            Err(failure) if failure.kind() == ErrorKind::NotFound => Vec::new(),
            Err(failure) => return Err(failure),
        };
        if listed.iter().any(|entry| entry["digest"] == referrer.digest.to_string()) {
            return Ok(());
        }

        listed.push(json!(referrer));
        let index = document(media::INDEX, json!({"manifests": listed}), &Annotations::new());
        self.push_manifest(&index, &name)
    }
}

/// As raw JSON, so that others' entries keep fields that we do not know.
fn entries(index: &[u8]) -> Option<Vec<Value>> {
    let index: Value = serde_json::from_slice(index).ok()?;
    Some(index.get("manifests")?.as_array().cloned().unwrap_or_default())
}
