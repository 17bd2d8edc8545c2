//! Reading from a registry. What is read is checked against its digest, then kept in the cache.

use std::io::{Cursor, Read};
use std::sync::Arc;

use serde_json::Value;
use ureq::http::Method;

use super::Registries;
use super::auth::Access;
use super::host::Host;
use super::locations::SMALL_BLOB;
use super::message::Request;
use super::retry::retry;
use crate::oci::image::{Blob, BlobSource, Descriptor, Name, Opened, Repository, media};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::progress::Task;
use crate::support::store::StoredBlob;

/// Manifests and other small blobs, by digest.
const DOCUMENTS: &str = "documents-1";

/// The digest that each name last led to.
const NAMES: &str = "names-1";

const MAX_MANIFEST: u64 = 32 << 20;

impl Registries {
    pub fn open(&self, name: &Name) -> Result<Opened> {
        self.through_mirrors(name, |name| Opened::from_root(self.root(name)?))
    }

    /// Where `name` leads, as a name with a digest in the mirror or registry that answered.
    /// Registries that ration pulls do not count this.
    pub fn locate(&self, name: &Name) -> Result<Name> {
        self.through_mirrors(name, |name| {
            let stated = match self.0.offline {
                true => None,
                false => self.head(name, &Access::pull(&name.repository)).or_else(unless_denied)?,
            };
            // The answer to a GET says what is wrong.
            let fetched = || self.root(name).map(|root| root.descriptor.digest);
            Ok(name.repository.at(stated.map_or_else(fetched, Ok)?))
        })
    }

    /// Opens what [`locate`](Self::locate) found. If the cache has it, nothing is asked.
    pub fn open_located(&self, name: &Name) -> Result<Opened> {
        let cached = name.digest.and_then(|digest| self.0.store.record_bytes(DOCUMENTS, &digest));
        let root = match cached {
            Some(bytes) => self.remote_blob(bytes, name)?,
            None => self.root(name)?,
        };
        Opened::from_root(root)
    }

    /// Lets `name` be opened offline as what [`locate`](Self::locate) found.
    pub fn remember(&self, name: &Name, digest: Digest) -> Result<()> {
        self.0.store.put_record(NAMES, &Digest::of(name.to_string()), &digest)
    }

    fn through_mirrors<T>(&self, name: &Name, ask: impl Fn(&Name) -> Result<T>) -> Result<T> {
        for mirrored in self.0.options.mirrors.iter().filter_map(|it| it.name_for(name)) {
            let failure = match ask(&mirrored) {
                Ok(found) => return Ok(found),
                Err(failure) => failure,
            };
            tracing::debug!("{mirrored}: {failure}");
            if let Ok(host) = self.host(&mirrored.repository) {
                let (mirror, origin) = (&mirrored.repository.registry, &name.repository.registry);
                let did = if failure.kind() == ErrorKind::NotFound { "lacks" } else { "fails on" };
                host.warn_once(format!(
                    "the mirror {mirror} {did} some images, so {origin} is asked; -v says why"
                ));
            }
        }
        ask(name)
    }

    /// The manifest or index that `name` leads to, in its own registry.
    pub fn root(&self, name: &Name) -> Result<Blob> {
        self.root_with(name, &Access::pull(&name.repository))
    }

    pub(super) fn root_with(&self, name: &Name, access: &Access) -> Result<Blob> {
        let store = &self.0.store;
        let last = name.digest.or_else(|| store.record(NAMES, &Digest::of(name.to_string())));
        let cached = last.and_then(|digest| store.record_bytes(DOCUMENTS, &digest));
        let current = || self.head(name, access).or_else(unless_denied);

        let bytes = match cached {
            Some(bytes) if self.0.offline => bytes,
            Some(bytes) if current()? == last => bytes,
            _ => {
                let bytes = self.fetch_with(name, access).map_err(suggest_checking)?;
                let digest = self.keep(&bytes)?;
                if name.digest.is_none() {
                    self.remember(name, digest)?;
                }
                bytes
            }
        };
        self.remote_blob(bytes, name)
    }

    fn remote_blob(&self, manifest: Vec<u8>, name: &Name) -> Result<Blob> {
        let source = Remote { registries: self.clone(), repository: name.repository.clone() };
        Ok(Blob::fetched(&media_type_of(&manifest)?, manifest, Arc::new(source)))
    }

    pub(super) fn head(&self, name: &Name, access: &Access) -> Result<Option<Digest>> {
        let host = self.host(&name.repository)?;
        let reply = host.send(&manifest_request(&host, Method::HEAD, name)?, access)?;
        if reply.status() == 404 {
            return Ok(None);
        }

        match name.digest.or(host.accepted(reply, access)?.digest()) {
            Some(digest) => Ok(Some(digest)),
            None => self.keep(&self.fetch_with(name, access)?).map(Some),
        }
    }

