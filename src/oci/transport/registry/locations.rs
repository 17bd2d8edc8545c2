//! Which repositories are known to hold a blob, so that it is mounted and not sent again.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use crate::oci::image::{Blob, Repository};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::store::Store;
use crate::support::workers::lock;

/// For each registry and large blob, a repository that held it when we last looked.
const HOMES: &str = "homes-1";

/// A blob up to this size, such as a config, is read in one piece and without a progress bar.
pub const SMALL_BLOB: u64 = 64 << 10;

/// A registry, and a blob in it.
pub type Placed = (String, Digest);

pub struct Locations {
    store: Store,
    /// What this process has seen.
    seen: Mutex<HashMap<Placed, HashSet<String>>>,
}

impl Locations {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), seen: Mutex::default() }
    }

    pub fn key(blob: &Blob, repository: &Repository) -> Placed {
        (repository.registry.clone(), blob.descriptor.digest)
    }

    pub fn holds(&self, blob: &Blob, repository: &Repository) -> bool {
        let seen = lock(&self.seen);
        let paths = seen.get(&Self::key(blob, repository));
        blob.repository() == Some(repository)
            || paths.is_some_and(|paths| paths.contains(&repository.path))
    }

    /// A repository of the same registry that has the blob.
    pub fn neighbour(&self, blob: &Blob, repository: &Repository) -> Option<String> {
        let own = blob.repository().filter(|own| own.registry == repository.registry);
        let seen = || lock(&self.seen).get(&Self::key(blob, repository))?.iter().next().cloned();
        own.map(|own| own.path.clone()).or_else(seen)
    }

    pub fn note(&self, digest: Digest, repository: &Repository) {
        let key = (repository.registry.clone(), digest);
        lock(&self.seen).entry(key).or_default().insert(repository.path.clone());
    }

    /// Where an earlier command put the blob. It may have been deleted since.
    pub fn home(&self, blob: &Blob, repository: &Repository) -> Option<String> {
        self.store.record(HOMES, &Self::home_key(blob, repository)?)
    }

    pub fn set_home(&self, blob: &Blob, repository: &Repository) -> Result<()> {
        let key = Self::home_key(blob, repository);
        key.map_or(Ok(()), |key| self.store.put_record(HOMES, &key, &repository.path))
    }

    fn home_key(blob: &Blob, repository: &Repository) -> Option<Digest> {
        (blob.descriptor.size > SMALL_BLOB).then(|| Digest::of_json(&Self::key(blob, repository)))
    }
}
