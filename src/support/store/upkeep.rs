//! Measuring the cache and making it smaller.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use walkdir::WalkDir;

use super::blobs::SEALS;
use super::leases::InUse;
use super::{FORMAT, open_lock};
use crate::support::error::Result;
use crate::support::{progress, staging};

#[derive(Default, Serialize)]
pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

/// What pruning keeps. With no limit at all, it keeps nothing.
pub struct Limits {
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
}

/// Something that can be removed on its own.
struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

pub fn usage(location: &Path) -> Usage {
    let entries = entries(&location.join(FORMAT));
    Usage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() }
}

#[derive(Default)]
pub struct Pruned {
    pub removed: Usage,
    /// What would have gone too, but is in use or mounted.
    pub spared: Usage,
}

/// Removes what was used longest ago.
pub fn prune(location: &Path, limits: &Limits) -> Result<Pruned> {
    let root = location.join(FORMAT);
    let lock = open_lock(&root)?;
    if lock.try_lock().is_err() {
        progress::note(
            "waiting for another prune, or for an older ohpack, to finish with the cache",
        );
        lock.lock()?;
    }
    let in_use = InUse::read(&root);
    staging::sweep(&root.join("tmp"));

    let mut entries = entries(&root);
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));

    let (mut pruned, mut newer_bytes) = (Pruned::default(), 0);
    for entry in entries {
        newer_bytes += entry.bytes;
        if limits.keep(&entry, newer_bytes) {
            continue;
        }
        let name = entry.path.strip_prefix(&root).unwrap_or(&entry.path).to_string_lossy();
        // What the sweep has left of the staged files is being written.
        let is_used =
            in_use.has(&name) || entry.path.file_name().is_some_and(staging::is_staging_name);
        if !is_used {
            remove(&root, &entry.path)?;
        }
        let count = if is_used { &mut pruned.spared } else { &mut pruned.removed };
        count.entries += 1;
        count.bytes += entry.bytes;
    }
    Ok(pruned)
}

impl Limits {
    fn keep(&self, entry: &Entry, total: u64) -> bool {
        let age = entry.used.elapsed().unwrap_or_default();
        (self.max_age.is_some() || self.max_bytes.is_some())
            && self.max_age.is_none_or(|max| age <= max)
            && self.max_bytes.is_none_or(|max| total <= max)
    }
}

/// Renames a directory first, so that an interrupted removal leaves no half of it in use.
fn remove(root: &Path, path: &Path) -> Result<()> {
    if !fs_err::symlink_metadata(path)?.is_dir() {
        return Ok(fs_err::remove_file(path)?);
    }
    fs_err::create_dir_all(root.join("tmp"))?;
    let trash = tempfile::tempdir_in(root.join("tmp"))?;
    fs_err::rename(path, trash.path().join("entry"))?;
    Ok(trash.close()?)
}

fn entries(root: &Path) -> Vec<Entry> {
    let buckets = ["records", "state"].iter().flat_map(|area| children(&root.join(area)));
    let paths = buckets.chain([root.join("tmp")]).flat_map(|bucket| children(&bucket));
    let mut entries: Vec<Entry> = paths.map(|path| measure(path.clone(), &path)).collect();

    // A blob's own times are part of its seal, so the seal is what records its use.
    let seals = root.join("records").join(SEALS);
    for blob in children(&root.join("blobs")) {
        let seal = seals.join(blob.file_name().unwrap_or_default());
        entries.push(measure(blob, &seal));
    }
    entries
}

fn measure(path: PathBuf, use_marker: &Path) -> Entry {
    let files = WalkDir::new(&path).follow_root_links(false).into_iter().flatten();
    let sizes = files.filter_map(|file| file.metadata().ok()).filter(|file| file.is_file());
    let used = use_marker.metadata().and_then(|marker| marker.modified());
    Entry {
        bytes: sizes.map(|file| file.len()).sum(),
        used: used.unwrap_or(SystemTime::UNIX_EPOCH),
        path,
    }
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
