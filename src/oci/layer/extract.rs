//! The one routine that writes an image's files to the host.
//!
//! It writes a merged tree, never a tar. There, no name holds `..` and every parent is a directory.
//! The destination starts empty, nothing is overwritten, and symlinks are made after all else, so
//! no write can pass through one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use fs_err::os::unix::fs::{OpenOptionsExt, symlink};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use serde::Serialize;

use super::{Kind, MergedEntry, Position};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::staging::{self, StagedDir};
use crate::support::tree::Attributes;

const SET_IDS: u32 = 0o6000;

/// Whole, aligned writes let the kernel cache a file in large pages, from which a program starts sooner.
const BLOCK: u64 = 256 << 10;

/// Files on their way into a directory, where nothing appears until [`finish`](Self::finish).
pub struct Extraction<'a> {
    staged: StagedDir,
    destination: &'a Path,
    entries: Vec<(&'a ImagePath, &'a MergedEntry)>,
    /// For each file's contents, the entries that are hard links to it.
    names: HashMap<Position, Vec<usize>>,
    as_root: bool,
    attributes_refused: AtomicU64,
}

#[derive(Debug, Serialize)]
pub struct Extracted {
    pub entries: u64,
    pub bytes: u64,
    /// A device node from an image would open the host's device, so none is made.
    pub devices_left_out: u64,
    /// Owners and extended attributes that this user or file system could not set.
    pub attributes_left_out: u64,
}

impl<'a> Extraction<'a> {
    /// `entries` are in a merged tree's order, and include all their parents.
    pub fn begin(
        entries: impl IntoIterator<Item = (&'a ImagePath, &'a MergedEntry)>,
        destination: &'a Path,
    ) -> Result<Self> {
        let mut extraction = Self {
            staged: stage(destination)?,
            destination,
            entries: entries.into_iter().collect(),
            names: HashMap::new(),
            as_root: rustix::process::geteuid().is_root(),
            attributes_refused: AtomicU64::new(0),
        };
        for (index, (path, entry)) in extraction.entries.iter().enumerate() {
            match (&entry.kind, entry.source) {
                (Kind::Directory, _) => fs_err::create_dir(extraction.place(path))?,
                (Kind::File, Some(source)) => {
                    extraction.names.entry(source).or_default().push(index);
                }
                _ => {}
            }
        }
        Ok(extraction)
    }

    /// The tar entries whose contents must be handed to [`write`](Self::write).
    pub fn wanted(&self) -> impl Iterator<Item = Position> {
        self.names.keys().copied()
    }

    pub fn write(&self, source: Position, contents: &mut dyn Read) -> Result<()> {
        let mut names = self.names[&source].iter().map(|&index| self.entries[index]);
        let Some((path, entry)) = names.next() else { return Ok(()) };

        let first = self.place(path);
        let mut options = fs_err::OpenOptions::new();
        let mut file = options.write(true).create_new(true).mode(0o600).open(&first)?;
        let mut block = Vec::with_capacity(entry.size.min(BLOCK) as usize);
        while contents.take(BLOCK).read_to_end(&mut block)? > 0 {
            file.write_all(&block)?;
            block.clear();
        }

        for (other, _) in names {
            fs_err::hard_link(&first, self.place(other))?;
        }
        self.set_attributes(&first, entry)
    }

    pub fn finish(self) -> Result<Extracted> {
        self.make_each(|kind| *kind == Kind::Fifo)?;
        self.make_each(|kind| matches!(kind, Kind::Symlink(_)))?;
        self.make_each(|kind| *kind == Kind::Directory)?;

        let devices = self.entries.iter().filter(|(_, entry)| entry.kind.is_device()).count();
        let extracted = Extracted {
            entries: (self.entries.len() - devices) as u64,
            bytes: self.names.values().map(|names| self.entries[names[0]].1.size).sum(),
            devices_left_out: devices as u64,
            attributes_left_out: self.attributes_refused.load(Ordering::Relaxed),
        };
        publish(self.staged, self.destination)?;
        Ok(extracted)
    }

