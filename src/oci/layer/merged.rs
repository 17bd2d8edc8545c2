//! The file system that a stack of layers adds up to, as a runtime would mount it.

use std::collections::BTreeMap;

use super::{Kind, Listed, Listing, Whiteout};
use crate::support::path::ImagePath;
use crate::support::tree::{Attributes, WHITEOUT};

/// Where in the stack an entry stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub layer: usize,
    pub index: usize,
}

#[derive(Clone, Debug)]
pub struct MergedEntry {
    /// Never a hard link: one takes the kind, size and attributes of the file it names.
    pub kind: Kind,
    pub size: u64,
    pub attributes: Attributes,
    /// The layer that put this path here.
    pub layer: usize,
    /// The tar entry that holds the contents. `None` for a directory that is only implied.
    pub source: Option<Position>,
}

impl MergedEntry {
    /// A directory that no entry names.
    pub fn implied(layer: usize) -> Self {
        let attributes = Attributes::with_mode(0o755);
        Self { kind: Kind::Directory, size: 0, attributes, layer, source: None }
    }
}

/// Every entry's parent is a directory in the tree.
#[derive(Clone, Debug, Default)]
pub struct Merged {
    entries: BTreeMap<ImagePath, MergedEntry>,
    layers: usize,
}

impl Merged {
    /// Puts one more layer on top.
    pub fn apply(&mut self, listing: &Listing) {
        // An entry cannot remove its own parent, so the next one there need not search for it.
        let mut known_directory = None;
        for (index, listed) in listing.entries.iter().enumerate() {
            let parent = Some(listed.path.parent());
            if known_directory != parent {
                known_directory = parent.filter(|parent| self.is_directory(parent));
            }
            let has_parent = known_directory.is_some();
            let path =
                if has_parent { Some(listed.path.clone()) } else { self.locate(&listed.path) };
            let Some(path) = path.filter(|path| !path.is_root()) else { continue };

            match Whiteout::named(&path) {
                Some(whiteout) => {
                    self.white_out(&whiteout);
                    known_directory = None;
                }
                None if path.components().any(|name| name.starts_with(WHITEOUT)) => {}
                None => self.add(path, listed, Position { layer: self.layers, index }, has_parent),
            }
        }
        self.layers += 1;
    }

    pub fn get(&self, path: &ImagePath) -> Option<&MergedEntry> {
        self.entries.get(path)
    }

    /// The real path and entry that `path` leads to through every symlink.
    pub fn follow(&self, path: &ImagePath) -> Option<(ImagePath, &MergedEntry)> {
        let real = path.resolve(|link| self.read_link(link))?;
        self.get(&real).map(|entry| (real, entry))
    }

    /// Like [`follow`](Self::follow), but the last component is never followed.
    pub fn locate_entry(&self, path: &ImagePath) -> Option<(ImagePath, &MergedEntry)> {
        let real = self.locate(path)?;
        self.get(&real).map(|entry| (real, entry))
    }

    pub fn read_link(&self, path: &ImagePath) -> Option<Vec<u8>> {
        match &self.get(path)?.kind {
            Kind::Symlink(target) => Some(target.clone()),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ImagePath, &MergedEntry)> {
        self.entries.iter()
    }

    /// Everything below `directory`, at any depth.
    pub fn under<'a>(
        &'a self,
        directory: &'a ImagePath,
    ) -> impl Iterator<Item = (&'a ImagePath, &'a MergedEntry)> {
        let onwards = self.entries.range::<ImagePath, _>(directory.onwards());
        onwards.take_while(move |(path, _)| path.starts_with(directory))
    }

    /// A whiteout acts on lower layers only, wherever it stands in its own.
    fn white_out(&mut self, whiteout: &Whiteout) {
        let (top, itself) = match whiteout {
            Whiteout::Path(path) => (path, self.entries.get_key_value(path)),
            Whiteout::ContentsOf(directory) => (directory, None),
        };
        let covered: Vec<_> = itself.into_iter().chain(self.under(top)).collect();

        let mut removed = Vec::new();
        let mut last_kept: Option<&ImagePath> = None;
        for (path, entry) in covered.into_iter().rev() {
            if entry.layer == self.layers || last_kept.is_some_and(|kept| kept.starts_with(path)) {
                last_kept = Some(path);
            } else {
                removed.push(path.clone());
            }
        }
        for path in &removed {
            self.entries.remove(path);
        }
    }

    fn add(&mut self, path: ImagePath, listed: &Listed, position: Position, has_parent: bool) {
        let layer = position.layer;
        let entry = match &listed.kind {
            Kind::HardLink(first) => match self.locate(first).and_then(|first| self.get(&first)) {
                Some(first) if first.kind != Kind::Directory => {
                    MergedEntry { layer, ..first.clone() }
                }
                _ => return,
            },
            kind => MergedEntry {
                kind: kind.clone(),
                size: listed.size,
                attributes: listed.attributes.clone(),
                layer,
                source: Some(position),
            },
        };

        if !has_parent {
            self.imply_parents(&path, layer);
        }
        let is_directory = entry.kind == Kind::Directory;
        if self.entries.insert(path.clone(), entry).is_some() && !is_directory {
            self.empty(&path);
        }
    }

    /// Where an entry of this name lands: its parent may lead through symlinks.
    fn locate(&self, path: &ImagePath) -> Option<ImagePath> {
        match self.is_directory(&path.parent()) {
            true => Some(path.clone()),
            false => path.resolve_parent(|link| self.read_link(link)),
        }
    }

    fn is_directory(&self, path: &ImagePath) -> bool {
        self.get(path).is_some_and(|entry| entry.kind == Kind::Directory)
    }

    fn imply_parents(&mut self, path: &ImagePath, layer: usize) {
        for parent in path.ancestors() {
            if self.is_directory(&parent) {
                break;
            }
            self.entries.insert(parent, MergedEntry::implied(layer));
        }
    }

    fn empty(&mut self, directory: &ImagePath) {
        let removed: Vec<ImagePath> = self.under(directory).map(|(path, _)| path.clone()).collect();
        for path in &removed {
            self.entries.remove(path);
        }
    }
}
