//! The root file system that a set of packages adds up to, with `/bin` and `/lib` merged into `/usr`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::deb::Unpacked;
use crate::error::Result;
use crate::path::ImagePath;
use crate::tree::{Ecosystem, Entry, Node, Origin, Package, Tree};

const MERGED: [&str; 4] = ["bin", "lib", "lib64", "sbin"];

#[derive(Default)]
pub struct Installed {
    pub tree: Tree,
    debs: BTreeMap<String, Deb>,
}

pub struct Deb {
    pub package: Package,
    pub paths: Vec<ImagePath>,
    depends: Vec<String>,
    provides: Vec<String>,
}

impl Installed {
    pub fn new(mut unpacked: Vec<Unpacked>, distribution: &str) -> Result<Self> {
        let mut installed = Self::default();
        for name in MERGED.iter().filter(|_| !unpacked.is_empty()) {
            let link = Entry::symlink(format!("usr/{name}"), &Origin::named("the merged /usr"));
            installed.tree.insert(ImagePath::new(name), link)?;
        }
        unpacked.sort_by(|a, b| a.control.field("Package").cmp(b.control.field("Package")));
        unpacked.iter().for_each(|deb| installed.add(deb, distribution));
        Ok(installed)
    }

    /// By its name, or by a virtual name that it provides.
    pub fn package(&self, name: &str) -> Option<&Deb> {
        self.debs
            .get(name)
            .or_else(|| self.debs.values().find(|deb| deb.provides.iter().any(|it| it == name)))
    }

    pub fn dependencies<'a>(&'a self, deb: &'a Deb) -> impl Iterator<Item = &'a Deb> {
        deb.depends.iter().filter_map(|name| self.package(name))
    }

    /// A package and all that it depends on, at any depth.
    pub fn dependency_tree<'a>(&'a self, deb: &'a Deb) -> Vec<&'a Deb> {
        let mut tree = vec![deb];
        let mut seen = BTreeSet::from([deb.name()]);
        let mut next = 0;
        while let Some(&deb) = tree.get(next) {
            tree.extend(self.dependencies(deb).filter(|it| seen.insert(it.name())));
            next += 1;
        }
        tree
    }

    /// The files of the package that has this loader. They must all come from one place.
    pub fn c_library(&self, loader: &ImagePath) -> Tree {
        let owner = self
            .tree
            .follow(loader)
            .and_then(|(_, entry)| self.package(&entry.origin.package()?.name));
        let mut tree = Tree::default();
        for path in owner.iter().flat_map(|deb| &deb.paths) {
            // Part of a tree cannot conflict with itself.
            let _ = self.tree.get(path).map(|entry| tree.insert(path.clone(), entry.clone()));
        }
        tree
    }

    /// The packages that were built from the same source.
    pub fn siblings<'a>(&'a self, deb: &'a Deb) -> impl Iterator<Item = &'a Deb> {
        self.debs.values().filter(|other| other.package.source == deb.package.source)
    }

    fn add(&mut self, Unpacked { digest, control, pack }: &Unpacked, distribution: &str) {
        let (source, source_version) = control.source();
        let package = Package {
            namespace: Some(distribution.into()),
            arch: Some(control.field("Architecture").into()),
            source: Some(source.into()),
            source_version: Some(source_version.into()),
            digest: Some(*digest),
            ..Package::new(Ecosystem::Deb, control.field("Package"), control.field("Version"))
        };

        let origin: Arc<Origin> = package.clone().into();
        let entries = pack.entries(&origin).into_iter();
        let paths = entries.filter_map(|(path, entry)| self.add_entry(&path, entry)).collect();
        let depends = [control.names("Pre-Depends"), control.names("Depends")].concat();
        self.debs.insert(
            package.name.clone(),
            Deb { package, paths, depends, provides: control.names("Provides") },
        );
    }

    /// Where two packages have one path, as through a diversion, the first keeps it.
    fn add_entry(&mut self, path: &ImagePath, mut entry: Entry) -> Option<ImagePath> {
        let place = merged(path);
        if let Node::Symlink(target) = &entry.node {
            let destination = merged(&path.link_destination(target));
            entry.node =
                Node::Symlink(Some(destination).filter(|it| *it != place)?.as_bytes().to_vec());
        }
        self.tree.insert(place.clone(), entry).ok().map(|()| place)
    }
}

impl Deb {
    pub fn name(&self) -> &str {
        &self.package.name
    }
}

fn merged(path: &ImagePath) -> ImagePath {
    match path.components().next() {
        Some(first) if MERGED.iter().any(|name| name.as_bytes() == first) => {
            ImagePath::new("/usr").join(path.relative())
        }
        _ => path.clone(),
    }
}
