//! The files that are to go in, each once and with its first reason, and how much of a package they
//! bring.
//!
//! A package that is asked for goes in whole. Of those that it depends on, only what is reached does;
//! but once a file of one is reached, that package's data and modules come too, since programs find
//! those by rules that no string shows. Its other commands and libraries wait to be named.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::catalog::Catalog;
use crate::source::apt::Deb;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Entry, Tree};

pub struct Queue<'a> {
    pub catalog: Catalog<'a>,
    /// The paths that files name and no package has.
    pub absent: HashSet<ImagePath>,
    /// What the named packages count on finding outside the prefix.
    pub expected: BTreeSet<String>,
    /// The user's files, which can be depended on but go in as they are, by another way.
    verbatim: &'a Tree,
    waiting: VecDeque<Reached>,
    seen: HashSet<ImagePath>,
    expanded: HashSet<ImagePath>,
    /// Packages that go in whole, those whose data does, and those whose licence does.
    whole: Vec<&'a Deb>,
    supported: HashSet<&'a str>,
    licensed: HashSet<&'a str>,
}

pub struct Reached {
    pub path: ImagePath,
    pub entry: Entry,
    pub reason: Reason,
}

impl<'a> Queue<'a> {
    pub fn new(catalog: Catalog<'a>, verbatim: &'a Tree) -> Self {
        Self {
            catalog,
            absent: HashSet::new(),
            expected: BTreeSet::new(),
            verbatim,
            waiting: VecDeque::new(),
            seen: HashSet::new(),
            expanded: HashSet::new(),
            whole: Vec::new(),
            supported: HashSet::new(),
            licensed: HashSet::new(),
        }
    }

    /// Up to `count` of the files that have waited longest.
    pub fn take(&mut self, count: usize) -> Vec<Reached> {
        self.waiting.drain(..count.min(self.waiting.len())).collect()
    }

    pub fn has_seen(&self, path: &ImagePath) -> bool {
        self.seen.contains(path)
    }

    pub fn whole_packages(&self) -> &[&'a Deb] {
        &self.whole
    }

    pub fn is_whole(&self, deb: &Deb) -> bool {
        self.whole.iter().any(|it| it.name() == deb.name())
    }

    /// Keeps what `path` leads to, the links on the way, and all that is in it.
    pub fn keep(&mut self, path: &ImagePath, reason: &Reason) {
        let Some(found) = self.catalog.view.trace(path) else { return };
        for (link, entry) in found.links {
            self.push(link, entry, reason);
        }
        if !found.entry.is_directory() {
            return self.push(found.real, found.entry, reason);
        }
        if self.catalog.layout.is_shared(&found.real) || !self.expanded.insert(found.real.clone()) {
            return;
        }

        // Whoever asks for an excluded directory by name wants what is in it.
        let contents = self.catalog.view.below(&found.real);
        let add = if self.catalog.is_excluded(&found.real) { Self::push } else { Self::offer };
        self.push(found.real, found.entry, reason);
        for (path, entry) in contents {
            add(self, path, entry, reason);
        }
    }

    /// Keeps one entry of many that were asked for together, unless the recipe excludes it.
    pub fn offer(&mut self, path: ImagePath, entry: Entry, reason: &Reason) {
        let destination = entry.target().map(|target| path.link_destination(target));
        if [&path].into_iter().chain(&destination).any(|it| self.catalog.is_excluded(it)) {
            return;
        }
        self.push(path.clone(), entry, reason);

        // What is installed in the prefix goes in whole, and each file with its own origin.
        let Catalog { layout, rules, .. } = &self.catalog;
        let is_packaged =
            |it: &ImagePath| !rules.unmoved.covers(it) && !it.starts_with(&layout.prefix);
        let Some(destination) = destination.filter(is_packaged) else { return };

        let link = layout.place(&path);
        let is_command = link.parent() == layout.bin();
        let by = ImagePath::from(link);
        self.keep(&destination, &Reason::Linked { by: by.clone() });
        // A command that is a link into another package stands for that package.
        if is_command {
            self.keep_owner(&destination, &Reason::Companion { by });
        }
    }

