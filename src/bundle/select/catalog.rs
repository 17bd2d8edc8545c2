//! What there is to select from: the packages, what they say of each other, and the recipe's rules.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::bundle::layout::Layout;
use crate::bundle::rules::Rules;
use crate::source::apt::{Deb, Installed};
use crate::support::path::ImagePath;
use crate::support::tree::{Ecosystem, Entry, View};

/// Its paths are the packages' own.
pub struct Catalog<'a> {
    pub view: &'a dyn View,
    pub layout: Layout,
    pub rules: &'a Rules,
    pub installed: &'a Installed,
    /// The packages that the recipe names.
    asked: HashSet<&'a str>,
    /// Those, and all that they depend on.
    wanted: HashSet<&'a str>,
    /// The answers of [`declared`](Self::declared), which is asked for each file.
    declared: RefCell<HashMap<&'a str, Rc<[&'a Deb]>>>,
}

impl<'a> Catalog<'a> {
    pub fn new(
        view: &'a dyn View,
        layout: Layout,
        rules: &'a Rules,
        installed: &'a Installed,
    ) -> Self {
        let (asked, wanted, declared) = Default::default();
        Self { view, layout, rules, installed, asked, wanted, declared }
    }

    pub fn ask_for(&mut self, deb: &'a Deb) {
        self.asked.insert(deb.name());
        self.wanted.extend(self.installed.dependency_tree(deb).into_iter().map(Deb::name));
    }

    pub fn wanted(&self) -> impl Iterator<Item = &'a Deb> {
        self.wanted.iter().filter_map(|name| self.installed.package(name))
    }

    pub fn owner(&self, entry: &Entry) -> Option<&'a Deb> {
        let package = entry.origin.package().filter(|it| it.ecosystem == Ecosystem::Deb)?;
        self.installed.package(&package.name)
    }

    /// The owner, if it is here for a package that was asked for and not for a definition's picks.
    pub fn wanted_owner(&self, entry: &Entry) -> Option<&'a Deb> {
        self.owner(entry).filter(|deb| self.wanted.contains(deb.name()))
    }

    pub fn is_asked_for(&self, entry: &Entry) -> bool {
        self.owner(entry).is_some_and(|deb| self.asked.contains(deb.name()))
    }

    /// Whether the recipe names it, or a package that is built along with it.
    pub fn is_part_of_asked(&self, deb: &Deb) -> bool {
        let mut asked = self.asked.iter().filter_map(|name| self.installed.package(name));
        asked.any(|it| it.is_sibling_of(deb))
    }

    /// The owner of what `path` leads to.
    pub fn supplier(&self, path: &ImagePath) -> Option<&'a Deb> {
        self.owner(&self.view.trace(path)?.entry)
    }

    /// The direct dependencies, less those that serve to install it, unless it is of their kind.
    pub fn needs_of(&self, deb: &'a Deb) -> Vec<&'a Deb> {
        let all = self.installed.dependencies(deb);
        all.filter(|it| !it.is_administrative || deb.is_administrative).collect()
    }

    /// Whether a package says that it needs this command, or is built along with it.
    pub fn declares(&self, deb: &'a Deb, command: &ImagePath) -> bool {
        let links = self.view.trace(command).into_iter().flat_map(|found| found.links);
        let mut suppliers =
            links.filter_map(|(_, link)| self.owner(&link)).chain(self.supplier(command));

        let needs = self.declared(deb);
        suppliers.any(|supplier| needs.iter().any(|it| it.is_sibling_of(supplier)))
    }

    /// A package, and those whose commands it may count on.
    pub fn declared(&self, deb: &'a Deb) -> Rc<[&'a Deb]> {
        let find = || {
            let mut needs = self.needs_of(deb);
            // One such as `default-NAME` only chooses among others, and `NAME-common` speaks for all parts.
            let stands_for_others = |it: &&&Deb| {
                it.commands.is_empty() && it.libraries.is_empty() || it.is_sibling_of(deb)
            };
            let further: Vec<&Deb> =
                needs.iter().filter(stands_for_others).flat_map(|it| self.needs_of(it)).collect();
            needs.extend(further.into_iter().chain([deb]));
            needs.sort_by_key(|it| it.name());
            needs.dedup_by_key(|it| it.name());
            needs.into()
        };
        self.declared.borrow_mut().entry(deb.name()).or_insert_with(find).clone()
    }

    /// Whether every system has this command, so that no package says that it needs it.
    pub fn is_essential(&self, command: &ImagePath) -> bool {
        self.supplier(command).is_some_and(|it| it.is_essential)
    }

    pub fn files_of(&self, deb: &'a Deb) -> Vec<(&'a ImagePath, &'a Entry)> {
        let entries = deb.paths.iter().filter_map(|it| Some((it, self.installed.tree.get(it)?)));
        entries.filter(|(path, entry)| !entry.is_directory() && !self.is_excluded(path)).collect()
    }

    /// Whether a package without libraries holds data or modules that `deb` finds by searching.
    pub fn supports(&self, dependency: &'a Deb, deb: &Deb) -> bool {
        // A library's dependencies include drivers and themes for uses that are not ours.
        let is_user =
            deb.libraries.is_empty() || !deb.commands.is_empty() || deb.is_sibling_of(dependency);
        let is_data = dependency.commands.is_empty() || dependency.is_interpreted();
        // No search can come upon files in directories that no other package has a part in.
        let can_be_found = || {
            dependency.is_sibling_of(deb)
                || self.files_of(dependency).is_empty()
                || dependency.paths.iter().any(|path| self.is_searched(path))
        };
        // A compiled module may come with commands. It shares a directory with the code that uses it.
        let is_module = || {
            let mut searched = deb.paths.iter().filter(|path| self.is_searched(path));
            deb.is_interpreted() && searched.any(|path| dependency.paths.contains(path))
        };
        (is_user && is_data && can_be_found()) || is_module()
    }

    fn is_searched(&self, path: &ImagePath) -> bool {
        self.installed.is_joint(path) && !self.layout.is_shared(path) && !self.is_excluded(path)
    }

    pub fn is_excluded(&self, path: &ImagePath) -> bool {
        self.rules.exclude.covers(path)
    }

    pub fn is_unmoved(&self, path: &ImagePath) -> bool {
        self.rules.unmoved.covers(path)
    }

    pub fn is_directory(&self, path: &ImagePath) -> bool {
        self.view.entry(path).is_some_and(|entry| entry.is_directory())
    }

    /// Whether the packages have this path, and nothing speaks against taking it from the prefix.
    pub fn is_movable(&self, path: &ImagePath) -> bool {
        let stays = |it: &ImagePath| {
            self.layout.is_shared(it) || self.is_unmoved(it) || self.is_excluded(it)
        };
        let moves = |real: &ImagePath| !stays(real) && !self.is_state(real);
        !stays(path) && self.view.trace(path).is_some_and(|found| moves(&found.real))
    }

    /// A directory under `/var` that comes empty is there to be written to.
    pub fn is_state(&self, path: &ImagePath) -> bool {
        path.starts_with(&ImagePath::new("/var"))
            && self.is_directory(path)
            && self.view.below(path).iter().all(|(_, entry)| entry.content().is_none())
    }
}
