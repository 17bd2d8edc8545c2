//! Which of the apt packages go in whole, and the licence of each that goes in at all.

use super::closure::{Closure, Reached};
use crate::path::ImagePath;
use crate::source::apt::Deb;
use crate::toolbox::Reason;
use crate::tree::{Ecosystem, Entry};

const OFF_PATH: [&str; 2] = ["/usr/sbin", "/usr/games"];

impl<'a> Closure<'a> {
    /// Keeps a package, and those of its dependencies that are really parts of it: the ones built
    /// from the same source, or all of them if it has no files of its own.
    pub fn keep_package(&mut self, deb: &'a Deb, reason: &Reason) {
        if !self.packages.insert(deb.name().to_owned()) {
            return;
        }
        let mut is_empty = true;
        for path in &deb.paths {
            let Some(entry) = self.installed.tree.get(path) else { continue };
            if !entry.is_directory() && !self.rules.exclude.covers(path) {
                is_empty = false;
                self.offer(path.clone(), entry.clone(), reason);
            }
        }

        let installed = self.installed;
        let dependencies = installed.dependencies(deb).filter(|_| is_empty);
        for part in installed.siblings(deb).chain(dependencies) {
            self.keep_package(part, reason);
        }
    }

    /// Keeps the package that owns what `path` leads to.
    pub(super) fn keep_owner(&mut self, path: &ImagePath, reason: &Reason) {
        let found = self.view.trace(path);
        if let Some(deb) = found.and_then(|found| self.owner(&found.entry)) {
            self.keep_package(deb, reason);
        }
    }

    /// A package's commands that are not in `bin`, at their places in the prefix.
    pub fn commands_off_path(&self, deb: &Deb) -> Vec<ImagePath> {
        let directories = OFF_PATH.map(ImagePath::new);
        let commands = deb.paths.iter().filter(|path| directories.contains(&path.parent()));
        commands
            .filter(|path| !self.rules.exclude.covers(path))
            .map(|path| self.layout.place(path))
            .collect()
    }

    pub(super) fn keep_licence(&mut self, file: &Reached) {
        let Some(deb) = self.owner(&file.entry) else { return };
        if !self.licensed.insert(deb.name().to_owned()) {
            return;
        }
        let reason = Reason::Companion { by: self.layout.place(&file.path) };
        let copyright = ImagePath::new("/usr/share/doc").join(deb.name()).join("copyright");
        self.keep(&copyright, &reason);
    }

    pub(super) fn owner(&self, entry: &Entry) -> Option<&'a Deb> {
        let package = entry.origin.package().filter(|it| it.ecosystem == Ecosystem::Deb)?;
        self.installed.package(&package.name)
    }
}
