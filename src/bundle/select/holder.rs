//! The file that holds a reference, and what a path means when this file names it.

use super::catalog::Catalog;
use super::target::Target;
use crate::bundle::aliases::Aliases;
use crate::bundle::scan::{Format, Reference, Scan, Uses};
use crate::source::apt::{Deb, is_command};
use crate::support::path::ImagePath;
use crate::support::tree::Entry;

pub struct Holder<'h, 'a> {
    pub catalog: &'h Catalog<'a>,
    pub path: &'h ImagePath,
    pub entry: &'h Entry,
    pub scan: &'h Scan,
    /// Its package, if the recipe names that or one that depends on it.
    pub deb: Option<&'a Deb>,
    /// Whether its package goes in whole.
    pub is_whole: bool,
}

impl<'a> Holder<'_, 'a> {
    /// The rule that every format starts from.
    pub fn resolve(&self, reference: &Reference) -> Target {
        let Some(text) = self.existing_part(reference.literal()) else {
            return self.why_not(&ImagePath::new(reference.literal()), Target::Absent);
        };
        let path = ImagePath::new(text);

        let is_declared = || self.deb.is_some_and(|deb| self.catalog.declares(deb, &path));
        let is_foreign = is_command(&path) && !is_declared();
        // `/bin/x` is as often the tail of a path that is put together at run time.
        let is_tail = text.starts_with(b"/bin/") || text.starts_with(b"/sbin/");
        // Only a package's own files show enough to move a short path.
        let is_too_short = self.deb.is_none() && Aliases::head(text).is_none();

        if is_foreign || is_tail || is_too_short {
            Target::Unrelated
        } else if self.catalog.is_movable(&path) {
            Target::packaged(text.len())
        } else if self.catalog.is_state(&path) && !self.catalog.layout.is_shared(&path) {
            self.why_not(&path, Target::State(path.clone()))
        } else {
            self.why_not(&path, Target::Unrelated)
        }
    }

    /// All of `text`, or else its directory if that is the program's own: the name is then one that
    /// is completed at run time.
    fn existing_part<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        let path = ImagePath::new(text);
        if self.catalog.view.trace(&path).is_some() {
            return Some(text);
        }

        let directory = path.parent();
        let is_own = text.starts_with(b"/usr/")
            && self.deb?.is_sibling_of(self.catalog.supplier(&directory)?)
            && !self.catalog.is_unmoved(&path)
            && !self.catalog.is_excluded(&path);
        text.get(..directory.as_bytes().len()).filter(|_| is_own)
    }

    /// What the recipe says of a path comes before anything else.
    fn why_not(&self, path: &ImagePath, otherwise: Target) -> Target {
        if self.catalog.is_unmoved(path) {
            Target::Unmoved
        } else if self.catalog.is_excluded(path) {
            Target::Excluded
        } else {
            otherwise
        }
    }

    /// Whether this is a directory under `/usr` that all packages share, and the recipe lets it move.
    pub fn is_shared(&self, path: &ImagePath) -> bool {
        path.starts_with(&ImagePath::new("/usr"))
            && self.catalog.layout.is_shared(path)
            && !self.catalog.is_unmoved(path)
    }

    /// Its package's direct dependencies, and then that package.
    pub fn near_packages(&self) -> Vec<&'a Deb> {
        let with_needs = |deb| self.catalog.needs_of(deb).into_iter().chain([deb]);
        self.deb.into_iter().flat_map(with_needs).collect()
    }

    /// What the packages that are built from its source have directly in `directory`.
    pub fn own_paths_in(&self, directory: &ImagePath) -> Vec<&'a ImagePath> {
        let siblings = self.deb.into_iter().flat_map(|deb| self.catalog.installed.siblings(deb));
        let paths = siblings.flat_map(|it| &it.paths);
        paths.filter(|it| it.starts_with(directory) && it.parent() == *directory).collect()
    }

    pub fn uses_of(&self, path: &ImagePath) -> Uses {
        match &self.scan.format {
            Format::Elf(elf) => {
                let (text, bytes) = (path.as_bytes(), self.scan.words.bytes());
                let uses = Uses::of(text, elf, bytes);
                let leads_to_command = is_command(path)
                    || is_command(&path.join("name"))
                    || is_command(&path.join("bin/name"));
                if leads_to_command { uses.with_pointers(text, elf, bytes) } else { uses }
            }
            _ => Uses::default(),
        }
    }
}
