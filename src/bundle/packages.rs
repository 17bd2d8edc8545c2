//! How much of each apt package goes in.
//!
//! One that is asked for goes in whole. Of those that it depends on, only what is reached does; but
//! once a file of one is reached, that package's data and modules come too, since programs find
//! those by rules that no string shows. Its other commands and libraries wait to be named.

use std::collections::HashSet;

use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use crate::source::apt::Deb;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::text;
use crate::support::tree::{Content, Ecosystem, Entry};

/// Sets of packages, by name.
#[derive(Default)]
pub struct Chosen<'a> {
    asked: HashSet<&'a str>,
    /// Those that were asked for, and all that they depend on.
    tree: HashSet<&'a str>,
    whole: Vec<&'a Deb>,
    supported: HashSet<&'a str>,
    licensed: HashSet<&'a str>,
}

impl Chosen<'_> {
    pub fn is_asked_for(&self, deb: &Deb) -> bool {
        self.asked.contains(deb.name())
    }

    pub fn is_whole(&self, deb: &Deb) -> bool {
        self.whole.iter().any(|it| it.name() == deb.name())
    }
}

impl<'a> Closure<'a> {
    /// Places a package that the recipe names, with all of its commands in `bin`.
    pub fn bundle_package(
        &mut self,
        deb: &'a Deb,
        reason: &Reason,
        assembly: &mut Assembly,
    ) -> Result<()> {
        self.chosen.asked.insert(deb.name());
        self.chosen.tree.extend(self.installed.dependency_tree(deb).into_iter().map(Deb::name));
        self.keep_asked(deb, reason, &mut HashSet::new());
        self.drain(assembly)?;

        for command in self.chosen.whole.iter().flat_map(|deb| &deb.commands) {
            let place = self.layout.place(command);
            if assembly.whole.contains(&place) {
                assembly.offer_link(
                    self.layout.bin().join(place.name()),
                    &place,
                    reason.clone(),
                )?;
            }
        }
        Ok(())
    }

    /// The size of what was taken from packages, beside that of installing them.
    pub fn sizes(&self, assembly: &Assembly) -> Option<String> {
        let tree = self.chosen.tree.iter().filter_map(|name| self.installed.package(name));
        let files = tree.flat_map(|deb| &deb.paths).filter_map(|it| self.installed.tree.get(it));
        let placed = || assembly.whole.iter().map(|(_, entry)| entry);
        let bundled = size_of(placed().filter(|it| self.owner(it).is_some()));
        let taken = size_of(placed().filter(|it| self.wanted_owner(it).is_some()));

        let installed = size_of(files);
        (!self.chosen.tree.is_empty()).then(|| {
            let named = "the named packages and their dependencies";
            format!("apt: {bundled} bundled; {named} gave {taken} of their {installed}")
        })
    }

    /// A package with no commands, be it a metapackage or a module, stands for its dependencies.
    fn keep_asked(&mut self, deb: &'a Deb, reason: &Reason, seen: &mut HashSet<&'a str>) {
        if !seen.insert(deb.name()) {
            return;
        }
        self.keep_package(deb, reason);

        let is_empty = self.files_of(deb).iter().all(|(_, entry)| entry.content().is_none());
        for other in self.needs_of(deb).into_iter().filter(|_| deb.commands.is_empty()) {
            if is_empty {
                self.keep_asked(other, reason, seen);
            } else if !other.commands.is_empty() {
                self.keep_package(other, reason);
            }
        }
    }

    /// Keeps a package, and those that are really parts of it: the ones built from its source.
    fn keep_package(&mut self, deb: &'a Deb, reason: &Reason) {
        for part in self.installed.siblings(deb) {
            if !self.chosen.is_whole(part) {
                self.chosen.whole.push(part);
                for (path, entry) in self.files_of(part) {
                    self.offer(path.clone(), entry.clone(), reason);
                }
            }
        }
    }

    /// Keeps the package that owns what `path` leads to.
    pub(super) fn keep_owner(&mut self, path: &ImagePath, reason: &Reason) {
        if let Some(deb) = self.supplier(path) {
            self.keep_package(deb, reason);
        }
    }

    /// Keeps what goes with any file of a package: its licence, and its data.
    pub(super) fn keep_companions(&mut self, file: &Reached) {
        let Some(deb) = self.owner(&file.entry) else { return };
        let reason = || Reason::Companion { by: self.layout.place(&file.path) };
        let is_new = !self.chosen.supported.contains(deb.name());
        let supports = (is_new && self.chosen.tree.contains(deb.name())).then(reason);

        if self.chosen.licensed.insert(deb.name()) {
            let copyright = ImagePath::new("/usr/share/doc").join(deb.name()).join("copyright");
            self.keep(&copyright, &reason());
        }
        if let Some(reason) = supports {
            self.keep_support(deb, &reason);
        }
    }

