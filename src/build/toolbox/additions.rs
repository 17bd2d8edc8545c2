//! A layer of entries outside the prefix, placed so that the base's directories stay as they are.

use crate::oci::layer::{Kind, Merged};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Tree};

pub struct Additions<'a> {
    pub base: &'a Merged,
    pub tree: Tree,
}

impl<'a> Additions<'a> {
    pub fn new(base: &'a Merged) -> Self {
        Self { base, tree: Tree::default() }
    }

    /// Where `path` leads through the base's symlinks, its last component included.
    pub fn resolve(&self, path: &ImagePath) -> Result<ImagePath> {
        path.resolve(|link| self.base.read_link(link))
            .ok_or_else(|| error!(Conflict, "{path} is a loop of symlinks in the base"))
    }

    /// Where an entry of this name lands: only its parent is followed.
    pub fn locate(&self, path: &ImagePath) -> Result<ImagePath> {
        Ok(self.resolve(&path.parent())?.join(path.name()))
    }

    /// Whether the base or this layer has anything of this name, even a broken link.
    pub fn has(&self, path: &ImagePath) -> Result<bool> {
        let real = self.locate(path)?;
        Ok(real.is_root() || self.base.get(&real).is_some() || self.tree.contains(&real))
    }

    /// Adds an entry at a path that is already resolved. Extractors reset a directory that a layer
    /// only implies, so the base's directories above it are repeated exactly.
    pub fn put(&mut self, real: ImagePath, entry: Entry) -> Result<()> {
        let parents: Vec<ImagePath> = real.ancestors().collect();
        for parent in parents.into_iter().rev() {
            let Some(theirs) = self.base.get(&parent) else { break };
            if theirs.kind != Kind::Directory {
                return Err(error!(
                    Conflict,
                    "{real} cannot be made: the base's {parent} is no directory"
                )
                .help("choose another path"));
            }
            let attributes = theirs.attributes.clone();
            self.tree.insert(parent, Entry { attributes, ..Entry::directory(&entry.origin) })?;
        }
        self.tree.replace(real, entry)
    }
}
