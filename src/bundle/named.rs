//! Paths that are compiled into a file: bundling what they name, and pointing them there.
//!
//! Each is overwritten with as many bytes as it had, which suits any binary format.

use memchr::memmem;

use super::aliases::Aliases;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use crate::bundle::elf::{Inlined, NamedPath};
use crate::source::apt::{Deb, is_command};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Entry, Patch};

impl Closure<'_> {
    pub(super) fn move_named_paths(
        &mut self,
        file: &mut Reached,
        paths: &[NamedPath],
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Vec<Patch>> {
        let mut patches = Vec::new();
        for named in paths {
            let moved = self.move_named_path(file, named, paths, bytes, assembly)?;
            patches.extend(moved.map(|moved| Patch::new(named.offset, moved)));
        }
        Ok(patches)
    }

    /// Constants that spell a path of the file's own package, or of one that it depends on, or
    /// the directory where all keep their data.
    pub(super) fn move_inlined_path(
        &mut self,
        file: &mut Reached,
        inlined: &Inlined,
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Vec<Patch>> {
        let Some(deb) = self.wanted_owner(&file.entry) else { return Ok(Vec::new()) };
        let is_near = |other: &&Deb| other.is_sibling_of(deb) || other.libraries.is_empty();
        let suppliers = self.needs_of(deb).into_iter().filter(is_near).chain([deb]);
        let mut candidates: Vec<&ImagePath> = suppliers.flat_map(|it| &it.paths).collect();
        candidates
            .retain(|path| path.as_bytes().starts_with(inlined.start) && self.is_movable(path));
        candidates.sort();

        for text in candidates.into_iter().map(ImagePath::as_bytes) {
            let Some(pieces) = inlined.pieces(text) else { continue };
            let named =
                NamedPath { offset: inlined.offset, text, is_pattern: false, is_whole: false };
            if let Some(moved) = self.move_named_path(file, &named, &[], bytes, assembly)? {
                return Ok(pieces.iter().filter_map(|piece| piece.patch(&moved)).collect());
            }
        }

        let text = b"/usr/share";
        let Some(pieces) = inlined.pieces_of_whole(text) else { return Ok(Vec::new()) };
        let named = NamedPath { offset: inlined.offset, text, is_pattern: false, is_whole: true };
        let moved = self.move_named_path(file, &named, &[], bytes, assembly)?;
        Ok(pieces.iter().filter_map(|piece| piece.patch(moved.as_ref()?)).collect())
    }

    /// What is to be written over the start of `named`, which is one of `all` in the file.
    fn move_named_path(
        &mut self,
        file: &mut Reached,
        named: &NamedPath,
        all: &[NamedPath],
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Option<Vec<u8>>> {
        let moved = match self.reach(file, named) {
            Some(text) => match Aliases::head(text) {
                Some(head) => {
                    self.link_included(&ImagePath::new(head), assembly)?;
                    Some(self.alias(file, text, head, assembly)?)
                }
                None => self.move_short(file, named, text, all, bytes, assembly)?,
            },
            None if named.is_whole => self.move_shared(file, named, all, bytes, assembly)?,
            None => None,
        };
        if let Some(moved) = &moved {
            let (what, from, to) = match moved.strip_suffix(b"\0") {
                Some(name) => ("command", named.text, name),
                None => ("data path", &named.text[..moved.len()], &moved[..]),
            };
            file.changed(what, from.escape_ascii(), to.escape_ascii());
        }
        Ok(moved)
    }

    /// Bundles what a string names, if the packages have it, and returns the part that named it.
    pub(super) fn reach<'t>(&mut self, file: &Reached, named: &NamedPath<'t>) -> Option<&'t [u8]> {
        let mut text = named.literal();
        let owner = self.wanted_owner(&file.entry);
        if self.view.trace(&ImagePath::new(text)).is_none() {
            // A name that is completed at run time, in a directory of the program's own.
            let path = ImagePath::new(text);
            let directory = self.supplier(&path.parent())?;
            let is_own = text.starts_with(b"/usr/") && owner?.is_sibling_of(directory);
            text = text.get(..path.parent().as_bytes().len()).filter(|_| is_own)?;
            if self.rules.unmoved.covers(&path) || self.rules.exclude.covers(&path) {
                return None;
            }
        }

        let path = ImagePath::new(text);
        let is_foreign = is_command(&path) && !owner.is_some_and(|deb| self.declares(deb, &path));
        // `/bin/x` is as often the tail of a path that is put together at run time.
        let is_tail = text.starts_with(b"/bin/") || text.starts_with(b"/sbin/");
        let is_unfit = owner.is_none() && Aliases::head(text).is_none();
        if is_foreign || is_tail || is_unfit {
            return None;
        }
        if !self.is_movable(&path) {
            self.doubt_state(file, &path);
            return None;
        }

        self.keep_named(file, &path);
        Some(text)
    }

    pub(super) fn keep_named(&mut self, file: &Reached, path: &ImagePath) {
        let by = self.layout.place(&file.path);
        self.keep(path, &Reason::Named { by, path: path.to_string() });
    }

    /// Whether this is a directory under `/usr` that all packages share, and the recipe lets it move.
    pub(super) fn is_shared_and_free(&self, named: &NamedPath) -> bool {
        let directory = ImagePath::new(named.text);
        named.text.starts_with(b"/usr/")
            && self.layout.is_shared(&directory)
            && !self.rules.unmoved.covers(&directory)
    }

    pub(super) fn is_movable(&self, path: &ImagePath) -> bool {
        let stays = |path: &ImagePath| {
            self.layout.is_shared(path)
                || self.rules.unmoved.covers(path)
                || self.rules.exclude.covers(path)
        };
        let moves = |real: &ImagePath| !stays(real) && !self.is_state(real);
        !stays(path) && self.view.trace(path).is_some_and(|found| moves(&found.real))
    }

    /// Whether the packages have this path, or the recipe speaks of it.
    pub(super) fn is_known(&self, path: &ImagePath) -> bool {
        self.view.trace(path).is_some()
            || self.rules.unmoved.covers(path)
            || self.rules.exclude.covers(path)
    }

    /// A directory under `/var` that comes empty is there to be written to.
    pub(super) fn is_state(&self, path: &ImagePath) -> bool {
        path.starts_with(&ImagePath::new("/var"))
            && self.view.entry(path).is_some_and(|entry| entry.is_directory())
            && self.view.below(path).iter().all(|(_, entry)| entry.content().is_none())
    }

    /// A configuration file that is read through an alias seems to lie at the top of the prefix. So
    /// the neighbours that it names, as in `include site.cfg`, are linked there too.
    fn link_included(&mut self, path: &ImagePath, assembly: &mut Assembly) -> Result<()> {
        let entry = self.view.entry(path).filter(|_| path.starts_with(&ImagePath::new("/etc")));
        let (Some(content), Some(deb)) =
            (entry.as_ref().and_then(Entry::content), self.supplier(path))
        else {
            return Ok(());
        };
        let (text, directory) = (content.bytes()?, path.parent());
        for other in deb.paths.iter().filter(|it| *it != path && it.parent() == directory) {
            let (name, place) = (other.name(), self.layout.place(other));
            if memmem::find(&text, name).is_some()
                && self.is_movable(other)
                && assembly.aliases.claim(name, &place)
            {
                let reason = Reason::Named { by: self.layout.place(path), path: other.to_string() };
                self.keep(other, &reason);
                assembly.link(self.layout.prefix.join(name), &place, reason)?;
            }
        }
        Ok(())
    }

    /// Makes the link that `head` will lead through, and returns `text` with that head replaced.
    pub(super) fn alias(
        &self,
        file: &Reached,
        text: &[u8],
        head: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Vec<u8>> {
        let place = self.layout.place(&ImagePath::new(head));
        let alias = assembly.aliases.assign(head, &place)?;
        let reason = Reason::Named {
            by: self.layout.place(&file.path),
            path: head.escape_ascii().to_string(),
        };
        assembly.link(alias.link, &place, reason)?;
        Ok([&alias.text, &text[head.len()..]].concat())
    }
}
