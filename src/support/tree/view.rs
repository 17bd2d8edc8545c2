//! A root file system that can be asked about single paths, without having been read whole.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Entry, Origin, Scan, Tree, read_host_entry};
use crate::support::path::ImagePath;

/// Paths are taken as they stand: only [`trace`](Self::trace) goes through symlinks.
pub trait View {
    fn entry(&self, path: &ImagePath) -> Option<Entry>;

    /// Everything below `directory`, at any depth.
    fn below(&self, directory: &ImagePath) -> Vec<(ImagePath, Entry)>;

    /// Some file or link of this name, where looking for one is cheap.
    fn named(&self, _name: &[u8]) -> Option<ImagePath> {
        None
    }

    /// What `path` leads to, and the links on the way.
    fn trace(&self, path: &ImagePath) -> Option<Traced> {
        let mut links = Vec::new();
        let real = path.resolve(|link| {
            let entry = self.entry(link)?;
            let target = entry.target()?.to_vec();
            links.push((link.clone(), entry));
            Some(target)
        })?;
        Some(Traced { entry: self.entry(&real)?, real, links })
    }
}

pub struct Traced {
    pub real: ImagePath,
    pub entry: Entry,
    pub links: Vec<(ImagePath, Entry)>,
}

impl View for Tree {
    fn entry(&self, path: &ImagePath) -> Option<Entry> {
        self.get(path).cloned()
    }

    fn below(&self, directory: &ImagePath) -> Vec<(ImagePath, Entry)> {
        self.under(directory).map(|(path, entry)| (path.clone(), entry.clone())).collect()
    }

    fn named(&self, name: &[u8]) -> Option<ImagePath> {
        let found = self.iter().find(|(path, entry)| path.name() == name && !entry.is_directory());
        found.map(|(path, _)| path.clone())
    }
}

/// Several views as one; the first that has a path wins.
pub struct Union<'a>(pub Vec<&'a dyn View>);

impl View for Union<'_> {
    fn entry(&self, path: &ImagePath) -> Option<Entry> {
        self.0.iter().find_map(|view| view.entry(path))
    }

    fn below(&self, directory: &ImagePath) -> Vec<(ImagePath, Entry)> {
        let mut all: Vec<_> = self.0.iter().flat_map(|view| view.below(directory)).collect();
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
        all
    }

    fn named(&self, name: &[u8]) -> Option<ImagePath> {
        self.0.iter().find_map(|view| view.named(name))
    }
}

/// A directory of the host, as a root. What cannot be read is not there.
pub struct HostRoot {
    pub directory: PathBuf,
    pub origin: Arc<Origin>,
}

impl HostRoot {
    fn on_host(&self, path: &ImagePath) -> PathBuf {
        self.directory.join(OsStr::from_bytes(path.relative()))
    }
}

impl View for HostRoot {
    fn entry(&self, path: &ImagePath) -> Option<Entry> {
        read_host_entry(&self.on_host(path), false, &self.origin).ok()?
    }

    fn below(&self, directory: &ImagePath) -> Vec<(ImagePath, Entry)> {
        let top = self.on_host(directory);
        let is_closed = |path: &Path| {
            top.join(path)
                .read_dir()
                .is_err_and(|fault| fault.kind() == ErrorKind::PermissionDenied)
        };
        let scan = Scan { origin: &self.origin, verbatim: false, skip: &is_closed };
        scan.read(&top, directory).unwrap_or_default().below(directory)
    }
}
