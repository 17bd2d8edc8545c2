//! A sorted map from path to entry: what every source produces, and what layers are made of.
//!
//! Contents stay where they are, on the host or in the cache, until a layer is written.

mod content;
mod glob;
mod origin;
mod scan;
mod view;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use content::{Bytes, Content, Patch};
pub use glob::{Globs, find, find_any};
pub use origin::{Ecosystem, Origin, Package, distribution_name, recorded_path};
pub use scan::{Scan, read_host_entry};
pub use view::{HostRoot, Union, View};

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;

/// A name that starts with this deletes a file of a lower layer.
pub const WHITEOUT: &[u8] = b".wh.";

/// Everything about a file but its name and contents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// `None` takes the build's fixed time.
    pub mtime: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Vec<(String, Vec<u8>)>,
}

impl Attributes {
    /// Owned by root.
    pub fn with_mode(mode: u32) -> Self {
        Self { mode, ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub enum Node {
    Directory,
    File(Content),
    Symlink(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub node: Node,
    pub attributes: Attributes,
    pub origin: Arc<Origin>,
}

impl Entry {
    pub fn directory(origin: &Arc<Origin>) -> Self {
        Self::new(Node::Directory, 0o755, origin)
    }

    pub fn file(content: impl Into<Content>, mode: u32, origin: &Arc<Origin>) -> Self {
        Self::new(Node::File(content.into()), mode, origin)
    }

    pub fn symlink(target: impl Into<Vec<u8>>, origin: &Arc<Origin>) -> Self {
        Self::new(Node::Symlink(target.into()), 0o777, origin)
    }

    fn new(node: Node, mode: u32, origin: &Arc<Origin>) -> Self {
        Self { node, attributes: Attributes::with_mode(mode), origin: origin.clone() }
    }

    pub fn content(&self) -> Option<&Content> {
        match &self.node {
            Node::File(content) => Some(content),
            _ => None,
        }
    }

    pub fn target(&self) -> Option<&[u8]> {
        match &self.node {
            Node::Symlink(target) => Some(target),
            _ => None,
        }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.node, Node::Directory)
    }

    pub fn is_executable(&self) -> bool {
        self.content().is_some() && self.attributes.mode & 0o111 != 0
    }

    pub fn size(&self) -> u64 {
        self.content().map_or(0, Content::size)
    }

    /// Whether one entry can stand for both.
    pub fn agrees_with(&self, other: &Entry) -> Result<bool> {
        Ok(match (&self.node, &other.node) {
            (Node::Directory, Node::Directory) => true,
            (Node::Symlink(ours), Node::Symlink(theirs)) => ours == theirs,
            (Node::File(ours), Node::File(theirs)) => ours.equals(theirs)?,
            _ => false,
        })
    }
}

/// Every entry's parent is a directory in the tree.
#[derive(Clone, Debug, Default)]
pub struct Tree(BTreeMap<ImagePath, Entry>);

impl Tree {
    /// Adds an entry and its missing parents. Two sources may give one path only if they agree.
    pub fn insert(&mut self, path: ImagePath, entry: Entry) -> Result<()> {
        if path.components().any(|name| name.starts_with(WHITEOUT)) {
            return Err(error!(Conflict, "{path} from {} cannot go in a layer", entry.origin)
                .help("a name that starts with .wh. would delete a file of the base; rename it"));
        }
        if path.is_root() {
            return Ok(());
        }

        match self.0.get(&path) {
            Some(present) if present.agrees_with(&entry)? => Ok(()),
            Some(present) => Err(conflict(&path, present, &entry)),
            None => {
                self.insert_parents(&path, &entry)?;
                self.0.insert(path, entry);
                Ok(())
            }
        }
    }

    fn insert_parents(&mut self, path: &ImagePath, child: &Entry) -> Result<()> {
        for parent in path.ancestors() {
            match self.0.get(&parent) {
                Some(present) if present.is_directory() => break,
                Some(present) => return Err(conflict(&parent, present, child)),
                None => self.0.insert(parent, Entry::directory(&child.origin)),
            };
        }
        Ok(())
    }

    /// Adds an entry in place of whatever was there. A directory keeps a directory's contents.
    pub fn replace(&mut self, path: ImagePath, entry: Entry) -> Result<()> {
        match self.0.get_mut(&path) {
            Some(present) if present.is_directory() == entry.is_directory() => {
                *present = entry;
                return Ok(());
            }
            Some(_) => self.remove(&path),
            None => {}
        }
        self.insert(path, entry)
    }

    pub fn merge(&mut self, other: Tree) -> Result<()> {
        other.into_iter().try_for_each(|(path, entry)| self.insert(path, entry))
    }

    /// Removes a path and all that is under it.
    pub fn remove(&mut self, path: &ImagePath) {
        let doomed: Vec<ImagePath> = self.under(path).map(|(inner, _)| inner.clone()).collect();
        for inner in doomed.iter().chain([path]) {
            self.0.remove(inner);
        }
    }

    /// With every file read into memory, so that the originals can go.
    pub fn loaded(mut self) -> Result<Self> {
        for entry in self.0.values_mut() {
            if let Node::File(content) = &mut entry.node {
                *content = content.bytes()?.to_vec().into();
            }
        }
        Ok(self)
    }

    pub fn get(&self, path: &ImagePath) -> Option<&Entry> {
        self.0.get(path)
    }

    pub fn contains(&self, path: &ImagePath) -> bool {
        self.0.contains_key(path)
    }

    /// The real path and entry that `path` leads to through every symlink.
    pub fn follow(&self, path: &ImagePath) -> Option<(ImagePath, &Entry)> {
        let real = path.resolve(|link| self.read_link(link))?;
        self.get(&real).map(|entry| (real, entry))
    }

    pub fn read_link(&self, path: &ImagePath) -> Option<Vec<u8>> {
        self.get(path)?.target().map(Vec::from)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ImagePath, &Entry)> {
        self.0.iter()
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.0.values_mut()
    }

    /// Everything below `directory`, at any depth.
    pub fn under<'a>(
        &'a self,
        directory: &ImagePath,
    ) -> impl Iterator<Item = (&'a ImagePath, &'a Entry)> + use<'a> {
        let range = self.0.range::<ImagePath, _>(directory.onwards());
        let directory = directory.clone();
        range.take_while(move |(path, _)| path.starts_with(&directory))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes in all files.
    pub fn size(&self) -> u64 {
        self.0.values().map(Entry::size).sum()
    }
}

/// Covers all that decides a layer's bytes, without reading any file.
impl Hash for Tree {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for (path, entry) in self.iter() {
            (path, &entry.attributes, entry.content(), entry.target()).hash(hasher);
        }
    }
}

impl IntoIterator for Tree {
    type Item = (ImagePath, Entry);
    type IntoIter = std::collections::btree_map::IntoIter<ImagePath, Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

fn conflict(path: &ImagePath, first: &Entry, second: &Entry) -> crate::support::error::Error {
    let sources = [first.origin.to_string(), second.origin.to_string()];
    error!(Conflict, "{path} comes from both {} and {}, and they differ", sources[0], sources[1])
        .detail("path", path)
        .detail("sources", sources)
        .help("give one of them another place, or leave one out with `exclude`")
}