    pub(super) fn fetch_manifest(&self, name: &Name) -> Result<Vec<u8>> {
        self.fetch_with(name, &Access::pull(&name.repository))
    }

    fn fetch_with(&self, name: &Name, access: &Access) -> Result<Vec<u8>> {
        let host = self.host(&name.repository)?;
        let request = manifest_request(&host, Method::GET, name)?;
        let (stated, bytes) = retry(|| {
            let reply = host.accepted(host.attempt(&request, access)?, access)?;
            Ok((reply.digest(), reply.bytes(MAX_MANIFEST)?))
        })?;

        media_type_of(&bytes)?;
        let actual = Digest::of(&bytes);
        match name.digest.or(stated) {
            Some(expected) if expected != actual => Err(error!(
                DigestMismatch,
                "manifest {expected} is corrupt: its bytes have the digest {actual}"
            )),
            _ => Ok(bytes),
        }
    }

    fn keep(&self, document: &[u8]) -> Result<Digest> {
        let digest = Digest::of(document);
        self.0.store.put_record_bytes(DOCUMENTS, &digest, document)?;
        Ok(digest)
    }
}

/// A denial of a HEAD has no words, so it is left to the GET that follows.
fn unless_denied(failure: Error) -> Result<Option<Digest>> {
    if failure.kind() == ErrorKind::Unauthorized { Ok(None) } else { Err(failure) }
}

struct Remote {
    registries: Registries,
    repository: Repository,
}

impl Remote {
    fn document(&self, descriptor: &Descriptor) -> Result<Vec<u8>> {
        let Self { registries, repository } = self;
        if let Some(bytes) = registries.0.store.record_bytes(DOCUMENTS, &descriptor.digest) {
            return Ok(bytes);
        }

        let mut bytes = Vec::new();
        if is_manifest_or_index(descriptor) {
            bytes = registries.fetch_manifest(&repository.at(descriptor.digest))?;
        } else {
            registries.download(repository, descriptor)?.read_to_end(&mut bytes)?;
        }
        registries.keep(&bytes)?;
        Ok(bytes)
    }

    fn layer(&self, descriptor: &Descriptor) -> Result<StoredBlob> {
        let Descriptor { digest, size, .. } = *descriptor;
        let shared = &self.registries.0;
        let _turn = shared.downloads.take(digest);
        if let Some(stored) = shared.store.blob(&digest) {
            return Ok(stored);
        }

        let task = Task::bytes(format_args!("downloading {}", digest.short()), size);
        let download = self.registries.download(&self.repository, descriptor)?;
        let stored = shared.store.put(task.track(download))?;
        task.finish(crate::support::text::size(size));
        Ok(stored)
    }
}

impl BlobSource for Remote {
    fn open(&self, descriptor: &Descriptor) -> Result<Box<dyn Read + Send>> {
        if is_manifest_or_index(descriptor) || descriptor.size <= SMALL_BLOB {
            return Ok(Box::new(Cursor::new(self.document(descriptor)?)));
        }
        Ok(Box::new(fs_err::File::open(self.layer(descriptor)?.path)?))
    }

    fn repository(&self) -> Option<&Repository> {
        Some(&self.repository)
    }
}

fn is_manifest_or_index(descriptor: &Descriptor) -> bool {
    media::is_manifest(&descriptor.media_type) || media::is_index(&descriptor.media_type)
}

/// A name's digest, if it has one, counts for more than its tag.
fn manifest_request(host: &Host, method: Method, name: &Name) -> Result<Request<'static>> {
    let reference = name.digest.map(String::from).or(name.tag.clone()).unwrap_or_default();
    let url = host.url(&name.repository, &format!("manifests/{reference}"))?;
    let known = [media::INDEX, media::MANIFEST, media::DOCKER_INDEX, media::DOCKER_MANIFEST];
    Ok(Request::new(method, url).header("accept", known.join(", ")))
}

/// Taken from the bytes, which the digest covers, and not from a header, which it does not.
fn media_type_of(manifest: &[u8]) -> Result<String> {
    let fields: Value = serde_json::from_slice(manifest).unwrap_or_default();
    if fields["schemaVersion"] == 1 {
        return Err(error!(Unsupported, "the image has Docker's obsolete schema 1 manifest")
            .help("convert it with `skopeo copy --format oci`"));
    }

    let is_index = fields.get("manifests").is_some();
    if is_index == fields.get("config").is_some() {
        return Err(error!(Image, "the registry sent neither a manifest nor an index"));
    }
    let implied = if is_index { media::INDEX } else { media::MANIFEST };
    Ok(fields["mediaType"].as_str().unwrap_or(implied).to_owned())
}

fn suggest_checking(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => error.help("check the name and tag; a local layout is oci:DIR"),
        _ => error,
    }
}