    /// Deepest first, so that a directory is closed only after all that it holds.
    fn make_each(&self, is_due: impl Fn(&Kind) -> bool) -> Result<()> {
        for (path, entry) in self.entries.iter().rev().filter(|(_, entry)| is_due(&entry.kind)) {
            let place = self.place(path);
            match &entry.kind {
                Kind::Symlink(target) => symlink(OsStr::from_bytes(target), &place)?,
                Kind::Fifo => make_fifo(&place).context(|| path)?,
                _ => {}
            }
            self.set_attributes(&place, entry)?;
        }
        Ok(())
    }

    fn place(&self, path: &ImagePath) -> PathBuf {
        self.staged.join(OsStr::from_bytes(path.relative()))
    }

    /// The owner goes first, because changing it clears set-ID bits and capabilities.
    fn set_attributes(&self, place: &Path, entry: &MergedEntry) -> Result<()> {
        let Attributes { mode, uid, gid, mtime, xattrs } = &entry.attributes;
        let owned = self.as_root && self.attempt(lchown(place, Some(*uid), Some(*gid)));

        if matches!(entry.kind, Kind::File | Kind::Directory) {
            for (name, value) in xattrs.iter().filter(|(name, _)| is_harmless(name)) {
                self.attempt(xattr::set(place, name, value));
            }
        }
        let mode = match entry.kind {
            Kind::Symlink(_) => None,
            // Whoever extracts a tree must be able to delete it.
            Kind::Directory if !self.as_root => Some(mode | 0o700),
            Kind::Directory => Some(*mode),
            _ if owned => Some(*mode),
            _ => Some(mode & !SET_IDS),
        };
        if let Some(mode) = mode {
            fs_err::set_permissions(place, Permissions::from_mode(mode))?;
        }
        set_time(place, mtime.unwrap_or(0)).context(|| place.display())
    }

    fn attempt(&self, outcome: io::Result<()>) -> bool {
        self.attributes_refused.fetch_add(outcome.is_err().into(), Ordering::Relaxed);
        outcome.is_ok()
    }
}

/// The other attributes give orders to the host's overlay mounts and security modules.
fn is_harmless(xattr: &str) -> bool {
    xattr == "security.capability"
        || (xattr.starts_with("user.") && !xattr.starts_with("user.overlay."))
}

fn set_time(place: &Path, seconds: u64) -> io::Result<()> {
    let time = Timespec { tv_sec: seconds.try_into().unwrap_or(0), tv_nsec: 0 };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, place, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

#[cfg(target_os = "linux")]
fn make_fifo(place: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(CWD, place, rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR)?)
}

#[cfg(not(target_os = "linux"))]
fn make_fifo(place: &Path) -> io::Result<()> {
    fs::File::create_new(place).map(drop)
}

/// A directory that exists may be a mount point or someone's working directory, so it is filled
/// from within rather than replaced.
fn stage(destination: &Path) -> Result<StagedDir> {
    if destination.symlink_metadata().is_err() {
        return StagedDir::beside(destination);
    }

    let is_foreign = |entry: fs::DirEntry| !staging::is_staging_name(&entry.file_name());
    if !destination.is_dir() || fs::read_dir(destination)?.flatten().any(is_foreign) {
        return Err(error!(Conflict, "{} exists and is not empty", destination.display())
            .help("extract into a new or empty directory"));
    }
    staging::sweep(destination);
    StagedDir::within(destination, 0o700)
}

fn publish(staged: StagedDir, destination: &Path) -> Result<()> {
    if !destination.exists() {
        fs_err::set_permissions(staged.path(), Permissions::from_mode(0o755))?;
        return Ok(staged.publish(destination)?);
    }
    for entry in fs_err::read_dir(staged.path())?.collect::<io::Result<Vec<_>>>()? {
        fs_err::rename(entry.path(), destination.join(entry.file_name()))?;
    }
    Ok(())
}
