//! The root file system that a set of packages adds up to, with `/bin` and `/lib` merged into `/usr`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::deb::Unpacked;
use super::effects::{self, Effects};
use super::postinst::{self, Alternative};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Content, Ecosystem, Entry, Node, Origin, Package, Tree};

const MERGED: [&str; 4] = ["bin", "lib", "lib64", "sbin"];
const COMMAND_DIRECTORIES: [&str; 5] = ["/usr/bin", "/usr/sbin", "/usr/games", "/bin", "/sbin"];

#[derive(Default)]
pub struct Installed {
    pub tree: Tree,
    /// Scripts that stand in for programs, and where each program is now.
    pub diverted: Vec<(ImagePath, ImagePath)>,
    debs: BTreeMap<String, Deb>,
    joint: HashSet<ImagePath>,
}

pub struct Deb {
    pub package: Package,
    pub paths: Vec<ImagePath>,
    pub commands: Vec<ImagePath>,
    /// Those in the loader's own directories.
    pub libraries: Vec<ImagePath>,
    /// The directories that it ships empty, for other packages to fill.
    pub plug_in_directories: Vec<ImagePath>,
    /// Of the section that holds the tools of install scripts.
    pub is_administrative: bool,
    /// On every system, so that no package says that it needs it.
    pub is_essential: bool,
    /// What its install script and triggers would do, besides what is registered for it.
    pub script: Effects,
    /// Those under `/var` and `/run` that it would have on an installed system.
    pub state_directories: Vec<ImagePath>,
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
        installed.register(&unpacked);
        Ok(installed)
    }

    /// Adds a file as if the package that has its directory had shipped it.
    pub fn add_generated(&mut self, path: ImagePath, contents: Vec<u8>) -> Result<()> {
        if self.tree.get(&path).is_some_and(Entry::is_directory) {
            return Err(error!(Recipe, "{path} is a directory").help("name a file in it"));
        }
        let directory = self.tree.get(&path.parent()).map(|entry| entry.origin.clone());
        let origin = directory.unwrap_or_else(|| Origin::named("[[index]]"));
        self.tree.replace(path.clone(), Entry::file(contents, 0o644, &origin))?;
        if let Some(deb) = origin.package().and_then(|it| self.debs.get_mut(&it.name)) {
            deb.paths.push(path);
        }
        Ok(())
    }

    /// Adds what a trigger of `package` wrote. A placeholder that is replaced keeps its owner.
    pub fn add_written(&mut self, package: &str, path: ImagePath, content: Content) -> Result<()> {
        let mut origin = self.tree.get(&path).map(|entry| entry.origin.clone());
        if let Some(deb) = self.debs.get_mut(package).filter(|_| origin.is_none()) {
            origin = Some(deb.package.clone().into());
            deb.paths.push(path.clone());
        }
        let origin = origin.unwrap_or_else(|| Origin::named(package));
        self.tree.replace(path, Entry::file(content, 0o644, &origin))
    }

    /// By its name, or by a virtual name that it provides.
    pub fn package(&self, name: &str) -> Option<&Deb> {
        self.debs
            .get(name)
            .or_else(|| self.debs.values().find(|deb| deb.provides.iter().any(|it| it == name)))
    }

    pub fn essential(&self) -> impl Iterator<Item = &Deb> {
        self.debs.values().filter(|it| it.is_essential)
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

    /// Whether several packages have this directory.
    pub fn is_joint(&self, path: &ImagePath) -> bool {
        self.joint.contains(path)
    }

    /// The packages that were built from the same source.
    pub fn siblings<'a>(&'a self, deb: &'a Deb) -> impl Iterator<Item = &'a Deb> {
        self.debs.values().filter(|other| other.is_sibling_of(deb))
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
        let paths: Vec<_> = entries.filter_map(|(path, it)| self.add_entry(&path, it)).collect();

        let mut deb = Deb {
            package,
            paths: Vec::new(),
            commands: Vec::new(),
            libraries: Vec::new(),
            plug_in_directories: self.empty_directories(&paths),
            is_administrative: control.field("Section").ends_with("admin"),
            is_essential: control.field("Essential") == "yes",
            script: Effects::default(),
            state_directories: effects::shipped_state(&paths, &self.tree),
            depends: [control.names("Pre-Depends"), control.names("Depends")].concat(),
            provides: control.names("Provides"),
        };
        paths.into_iter().for_each(|path| deb.own(path));
        self.debs.insert(deb.name().to_owned(), deb);
    }

    fn empty_directories(&self, paths: &[ImagePath]) -> Vec<ImagePath> {
        let is_directory = |path: &&ImagePath| self.tree.get(path).is_some_and(Entry::is_directory);
        let parents: HashSet<ImagePath> = paths.iter().map(ImagePath::parent).collect();
        let leaves =
            paths.iter().filter(|it| it.as_bytes().starts_with(b"/usr/") && !parents.contains(it));
        leaves.filter(is_directory).cloned().collect()
    }

    /// Adds the alternatives and the configuration files that install scripts would.
    fn register(&mut self, unpacked: &[Unpacked]) {
        let mut alternatives = Vec::new();
        for Unpacked { control, .. } in unpacked {
            let name = control.field("Package");
            let found = postinst::read(&control.postinst, control.field("Architecture"));
            alternatives.extend(found.alternatives.into_iter().map(|it| (name, it)));
            if let Some(deb) = self.debs.get_mut(name) {
                deb.script = found.effects.with_triggers(&control.triggers);
                deb.state_directories.extend(deb.script.directories.iter().cloned());
            }
            for (template, file) in found.defaults {
                if let Some(entry) = self.tree.get(&template).filter(|it| it.content().is_some()) {
                    self.add_registered(name, &file, entry.node.clone());
                }
            }
        }

        alternatives.sort_by_key(|(_, alternative)| Reverse(alternative.priority));
        for (package, Alternative { name, link, target, .. }) in alternatives {
            if self.tree.follow(&target).is_some() {
                let node = Node::Symlink(target.as_bytes().to_vec());
                self.add_registered(package, &link, node.clone());

                // Packages link to this one too, but it is of no use by itself.
                let origin = self.debs[package].package.clone().into();
                let path = ImagePath::new("/etc/alternatives").join(name);
                self.add_entry(&path, Entry { node, ..Entry::symlink("", &origin) });
            }
        }
    }

    /// A path that is taken stays as it is.
    fn add_registered(&mut self, package: &str, path: &ImagePath, node: Node) {
        let origin = self.debs[package].package.clone().into();
        let entry = match node {
            Node::File(content) => Entry::file(content, 0o644, &origin),
            node => Entry { node, ..Entry::symlink("", &origin) },
        };
        if !self.tree.contains(&merged(path))
            && let Some(place) = self.add_entry(path, entry)
            && let Some(deb) = self.debs.get_mut(package)
        {
            deb.own(place);
        }
    }

    /// Where two packages have one path, as through a diversion, the first keeps it.
    fn add_entry(&mut self, path: &ImagePath, mut entry: Entry) -> Option<ImagePath> {
        let place = merged(path);
        if let Node::Symlink(target) = &entry.node {
            let destination = merged(&path.link_destination(target));
            entry.node =
                Node::Symlink(Some(destination).filter(|it| *it != place)?.as_bytes().to_vec());
        }
        if entry.is_directory() && self.tree.get(&place).is_some_and(|it| it.origin != entry.origin)
        {
            self.joint.insert(place.clone());
        }
        self.tree.insert(place.clone(), entry).ok().map(|()| place)
    }
}

