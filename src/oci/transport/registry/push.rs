//! Writing to a registry: each blob by the cheapest way there is, and manifests only after them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::sync::Mutex;

use ureq::http::Method;

use super::Registries;
use super::auth::Access;
use super::message::{Reply, Request};
use super::pull::SMALL_BLOB;
use super::upload::{Destination, Mount};
use crate::oci::image::{Artifact, Blob, Name, Repository};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::workers::{self, Turns, lock};

/// For each registry and large blob, a repository that held it when we last looked.
const HOMES: &str = "homes-1";

/// How many blobs of one artifact move at once.
const TRANSFERS: usize = 4;

/// A registry, and a blob in it.
type Placed = (String, Digest);

/// Where this process has seen blobs.
#[derive(Default)]
pub struct BlobLocations {
    repositories: Mutex<HashMap<Placed, HashSet<String>>>,
    uploads: Turns<Placed>,
}

impl BlobLocations {
    fn key(blob: &Blob, repository: &Repository) -> Placed {
        (repository.registry.clone(), blob.descriptor.digest)
    }

    fn holds(&self, blob: &Blob, repository: &Repository) -> bool {
        let seen = lock(&self.repositories);
        let paths = seen.get(&Self::key(blob, repository));
        blob.repository() == Some(repository)
            || paths.is_some_and(|paths| paths.contains(&repository.path))
    }

    /// Another repository of the same registry that has the blob.
    fn neighbour(&self, blob: &Blob, repository: &Repository) -> Option<String> {
        lock(&self.repositories).get(&Self::key(blob, repository))?.iter().next().cloned()
    }

    fn note(&self, blob: &Blob, repository: &Repository) {
        let mut seen = lock(&self.repositories);
        seen.entry(Self::key(blob, repository)).or_default().insert(repository.path.clone());
    }
}

impl Registries {
    /// Pushes all of an artifact. The name is written last, so it never leads to a part of one.
    pub fn push(&self, artifact: &Artifact, name: &Name) -> Result<()> {
        let digest = artifact.digest();
        if name.digest.is_some_and(|named| named != digest) {
            return Err(error!(Usage, "the image's digest is {digest}, not the one in this name")
                .help("push to NAME:TAG"));
        }

        let repository = &name.repository;
        self.push_blobs(artifact.images.iter().flat_map(|image| image.blobs()), repository)?;
        for image in artifact.images.iter().filter(|_| artifact.index.is_some()) {
            self.push_manifest(&image.manifest, &repository.at(image.digest()))?;
        }
        self.push_manifest(artifact.root(), name)
    }

    /// Writes a manifest or index whose contents the repository has already.
    pub fn push_manifest(&self, manifest: &Blob, name: &Name) -> Result<()> {
        self.put_manifest(manifest, name).map(Reply::discard)
    }

    pub(super) fn put_manifest(&self, manifest: &Blob, name: &Name) -> Result<Reply> {
        let descriptor = &manifest.descriptor;
        let host = self.host(&name.repository)?;
        let access = Access::push(&name.repository);
        let reference = name.tag.clone().unwrap_or(descriptor.digest.to_string());
        let url = host.url(&name.repository, &format!("manifests/{reference}"))?;

        let open = || manifest.open().map(|reader| reader as Box<dyn Read>);
        let request =
            Request::new(Method::PUT, url).body(&descriptor.media_type, descriptor.size, &open);
        let reply = host.accepted(host.send(&request, &access)?, &access)?;
        match reply.digest() {
            Some(stored) if stored != descriptor.digest => Err(error!(
                DigestMismatch,
                "the registry rewrote manifest {} as {stored}", descriptor.digest
            )),
            _ => Ok(reply),
        }
    }

    pub(super) fn push_blobs<'a>(
        &self,
        blobs: impl Iterator<Item = &'a Blob>,
        repository: &Repository,
    ) -> Result<()> {
        let is_foreign = |blob: &Blob| !blob.descriptor.urls.is_empty();
        let mut unsure: Vec<&Blob> = blobs
            .filter(|blob| !is_foreign(blob) && !self.0.locations.holds(blob, repository))
            .collect();
        // Small blobs are the likeliest to be new, and hardly delay the largest, which come next.
        unsure.sort_by_key(|Blob { descriptor, .. }| {
            (descriptor.size > SMALL_BLOB, Reverse((descriptor.size, descriptor.digest)))
        });
        unsure.dedup_by_key(|blob| blob.descriptor.digest);

        let host = self.host(repository)?;
        let destination = Destination::new(&host, repository);
        workers::try_map(&unsure, TRANSFERS, |blob| {
            self.place(blob, &destination).context(|| format!("blob {}", blob.descriptor.digest))
        })?;
        Ok(())
    }

    /// Mounts a blob if the registry has it anywhere that we know of, and uploads it otherwise.
    fn place(&self, blob: &Blob, destination: &Destination) -> Result<()> {
        let (locations, repository) = (&self.0.locations, destination.repository);
        let own = blob.repository().filter(|own| own.registry == repository.registry);
        let known = own.map(|own| own.path.clone()).or(locations.neighbour(blob, repository));

        // While the blob is nowhere, one thread uploads it and the rest wait to mount it.
        let key = BlobLocations::key(blob, repository);
        let mut turn = known.is_none().then(|| locations.uploads.take(key.clone()));
        if locations.holds(blob, repository) {
            return Ok(());
        }
        let known = known.or(locations.neighbour(blob, repository));
        turn.take_if(|_| known.is_some());

        let home = (blob.descriptor.size > SMALL_BLOB).then(|| Digest::of_json(&key));
        let remembered: Option<String> = home.and_then(|home| self.0.store.record(HOMES, &home));
        let is_at_home = remembered.as_ref() == Some(&repository.path);
        let mount = match known.clone().or(remembered.filter(|_| !is_at_home)) {
            Some(from) => destination.mount(&blob.descriptor, &from)?,
            None => Mount::Refused(None),
        };

        if let Mount::Refused(session) = mount {
            turn.get_or_insert_with(|| locations.uploads.take(key.clone()));
            let will_recur = known.is_some();
            destination.upload(&blob.descriptor, session, &|| self.read(blob, will_recur))?;
            if let Some(home) = home.filter(|_| !is_at_home) {
                self.0.store.put_record(HOMES, &home, &repository.path)?;
            }
        }
        locations.note(blob, repository);
        Ok(())
    }

    /// A layer of another registry streams across without touching the disk, unless it
    /// `will_recur` because this registry does not mount.
    fn read(&self, blob: &Blob, will_recur: bool) -> Result<Box<dyn Read>> {
        let descriptor = &blob.descriptor;
        let worth_streaming = !will_recur && descriptor.size > SMALL_BLOB;
        match blob.repository().filter(|_| worth_streaming) {
            Some(source) if self.0.store.blob(&descriptor.digest).is_none() => {
                Ok(Box::new(self.download(source, descriptor)?))
            }
            _ => Ok(blob.open()?),
        }
    }
}
