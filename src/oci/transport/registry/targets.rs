//! Looking at a repository before writing to it: what its tags lead to, and which blobs it has.

use super::Registries;
use super::auth::Access;
use super::locations::SMALL_BLOB;
use super::refusals;
use super::upload::Destination;
use crate::oci::image::{Blob, Descriptor, Name, Repository};
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result};
use crate::support::workers::lock;

/// Some registries create a repository for whoever asks to push to it, so a dry run must not.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
}

impl Intent {
    fn access(self, repository: &Repository) -> Access {
        match self {
            Self::Read => Access::pull(repository),
            Self::Write => Access::push(repository),
        }
    }
}

impl Registries {
    /// The manifest or index under a name that we may write to, if there is one.
    pub fn existing(&self, name: &Name, intent: Intent) -> Result<Option<Blob>> {
        match self.root_with(name, &intent.access(&name.repository)) {
            Ok(root) => Ok(Some(root)),
            Err(failure) => match failure.kind() {
                // What we cannot read, such as a schema 1 manifest, can still be replaced.
                ErrorKind::NotFound | ErrorKind::Unsupported | ErrorKind::Image => Ok(None),
                // Some registries deny what does not exist.
                ErrorKind::Unauthorized
                    if !refusals::is_expiry(&failure)
                        && (intent == Intent::Read || failure.has_detail("status", 403)) =>
                {
                    self.doubt_denial(&name.repository, intent).map(|()| None)
                }
                _ => Err(failure),
            },
        }
    }

    /// A real denial must show before any base is pulled for a result that cannot be written.
    fn doubt_denial(&self, repository: &Repository, intent: Intent) -> Result<()> {
        let host = self.host(repository)?;
        if intent == Intent::Write {
            return Destination::with(&host, repository, intent.access(repository)).try_upload();
        }
        let registry = &repository.registry;
        host.warn_once(format!("{registry} denies reading some results, so they count as absent"));
        Ok(())
    }

    /// What a name points at, in a repository that is known to exist. A denial is an error.
    pub fn current(&self, name: &Name) -> Result<Option<Digest>> {
        self.head(name, &Access::push(&name.repository))
    }

    /// Notes that a repository has these blobs, so that the others can mount them.
    pub fn learn<'a>(&self, blobs: impl Iterator<Item = &'a Descriptor>, repository: &Repository) {
        blobs.for_each(|blob| self.0.locations.note(blob.digest, repository));
    }

    pub fn is_known_in(&self, blob: &Blob, repository: &Repository) -> bool {
        !blob.descriptor.urls.is_empty() || self.0.locations.holds(blob, repository)
    }

    /// Whether this process has seen the blob in any repository of that registry.
    pub fn is_known_near(&self, blob: &Blob, repository: &Repository) -> bool {
        self.0.locations.neighbour(blob, repository).is_some()
    }

    /// Asks for a large blob in `repository`, and where an earlier command put it. A failure is
    /// left for the push to meet and to report.
    pub fn look_for(&self, blob: &Blob, repository: &Repository, intent: Intent) {
        let is_large = blob.descriptor.size > SMALL_BLOB;
        let Some(host) = self.host(repository).ok().filter(|_| is_large) else { return };
        let home = self.0.locations.home(blob, repository).filter(|it| *it != repository.path);
        let home = home.map(|path| (Repository { path, ..repository.clone() }, Intent::Read));
        for (place, intent) in home.into_iter().chain([(repository.clone(), intent)]) {
            let destination = Destination::with(&host, &place, intent.access(&place));
            if destination.has(&blob.descriptor).is_ok_and(|has| has) {
                self.0.locations.note(blob.descriptor.digest, &place);
                break;
            }
        }
    }

    /// Tells what it will cost if the registry turns out not to mount.
    pub fn expect_mounts(&self, repository: &Repository, bytes: u64) {
        if let Ok(host) = self.host(repository) {
            *lock(&host.expected_mounts) = bytes;
        }
    }
}