impl Deb {
    pub fn name(&self) -> &str {
        &self.package.name
    }

    /// Whether the two were built from one source.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.package.source == other.package.source
    }

    /// Whether it holds no machine code.
    pub fn is_interpreted(&self) -> bool {
        self.package.arch.as_deref() == Some("all")
    }

    fn own(&mut self, path: ImagePath) {
        if is_command(&path) {
            self.commands.push(path.clone());
        } else if is_library(&path) {
            self.libraries.push(path.clone());
        }
        self.paths.push(path);
    }
}

pub fn is_command(path: &ImagePath) -> bool {
    is_directly_in(path, |directory| {
        COMMAND_DIRECTORIES.iter().any(|it| it.as_bytes() == directory)
    })
}

/// Not `libx.so`, which is for linking against.
fn is_library(path: &ImagePath) -> bool {
    let name = path.name();
    let is_versioned = memchr::memmem::find(name, b".so.").is_some()
        || (name.ends_with(b".so") && name.contains(&b'-'));
    is_versioned && is_directly_in(path, |it| it == b"/usr/lib" || it.ends_with(b"-linux-gnu"))
}

fn is_directly_in(path: &ImagePath, test: impl Fn(&[u8]) -> bool) -> bool {
    let bytes = path.as_bytes();
    test(&bytes[..memchr::memrchr(b'/', bytes).unwrap_or(0)])
}

fn merged(path: &ImagePath) -> ImagePath {
    match path.components().next() {
        Some(first) if MERGED.iter().any(|name| name.as_bytes() == first) => {
            ImagePath::new("/usr").join(path.relative())
        }
        _ => path.clone(),
    }
}
