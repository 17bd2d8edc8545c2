//! The cache: blobs named by their digest, and records that remember how to get to them.
//!
//! Everything is published by rename and checked before it is trusted, so a crash or a full disk
//! costs only the work in hand. Users share a lock that pruning takes alone.

mod blobs;
mod records;
mod stamp;
pub mod upkeep;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use blobs::StoredBlob;
pub use stamp::Stamp;

use crate::support::digest::Digest;
use crate::support::error::{Error, Result};
use crate::support::progress;
use crate::support::staging::{self, StagedDir};

/// The cache's format. Another format lives in another directory beside this one.
const FORMAT: &str = "v1";

#[derive(Clone)]
pub struct Store {
    root: Arc<Path>,
    pub limits: UnpackLimits,
    _in_use: Arc<File>,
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
        if lock.try_lock_shared().is_err() {
            progress::note("waiting for the cache to be pruned");
            lock.lock_shared()?;
        }

        let limits = UnpackLimits::default();
        let store = Self { root: root.into(), limits, _in_use: Arc::new(lock) };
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
        let path = self.directory(&format!("state/{bucket}/{}", key.hex()))?;
        let lock = fs_err::File::open(&path)?.into_file();
        lock.lock()?;
        mark_used(&lock);
        Ok(StateDir { path, _lock: lock })
    }

    /// A [`state`](Self::state) for files that are never checked. A power cut can leave them
    /// without their bytes, so it starts empty after each boot.
    pub fn state_of_this_boot(&self, bucket: &str, key: &Digest) -> Result<StateDir> {
        let state = self.state(bucket, key)?;
        let marker = state.path.join("boot");
        if !std::fs::read_to_string(&marker).is_ok_and(|boot| boot == *blobs::BOOT) {
            let trash = self.scratch()?;
            for entry in fs_err::read_dir(&state.path)? {
                let entry = entry?;
                fs_err::rename(entry.path(), trash.join(entry.file_name()))?;
            }
            fs_err::write(marker, &*blobs::BOOT)?;
        }
        Ok(state)
    }
}

pub struct StateDir {
    pub path: PathBuf,
    _lock: File,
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
    fn unchecked_state_lasts_until_the_next_boot() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path()).unwrap();
        let open = || store.state_of_this_boot("bucket", &Digest::of("")).unwrap().path;
        std::fs::create_dir(open().join("root")).unwrap();
        assert!(open().join("root").exists());

        std::fs::write(open().join("boot"), "another").unwrap();
        assert!(!open().join("root").exists());
    }

    #[test]
    fn the_cache_is_known_through_a_symlink() {
        let directory = tempfile::tempdir().unwrap();
        let real = directory.path().canonicalize().unwrap();
        std::os::unix::fs::symlink(&real, real.join("link")).unwrap();
        assert!(Store::at(&real.join("link/cache")).unwrap().is_at(&real.join("cache")));
    }
}
