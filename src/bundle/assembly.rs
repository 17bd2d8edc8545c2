//! The prefix in the making: one tree, and the part of it that each origin brought.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::aliases::Aliases;
use super::layout::{Layout, PrefixPath};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::{Change, Note, Reason};
use crate::support::tree::{Entry, Origin, Tree};

/// What one tool or source added. Layers follow parts.
#[derive(Default)]
pub struct Part {
    pub name: String,
    /// Changes on its own schedule, and so is worth a layer however small it is.
    pub apart: bool,
    pub tree: Tree,
    pub notes: BTreeMap<ImagePath, Note>,
}

/// A symlink from one place in the prefix to another.
#[derive(Clone, Debug)]
pub struct Link {
    pub path: PrefixPath,
    pub target: PrefixPath,
    pub reason: Reason,
}

pub struct Assembly {
    pub prefix: ImagePath,
    pub whole: Tree,
    pub aliases: Aliases,
    /// What `[[patch]]` did to files, should they be placed.
    pub edited: BTreeMap<ImagePath, Vec<Change>>,
    /// The shell's commands that bundled files name by their path.
    pub named_applets: HashSet<Vec<u8>>,
    /// Places from which a link is to lead back to a file of the machine's.
    pub links_to_base: BTreeMap<PrefixPath, (ImagePath, Reason)>,
    /// How often each file came again after it was placed.
    pub repeated: HashMap<ImagePath, usize>,
    /// What the recipe puts beside the prefix.
    outside: Tree,
    done: Vec<Part>,
    current: Part,
}

impl Assembly {
    pub fn new(layout: &Layout) -> Self {
        Self {
            prefix: layout.prefix.clone(),
            whole: Tree::default(),
            aliases: Aliases::new(&layout.top()),
            edited: BTreeMap::new(),
            named_applets: HashSet::new(),
            links_to_base: BTreeMap::new(),
            repeated: HashMap::new(),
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

    pub fn has(&self, path: &PrefixPath) -> bool {
        self.whole.contains(path.in_image())
    }

    pub fn add(&mut self, path: PrefixPath, entry: Entry, note: Note) -> Result<()> {
        self.place(path.into(), entry, note)
    }

    /// For a path of the image, as a recipe gives one, which may lie outside the prefix. An entry that
    /// is there already stays with the part that brought it first.
    pub fn place(&mut self, path: ImagePath, entry: Entry, mut note: Note) -> Result<()> {
        if entry.content().is_some() && (self.whole.contains(&path) || self.outside.contains(&path))
        {
            *self.repeated.entry(path.clone()).or_default() += 1;
        }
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
    pub fn link(&mut self, Link { path, target, reason }: Link) -> Result<()> {
        let entry = Entry::symlink(path.link_to(&target), &Origin::named(reason.to_string()));
        self.add(path, entry, reason.into())
    }

    /// [`link`](Self::link), unless the name is taken.
    pub fn offer_link(&mut self, link: Link) -> Result<()> {
        if self.has(&link.path) { Ok(()) } else { self.link(link) }
    }

    /// Makes those of `links_to_base` whose places are still free.
    pub fn link_to_base(&mut self) -> Result<()> {
        for (place, (path, reason)) in std::mem::take(&mut self.links_to_base) {
            let mut above = place.in_image().ancestors().filter_map(|it| self.whole.get(&it));
            if above.all(Entry::is_directory) && !self.has(&place) {
                let entry = Entry::symlink(path.as_bytes(), &Origin::named(reason.to_string()));
                self.add(place, entry, reason.into())?;
            }
        }
        Ok(())
    }

    /// The parts of the prefix, and what goes outside it.
    pub fn finish(mut self) -> (Vec<Part>, Tree) {
        self.done.push(self.current);
        self.done.retain(|part| !part.tree.is_empty());
        (self.done, self.outside)
    }
}
