//! What a tree of folders held, so that any later change to it is seen.
//!
//! Each folder is sealed with its files' stamps and a digest of their contents. While the stamps
//! stand, and the machine has not started anew, nothing is listed or read.

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::fs::{DirEntry, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{AtFlags, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};

use super::blobs::BOOT;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::staging;

/// Joins names, since none can hold it.
const SEPARATOR: u8 = b'/';

#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    pub root: &'a Path,
    /// Whatever has this name is left out, in every folder.
    pub ignored: &'a str,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Seal(Vec<Folder>);

#[derive(Clone, Serialize, Deserialize)]
struct Folder {
    /// Below the root.
    path: CString,
    /// All that it holds but folders.
    files: CString,
    stamps: Option<Stamps>,
    contents: Digest,
}

/// Of one folder and its files.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamps {
    /// Moves with any write that does not hide itself.
    modified: u64,
    /// Moves with every write, but also with a new hard link.
    changed: u64,
}

pub enum Verdict {
    Untouched,
    /// The contents are the same, and the seal now has the new stamps.
    Touched,
    Changed(PathBuf),
}

impl Seal {
    pub fn read(file: &Path) -> Option<Self> {
        rmp_serde::from_slice(&std::fs::read(file).ok()?).ok().filter(|it: &Self| !it.0.is_empty())
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        staging::write(file, rmp_serde::to_vec(self).expect("a seal is plain data"))
    }

    /// A seal of what is there now. Folders that were not modified since `earlier` are not read.
    pub fn of(tree: Sealed, earlier: &Self) -> Self {
        let earlier = earlier.0.iter().map(|folder| (folder.path(), folder)).collect();
        Self(tree.seal(Path::new("."), &earlier))
    }

    pub fn check(&mut self, tree: Sealed) -> Verdict {
        let Ok(root) = File::open(tree.root) else { return Verdict::Changed(tree.root.into()) };
        let check = |folder: &mut Folder| {
            let stamps = Stamps::of(&root, &folder.path, &folder.files);
            if stamps.is_some() && stamps == folder.stamps {
                return None;
            }
            folder.stamps = stamps;
            let is_same = tree.contents(folder.path()) == folder.contents;
            Some(if is_same { Ok(()) } else { Err(tree.root.join(folder.path())) })
        };

        match self.0.par_iter_mut().filter_map(check).collect::<Result<Vec<()>, PathBuf>>() {
            Ok(touched) if touched.is_empty() => Verdict::Untouched,
            Ok(_) => Verdict::Touched,
            Err(folder) => Verdict::Changed(folder.components().collect()),
        }
    }
}

impl Folder {
    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.path.as_bytes()))
    }
}

impl Sealed<'_> {
    /// The folder at `path`, and all below it.
    fn seal(self, path: &Path, earlier: &HashMap<&Path, &Folder>) -> Vec<Folder> {
        let (folders, files): (Vec<_>, Vec<_>) = self.list(path).into_iter().partition(is_folder);
        let names: Vec<_> = files.iter().map(|it| it.file_name().into_encoded_bytes()).collect();
        let (name, files) =
            (c_string(path.as_os_str().as_bytes()), c_string(&names.join(&SEPARATOR)));
        let stamps = File::open(self.root).ok().and_then(|root| Stamps::of(&root, &name, &files));

        let modified = |stamps: Option<Stamps>| stamps.map(|it| it.modified);
        let own = || match earlier.get(path).filter(|it| modified(it.stamps) == modified(stamps)) {
            Some(&folder) => folder.clone(),
            None => Folder { path: name, files, stamps, contents: self.contents(path) },
        };
        let inner = |folder: &DirEntry| self.seal(&path.join(folder.file_name()), earlier);
        let (own, mut all) =
            rayon::join(own, || folders.par_iter().flat_map_iter(inner).collect::<Vec<_>>());
        all.push(own);
        all
    }

    /// Of one folder, without what lies in those below it. What cannot be read counts as that.
    fn contents(self, path: &Path) -> Digest {
        let describe = |entry: &DirEntry| {
            let metadata = entry.metadata().ok()?;
            let bytes = metadata.is_file().then(|| Digest::of_reader(File::open(entry.path())?));
            let target = metadata.is_symlink().then(|| entry.path().read_link().ok());
            let facts =
                (metadata.mode(), metadata.uid(), metadata.gid(), bytes.map(Result::ok), target);
            Some((entry.file_name(), facts))
        };
        let mode = self.root.join(path).symlink_metadata().ok().map(|it| it.mode());
        Digest::of_hash(&(mode, self.list(path).par_iter().map(describe).collect::<Vec<_>>()))
    }

    fn list(self, path: &Path) -> Vec<DirEntry> {
        let entries = self.root.join(path).read_dir().into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.filter(|it| it.file_name() != self.ignored).collect();
        entries.sort_by_cached_key(DirEntry::file_name);
        entries
    }
}

impl Stamps {
    /// A folder's own stamp moves when a name comes or goes, so it need not be listed.
    fn of(root: &File, path: &CString, files: &CString) -> Option<Self> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder = rustix::fs::openat(root, path, flags, Mode::empty()).ok()?;
        let (mut modified, mut changed) = (DefaultHasher::new(), DefaultHasher::new());
        BOOT.hash(&mut changed);

        let mut add = |it: Stat| {
            (it.st_ino, it.st_mode, it.st_size, it.st_mtime, it.st_mtime_nsec).hash(&mut modified);
            (it.st_dev, it.st_ctime, it.st_ctime_nsec).hash(&mut changed);
        };
        add(rustix::fs::fstat(&folder).ok()?);
        for name in files.as_bytes().split(|&it| it == SEPARATOR).filter(|it| !it.is_empty()) {
            add(rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?);
        }
        Some(Self { modified: modified.finish(), changed: changed.finish() })
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|it| it.is_dir())
}

fn c_string(name: &[u8]) -> CString {
    CString::new(name).expect("a file's name holds no NUL")
}
