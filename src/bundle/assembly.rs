//! The prefix in the making: one tree, and the part of it that each origin brought.

use std::collections::{BTreeMap, HashSet};

use super::aliases::Aliases;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::{Change, Note, Reason};
use crate::support::tree::{Entry, Origin, Tree};

/// What one tool or source added. Layers are cut along parts.
#[derive(Default)]
pub struct Part {
    pub name: String,
    /// Changes on its own schedule, and so is worth a layer however small it is.
    pub apart: bool,
    pub tree: Tree,
    pub notes: BTreeMap<ImagePath, Note>,
}

pub struct Assembly {
    pub prefix: ImagePath,
    pub whole: Tree,
    pub aliases: Aliases,
    pub warnings: Vec<String>,
    /// What `[[patch]]` did to files, should they be placed.
    pub edited: BTreeMap<ImagePath, Vec<Change>>,
    /// The shell's commands that bundled files name by their path.
    pub named_applets: HashSet<Vec<u8>>,
    /// What the recipe puts beside the prefix.
    outside: Tree,
    done: Vec<Part>,
    current: Part,
}

impl Assembly {
    pub fn new(prefix: &ImagePath) -> Self {
        Self {
            prefix: prefix.clone(),
            whole: Tree::default(),
            aliases: Aliases::new(prefix),
            warnings: Vec::new(),
            edited: BTreeMap::new(),
            named_applets: HashSet::new(),
            outside: Tree::default(),
            done: Vec::new(),
            current: Part::default(),
        }
    }

    /// What is placed from now on belongs to a new part.
    pub fn begin(&mut self, name: &str, apart: bool) {
        let next = Part { name: name.to_owned(), apart, ..Part::default() };
        self.done.push(std::mem::replace(&mut self.current, next));
    }

    /// An entry that is there already stays with the part that brought it first.
    pub fn place(&mut self, path: ImagePath, entry: Entry, mut note: Note) -> Result<()> {
        if !path.starts_with(&self.prefix) || path == self.prefix {
            let leads_to_prefix = self.prefix.starts_with(&path);
            return match leads_to_prefix {
                true if entry.is_directory() => Ok(()),
                true => {
                    Err(error!(Conflict, "{path} from {} would replace the prefix", entry.origin))
                }
                false => self.outside.insert(path, entry),
            };
        }

        let is_new = !self.whole.contains(&path);
        self.whole.insert(path.clone(), entry.clone())?;
        if is_new {
            note.changes.extend(self.edited.remove(&path).into_iter().flatten());
            self.current.notes.insert(path.clone(), note);
            self.current.tree.insert(path, entry)?;
        }
        Ok(())
    }

    /// A relative link, so that the prefix can be read wherever it is unpacked.
    pub fn link(&mut self, path: ImagePath, destination: &ImagePath, reason: Reason) -> Result<()> {
        let entry = Entry::symlink(path.link_to(destination), &Origin::named(reason.to_string()));
        self.place(path, entry, reason.into())
    }

    /// [`link`](Self::link), unless the name is taken.
    pub fn offer_link(
        &mut self,
        path: ImagePath,
        destination: &ImagePath,
        reason: Reason,
    ) -> Result<()> {
        if self.whole.contains(&path) { Ok(()) } else { self.link(path, destination, reason) }
    }

    /// The parts of the prefix, and what goes outside it.
    pub fn finish(mut self) -> (Vec<Part>, Tree) {
        self.done.push(self.current);
        self.done.retain(|part| !part.tree.is_empty());
        (self.done, self.outside)
    }
}
