//! The cache: blobs named by their digest, and records that remember how to get to them.
//!
//! Everything is published by rename and checked before it is trusted, so a crash or a full disk
//! costs only the work in hand. Pruning spares what a running command has used.

mod blobs;
mod folders;
mod leases;
mod records;
mod seal;
mod stamp;
pub mod upkeep;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use blobs::StoredBlob;
pub use stamp::Stamp;

use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::staging::{self, StagedDir};
use leases::Lease;

/// The cache's format. Another format lives in another directory beside this one.
const FORMAT: &str = "v1";

#[derive(Clone)]
pub struct Store {
    root: Arc<Path>,
    pub limits: UnpackLimits,
    lease: Arc<Lease>,
}

/// How much one archive may unpack to. What is `None` has its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnpackLimits {
    pub entries: Option<u64>,
    pub bytes: Option<u64>,
}

impl Store {
    pub fn at(location: &Path) -> Result<Self> {
        let lock = open_lock(&location.join(FORMAT))?;
        let root = fs_err::canonicalize(location)?.join(FORMAT);
        let lease = Arc::new(Lease::new(&root, lock).map_err(unusable)?);
        let store = Self { root: root.into(), limits: UnpackLimits::default(), lease };
        staging::sweep(&store.directory("tmp")?);
        Ok(store)
    }

    pub fn with_limits(self, limits: UnpackLimits) -> Self {
        Self { limits, ..self }
    }

    /// Whether the canonical `path` is the directory that holds this cache.
    pub fn is_at(&self, path: &Path) -> bool {
        self.root.parent() == Some(path)
    }

    /// A directory of the cache, created if it is missing.
    pub fn directory(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        fs_err::create_dir_all(&path).map_err(unusable)?;
        Ok(path)
    }

    /// A private directory that is gone once dropped, or after a crash.
    pub fn scratch(&self) -> Result<StagedDir> {
        StagedDir::within(&self.root.join("tmp"), 0o700)
    }

    /// A lasting directory for another program's state, held by one process at a time.
    pub fn state(&self, bucket: &str, key: &Digest) -> Result<StateDir> {
        let name = state_name(bucket, key);
        self.lease.hold(&name)?;
        let path = self.directory(&name)?;
        let lock = fs_err::File::open(&path)?.into_file();
        lock.lock()?;
        mark_used(&lock);
        Ok(StateDir { path, ignored: "", _lock: lock })
    }
}

pub struct StateDir {
    pub path: PathBuf,
    ignored: &'static str,
    _lock: File,
}

fn state_name(bucket: &str, key: &Digest) -> String {
    format!("state/{bucket}/{}", key.hex())
}

fn open_lock(root: &Path) -> Result<File> {
    fs_err::create_dir_all(root).map_err(unusable)?;
    Ok(fs_err::File::open(root).map_err(unusable)?.into_file())
}

/// Pruning goes by modification time. A failure here only makes an entry look older.
fn mark_used(file: &File) {
    let _ = file.set_modified(std::time::SystemTime::now());
}

fn unusable(cause: impl Into<Error>) -> Error {
    cause.into().help("set OHPACK_CACHE_DIR to a directory that you can write to, with room in it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_spares_what_an_open_store_has_used() {
        let directory = tempfile::tempdir().unwrap();
        let all = upkeep::Limits { max_age: None, max_bytes: None };
        let (store, key) = (Store::at(directory.path()).unwrap(), Digest::of("blob"));
        store.put(&b"blob"[..]).unwrap();
        store.put_record("bucket", &key, &1).unwrap();

        upkeep::prune(directory.path(), &all).unwrap();
        assert!(store.blob(&key).is_some() && store.record("bucket", &key) == Some(1));
        drop(store);
        upkeep::prune(directory.path(), &all).unwrap();
        assert_eq!(upkeep::usage(directory.path()).entries, 0);
    }

    #[test]
    fn a_dated_record_expires() {
        let directory = tempfile::tempdir().unwrap();
        let (store, key) = (Store::at(directory.path()).unwrap(), Digest::of(""));
        store.put_dated("bucket", &key, &1).unwrap();
        let recent =
            |seconds| store.recent("bucket", &key, std::time::Duration::from_secs(seconds));
        assert_eq!((recent(3600), recent(0)), (Some(1), None));
    }

    #[test]
    fn the_cache_is_known_through_a_symlink() {
        let directory = tempfile::tempdir().unwrap();
        let real = directory.path().canonicalize().unwrap();
        std::os::unix::fs::symlink(&real, real.join("link")).unwrap();
        assert!(Store::at(&real.join("link/cache")).unwrap().is_at(&real.join("cache")));
    }
}