    fn keep_support(&mut self, deb: &'a Deb, reason: &Reason) {
        if !self.chosen.supported.insert(deb.name()) {
            return;
        }
        for (path, entry) in self.files_of(deb) {
            if !deb.commands.contains(path) && !deb.libraries.contains(path) {
                self.offer(path.clone(), entry.clone(), reason);
            }
        }
        for directory in &deb.plug_in_directories {
            if self.is_movable(directory) {
                self.keep(directory, reason);
            }
        }

        for other in self.needs_of(deb) {
            if !other.libraries.is_empty() {
                // With no machine code of its own, it can only be opening them by name.
                let opened = other.libraries.iter().filter(|_| deb.is_interpreted());
                opened.for_each(|library| self.keep(library, reason));
            } else if (holds_data_of(other, deb) && !self.waits_to_be_named(other, deb))
                || self.holds_modules_of(other, deb)
            {
                self.keep_support(other, reason);
            }
        }
    }

    /// A compiled module may come with commands. It shares a directory with the code that uses it.
    fn holds_modules_of(&self, dependency: &Deb, deb: &Deb) -> bool {
        let mut common = deb.paths.iter().filter(|path| self.is_searched(path));
        deb.is_interpreted() && common.any(|path| dependency.paths.contains(path))
    }

    fn is_searched(&self, path: &ImagePath) -> bool {
        self.installed.is_joint(path)
            && !self.layout.is_shared(path)
            && !self.rules.exclude.covers(path)
    }

    /// No search can come upon files in directories that no other package has a part in.
    fn waits_to_be_named(&self, dependency: &'a Deb, deb: &Deb) -> bool {
        !dependency.is_sibling_of(deb)
            && !self.files_of(dependency).is_empty()
            && !dependency.paths.iter().any(|path| self.is_searched(path))
    }

    /// The direct dependencies, less those that serve to install it, unless it is of their kind.
    pub(super) fn needs_of(&self, deb: &'a Deb) -> Vec<&'a Deb> {
        self.installed
            .dependencies(deb)
            .filter(|it| !it.is_administrative || deb.is_administrative)
            .collect()
    }

    /// Whether a package says that it needs this command, or is built along with it.
    pub(super) fn declares(&self, deb: &'a Deb, command: &ImagePath) -> bool {
        let links = self.view.trace(command).into_iter().flat_map(|found| found.links);
        let mut suppliers =
            links.filter_map(|(_, link)| self.owner(&link)).chain(self.supplier(command));
        let mut needs = self.needs_of(deb);
        // One such as `default-NAME` only chooses among others.
        let choosers = needs.iter().filter(|it| it.commands.is_empty() && it.libraries.is_empty());
        let chosen: Vec<&Deb> = choosers.flat_map(|it| self.needs_of(it)).collect();
        needs.extend(chosen);
        suppliers.any(|supplier| needs.iter().chain([&deb]).any(|it| it.is_sibling_of(supplier)))
    }

    fn files_of(&self, deb: &'a Deb) -> Vec<(&'a ImagePath, &'a Entry)> {
        let entries = deb.paths.iter().filter_map(|it| Some((it, self.installed.tree.get(it)?)));
        entries
            .filter(|(path, entry)| !entry.is_directory() && !self.rules.exclude.covers(path))
            .collect()
    }

    pub(super) fn owner(&self, entry: &Entry) -> Option<&'a Deb> {
        let package = entry.origin.package().filter(|it| it.ecosystem == Ecosystem::Deb)?;
        self.installed.package(&package.name)
    }

    /// The owner, if it is here for a package that was asked for and not for a definition's picks.
    pub(super) fn wanted_owner(&self, entry: &Entry) -> Option<&'a Deb> {
        self.owner(entry).filter(|deb| self.chosen.tree.contains(deb.name()))
    }

    pub(super) fn supplier(&self, path: &ImagePath) -> Option<&'a Deb> {
        self.owner(&self.view.trace(path)?.entry)
    }
}

/// Hard links count once.
fn size_of<'e>(entries: impl Iterator<Item = &'e Entry>) -> String {
    let contents: HashSet<&Content> = entries.filter_map(Entry::content).collect();
    text::size(contents.into_iter().map(Content::size).sum())
}

/// A library's dependencies include drivers and themes for uses that are not ours.
fn holds_data_of(dependency: &Deb, deb: &Deb) -> bool {
    let is_data = dependency.commands.is_empty() || dependency.is_interpreted();
    is_data
        && (deb.libraries.is_empty() || !deb.commands.is_empty() || deb.is_sibling_of(dependency))
}
