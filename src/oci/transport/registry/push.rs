//! Writing to a registry: each blob by the cheapest way there is, and manifests only after them.

use std::cmp::Reverse;
use std::io::Read;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::Registries;
use super::auth::Access;
use super::locations::{Locations, SMALL_BLOB};
use super::message::{Reply, Request};
use super::refusals;
use super::upload::{Destination, Mount};
use crate::oci::image::{Artifact, Blob, Name, Repository};
use crate::support::digest::Digest;
use crate::support::error::{Context, ErrorKind, Result, error};
use crate::support::workers::{self, lock};
use crate::support::{progress, text};

/// How many blobs of one artifact move at once.
const TRANSFERS: usize = 4;

/// What was last pushed under each name.
const PUSHED: &str = "pushed-1";

#[derive(Serialize, Deserialize)]
struct Pushed {
    root: Digest,
    blobs: Vec<Digest>,
}

impl Registries {
    /// Pushes all of an artifact. The name is written last, so it never leads to a part of one.
    pub fn push(&self, artifact: &Artifact, name: &Name) -> Result<()> {
        let digest = artifact.digest();
        if name.digest.is_some_and(|named| named != digest) {
            return Err(error!(Usage, "the image's digest is {digest}, not the one in this name")
                .help("push to NAME:TAG"));
        }

        let key = Digest::of(name.to_string());
        let earlier = self.0.store.record::<Pushed>(PUSHED, &key).filter(|it| it.root != digest);
        let blobs = || artifact.images.iter().flat_map(|image| image.blobs());
        let is_pushed = match earlier.map(|it| self.push_changes(&it, artifact, name)) {
            Some(Err(fault)) if refusals::is_for_a_missing_blob(&fault) => false,
            pushed => pushed.transpose()?.unwrap_or(false),
        };
        if !is_pushed {
            self.push_blobs(blobs(), &name.repository)?;
            self.push_manifests(artifact, name)?;
        }

        let blobs = blobs().map(|blob| blob.descriptor.digest).collect();
        self.0.store.put_record(PUSHED, &key, &Pushed { root: digest, blobs })
    }

    /// A registry keeps the blobs that a tag leads to, so one question answers for them all, and it
    /// is asked while the new ones move. False if the tag has moved since the `earlier` push.
    fn push_changes(&self, earlier: &Pushed, artifact: &Artifact, name: &Name) -> Result<bool> {
        let blobs = artifact.images.iter().flat_map(|image| image.blobs());
        let new = blobs.filter(|it| !earlier.blobs.contains(&it.descriptor.digest));
        let host = self.host(&name.repository)?;
        let destination =
            Destination::with(&host, &name.repository, Access::push(&name.repository));

        let (current, placed) = workers::join(
            || self.current(name),
            || self.place_all(new, &destination.of_new_blobs()),
        );
        placed?;
        if current.ok() != Some(Some(earlier.root)) {
            return Ok(false);
        }
        self.push_manifests(artifact, name).map(|()| true)
    }

    fn push_manifests(&self, artifact: &Artifact, name: &Name) -> Result<()> {
        for image in artifact.images.iter().filter(|_| artifact.index.is_some()) {
            self.push_manifest(&image.manifest, &name.repository.at(image.digest()))?;
        }
        self.push_manifest(artifact.root(), name)
    }

    /// Writes a manifest or index whose contents the repository has already.
    pub fn push_manifest(&self, manifest: &Blob, name: &Name) -> Result<()> {
        let ours = Some(manifest.descriptor.digest);
        match self.put_manifest(manifest, name) {
            // An immutable tag may refuse even the image that it has.
            Err(refusal)
                if refusal.kind() == ErrorKind::Conflict && self.current(name)? == ours =>
            {
                Ok(())
            }
            written => written.map(Reply::discard),
        }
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
        let reply = host.send(&request, &access)?;
        if !reply.response.status().is_success() {
            return Err(host.advise(refusals::of_manifest(reply, name), &access));
        }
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
        let host = self.host(repository)?;
        self.place_all(blobs, &Destination::with(&host, repository, Access::push(repository)))
    }

    fn place_all<'a>(
        &self,
        blobs: impl Iterator<Item = &'a Blob>,
        destination: &Destination,
    ) -> Result<()> {
        let Destination { host, repository, .. } = destination;
        let mut unsure: Vec<&Blob> = blobs.filter(|it| !self.is_known_in(it, repository)).collect();
        // Small blobs are the likeliest to be new, and hardly delay the largest, which come next.
        unsure.sort_by_key(|Blob { descriptor, .. }| {
            (descriptor.size > SMALL_BLOB, Reverse((descriptor.size, descriptor.digest)))
        });
        unsure.dedup_by_key(|blob| blob.descriptor.digest);

        let mountable = unsure.iter().filter(|blob| self.is_known_near(blob, repository));
        let mountable: u64 = mountable.map(|blob| blob.descriptor.size).sum();
        let mut expected = lock(&host.expected_mounts);
        *expected = mountable.max(*expected);
        drop(expected);

        workers::try_map(&unsure, TRANSFERS, |blob| {
            self.place(blob, destination).context(|| format!("blob {}", blob.descriptor.digest))
        })?;
        Ok(())
    }

    /// Mounts a blob if the registry has it anywhere that we know of, and uploads it otherwise.
    fn place(&self, blob: &Blob, destination: &Destination) -> Result<()> {
        let (locations, repository) = (&self.0.locations, destination.repository);
        let digest = blob.descriptor.digest;
        let _placing = self.0.placements.take((repository.clone(), digest));
        if locations.holds(blob, repository) {
            return Ok(());
        }

        // While the blob is nowhere, one thread uploads it and the rest wait to mount it.
        let is_nowhere = || locations.neighbour(blob, repository).is_none();
        let mut turn = is_nowhere().then(|| self.0.uploads.take(Locations::key(blob, repository)));
        let known = locations.neighbour(blob, repository);
        turn.take_if(|_| known.is_some());

        let home = || locations.home(blob, repository).filter(|home| *home != repository.path);
        let mount = match known.clone().or_else(home) {
            Some(from) => destination.mount(&blob.descriptor, &from)?,
            None => Mount::Refused(None),
        };
        if let Mount::Refused(session) = mount {
            let was_refused = known.is_some();
            destination.upload(&blob.descriptor, session, &|| {
                if was_refused {
                    warn_of_refused_mounts(destination);
                }
                self.read(blob, was_refused)
            })?;
            locations.set_home(blob, repository)?;
        }
        locations.note(digest, repository);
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

fn warn_of_refused_mounts(Destination { host, repository, .. }: &Destination) {
    if host.refuses_mounts.swap(true, Ordering::Relaxed) {
        return;
    }
    let (registry, cost) = (&repository.registry, text::size(*lock(&host.expected_mounts)));
    progress::warn(format_args!(
        "{registry} refused to mount a layer, so each repository is sent its own copies: \
         up to {cost} more will move\n  \
         help: turn on blob mounting in the registry, and let this login pull from its other \
         repositories; or use one repository, as with --to '{registry}/REPOSITORY:{{name}}-{{tag}}'"
    ));
}
