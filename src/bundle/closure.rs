//! Following what is asked for to all that it reaches, and placing each file with its reason.

use std::collections::{HashSet, VecDeque};

use super::assembly::Assembly;
use super::doubts::{Doubt, Doubts};
use super::layout::Layout;
use super::linker::Linker;
use super::packages::Chosen;
use super::rules::Rules;
use crate::source::apt::Installed;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::{Change, Note, Reason};
use crate::support::tree::{Ecosystem, Entry, Node, Origin, Tree, View};

/// Names that say a file holds no machine code, which spares opening most of a Python tree.
const PLAIN_DATA: [&str; 10] =
    [".py", ".pyc", ".pyi", ".js", ".json", ".h", ".txt", ".html", ".pm", ".rb"];

/// glibc's, which holds the directory of its modules. Without it, every program that has a UTF-8
/// locale parses 58 kB of text when it starts.
const CHARACTER_SET_INDEX: &[u8] = b"gconv-modules.cache";

/// Paths here are those of `view`; the layout turns them into the prefix's.
pub struct Closure<'a> {
    pub view: &'a dyn View,
    pub(super) layout: Layout,
    pub(super) rules: &'a Rules,
    pub(super) installed: &'a Installed,
    pub(super) linker: Linker<'a>,
    /// The user's files, which can be depended on but go in as they are, by another way.
    verbatim: &'a Tree,
    pub(super) chosen: Chosen<'a>,
    pub(super) doubts: Doubts,
    seen: HashSet<ImagePath>,
    expanded: HashSet<ImagePath>,
    queue: VecDeque<Reached>,
}

pub(super) struct Reached {
    pub path: ImagePath,
    pub entry: Entry,
    pub note: Note,
}

impl<'a> Closure<'a> {
    pub fn new(
        view: &'a dyn View,
        layout: Layout,
        rules: &'a Rules,
        installed: &'a Installed,
        verbatim: &'a Tree,
    ) -> Self {
        Self {
            linker: Linker::new(view, &layout, layout.search_directories()),
            view,
            layout,
            rules,
            installed,
            verbatim,
            chosen: Chosen::default(),
            doubts: Doubts::new(),
            seen: HashSet::new(),
            expanded: HashSet::new(),
            queue: VecDeque::new(),
        }
    }

    /// Keeps what `path` leads to, the links on the way, and all that is in it.
    pub fn keep(&mut self, path: &ImagePath, reason: &Reason) {
        let Some(found) = self.view.trace(path) else { return };
        for (link, entry) in found.links {
            self.enqueue(link, entry, reason);
        }
        if !found.entry.is_directory() {
            return self.enqueue(found.real, found.entry, reason);
        }
        if self.layout.is_shared(&found.real) || !self.expanded.insert(found.real.clone()) {
            return;
        }

        // Whoever asks for an excluded directory by name wants what is in it.
        let contents = self.view.below(&found.real);
        let overruled = self.rules.exclude.covers(&found.real);
        self.enqueue(found.real, found.entry, reason);
        for (path, entry) in contents {
            if overruled {
                self.enqueue(path, entry, reason)
            } else {
                self.offer(path, entry, reason)
            }
        }
    }

    /// Keeps one entry of many that were asked for together, unless the recipe excludes it.
    pub fn offer(&mut self, path: ImagePath, entry: Entry, reason: &Reason) {
        let excluded = |path: &ImagePath| self.rules.exclude.covers(path);
        let destination = entry.target().map(|target| path.link_destination(target));
        if excluded(&path) || destination.as_ref().is_some_and(excluded) {
            return;
        }
        // What is installed in the prefix goes in whole, and each file with its own origin.
        let is_packaged = |path: &ImagePath| {
            !self.rules.unmoved.covers(path) && !path.starts_with(&self.layout.prefix)
        };
        if let Some(destination) = destination.filter(is_packaged) {
            self.enqueue(path.clone(), entry, reason);
            return self.keep_target(&path, &destination);
        }
        self.enqueue(path, entry, reason);
    }