    /// Keeps a package that the recipe names.
    pub fn keep_named(&mut self, deb: &'a Deb, reason: &Reason) {
        self.keep_asked(deb, reason, &mut HashSet::new());
    }

    /// Keeps the package that owns what `path` leads to.
    pub fn keep_owner(&mut self, path: &ImagePath, reason: &Reason) {
        if let Some(deb) = self.catalog.supplier(path) {
            self.keep_package(deb, reason);
        }
    }

    /// Keeps what goes with any file of a package: its licence, and its data.
    pub fn keep_companions(&mut self, file: &Reached) {
        let Some(deb) = self.catalog.owner(&file.entry) else { return };
        let reason = Reason::Companion { by: self.catalog.layout.place(&file.path).into() };

        let diverted = self.catalog.installed.diverted.iter();
        diverted
            .filter(|(script, _)| *script == file.path)
            .for_each(|it| self.keep(&it.1, &reason));

        if self.licensed.insert(deb.name()) {
            let copyright = ImagePath::new("/usr/share/doc").join(deb.name()).join("copyright");
            self.keep(&copyright, &reason);
        }
        if self.catalog.wanted_owner(&file.entry).is_some() {
            self.keep_support(deb, &reason);
        }
    }

    fn push(&mut self, path: ImagePath, entry: Entry, reason: &Reason) {
        if !self.verbatim.contains(&path) && self.seen.insert(path.clone()) {
            self.waiting.push_back(Reached { path, entry, reason: reason.clone() });
        }
    }

    /// A package with no commands, be it a metapackage or a module, stands for its dependencies.
    fn keep_asked(&mut self, deb: &'a Deb, reason: &Reason, seen: &mut HashSet<&'a str>) {
        if !seen.insert(deb.name()) {
            return;
        }
        self.keep_package(deb, reason);

        let is_empty =
            self.catalog.files_of(deb).iter().all(|(_, entry)| entry.content().is_none());
        for other in self.catalog.needs_of(deb).into_iter().filter(|_| deb.commands.is_empty()) {
            if is_empty {
                self.keep_asked(other, reason, seen);
            } else if !other.commands.is_empty() {
                self.keep_package(other, reason);
            }
        }
    }

    /// Keeps a package, and those that are really parts of it: the ones built from its source.
    fn keep_package(&mut self, deb: &'a Deb, reason: &Reason) {
        for part in self.catalog.installed.siblings(deb) {
            if !self.is_whole(part) {
                self.whole.push(part);
                for (path, entry) in self.catalog.files_of(part) {
                    self.offer(path.clone(), entry.clone(), reason);
                }
            }
        }
    }

    fn keep_support(&mut self, deb: &'a Deb, reason: &Reason) {
        if !self.supported.insert(deb.name()) {
            return;
        }
        for (path, entry) in self.catalog.files_of(deb) {
            if !deb.commands.contains(path) && !deb.libraries.contains(path) {
                self.offer(path.clone(), entry.clone(), reason);
            }
        }
        for directory in &deb.plug_in_directories {
            if self.catalog.is_movable(directory) {
                self.keep(directory, reason);
            }
        }

        let is_binding = deb.paths.iter().any(|it| it.name().ends_with(b".typelib"));
        for other in self.catalog.needs_of(deb) {
            if !other.libraries.is_empty() {
                // With no machine code of its own, it can only be opening them by name.
                let opened = other.libraries.iter().filter(|_| deb.is_interpreted() || is_binding);
                opened.for_each(|library| self.keep(library, reason));
            } else if self.catalog.supports(other, deb) {
                self.keep_support(other, reason);
            }
        }
    }
}