    /// Places all that was asked for so far, and all that it reaches.
    pub fn drain(&mut self, assembly: &mut Assembly) -> Result<()> {
        while let Some(mut reached) = self.queue.pop_front() {
            let place = self.layout.place(&reached.path);
            match &reached.entry.node {
                Node::Directory => reached.entry = Entry::directory(&reached.entry.origin),
                Node::Symlink(target) => match self.moved_link(&reached.path, target) {
                    Some(target) => {
                        self.doubt_link(&reached, &target);
                        reached.entry.node = Node::Symlink(target);
                    }
                    None => continue,
                },
                Node::File(_) => self.examine(&mut reached, assembly)?,
            }
            assembly.place(place, reached.entry, reached.note)?;
        }
        Ok(())
    }

    pub(super) fn has_seen(&self, path: &ImagePath) -> bool {
        self.seen.contains(path)
    }

    /// A link of a package's own that leaves the prefix for a file that nothing ships.
    fn doubt_link(&mut self, link: &Reached, target: &[u8]) {
        let path = ImagePath::new(target);
        let is_own = self.owner(&link.entry).is_some_and(|deb| self.chosen.is_asked_for(deb));
        let is_generated = target.starts_with(b"/etc/") || target.starts_with(b"/var/");
        if is_own && is_generated && !self.rules.unmoved.covers(&path) {
            self.doubt(link, Doubt::Generated(path));
        }
    }

    fn enqueue(&mut self, path: ImagePath, entry: Entry, reason: &Reason) {
        if !self.verbatim.contains(&path) && self.seen.insert(path.clone()) {
            self.queue.push_back(Reached { path, entry, note: reason.clone().into() });
        }
    }

    /// A command that is a link into another package stands for that package.
    fn keep_target(&mut self, link: &ImagePath, destination: &ImagePath) {
        let reason = Reason::Linked { by: self.layout.place(link) };
        self.keep(destination, &reason);
        if self.layout.place(link).parent() == self.layout.bin() {
            self.keep_owner(destination, &reason);
        }
    }

    /// `None` for a link such as `/lib`, which leads to itself once `/usr` is gone.
    fn moved_link(&self, link: &ImagePath, target: &[u8]) -> Option<Vec<u8>> {
        let destination = link.link_destination(target);
        let is_ours = link.starts_with(&self.layout.prefix) && !target.starts_with(b"/");
        if is_ours {
            return Some(target.to_vec());
        }
        if self.rules.unmoved.covers(&destination) || self.view.trace(&destination).is_none() {
            return Some(destination.as_bytes().to_vec());
        }
        let (from, to) = (self.layout.place(link), self.layout.place(&destination));
        (from != to).then(|| from.link_to(&to))
    }

    fn examine(&mut self, file: &mut Reached, assembly: &mut Assembly) -> Result<()> {
        // Nothing in a toolbox gains privileges.
        file.entry.attributes.mode &= 0o777;
        file.entry.attributes.xattrs.clear();
        self.keep_companions(file);

        if file.path.name() == CHARACTER_SET_INDEX {
            return self.relocate_strings(file, assembly);
        }
        if file.path.name().ends_with(b".jar") {
            return self.examine_jar(file, assembly);
        }
        let is_data = PLAIN_DATA.iter().any(|ending| file.path.name().ends_with(ending.as_bytes()));
        if is_data && !file.entry.is_executable() {
            return self.examine_text(file, assembly);
        }
        match self.linker.elf(&file.path, &file.entry) {
            Ok(Some(elf)) => self.examine_elf(file, elf, assembly),
            Ok(None) => {
                self.examine_text(file, assembly)?;
                self.examine_script(file, assembly)
            }
            // Packages ship broken ELF files as samples and test data.
            Err(fault) if fault.kind() == crate::support::error::ErrorKind::Elf => {
                file.left_unresolved("not a whole ELF file");
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }
}

impl Reached {
    pub fn changed(&mut self, what: &str, from: impl ToString, to: impl ToString) {
        let change = Change { what: what.into(), from: from.to_string(), to: to.to_string() };
        if !self.note.changes.contains(&change) {
            self.note.changes.push(change);
        }
    }

    /// Records that this file is known not to load, so that `verify` does not report it.
    pub fn left_unresolved(&mut self, why: &str) {
        self.changed(Change::UNRESOLVED, why, "left as it is");
    }

    /// Conda's and Python's packages are made to be moved; the rest have paths compiled in.
    pub fn is_relocatable(&self) -> bool {
        let ecosystem = Origin::package(&self.entry.origin).map(|package| package.ecosystem);
        matches!(ecosystem, Some(Ecosystem::Conda | Ecosystem::Pypi))
    }
}
