//! Paths that are compiled into a file: bundling what they name, and pointing them there.
//!
//! Each is overwritten with as many bytes as it had, which suits any binary format.

use memchr::memmem;

use super::aliases::Aliases;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::doubts::Doubt;
use crate::elf::{Inlined, NamedPath};
use crate::error::Result;
use crate::path::ImagePath;
use crate::source::apt::{Deb, is_command};
use crate::toolbox::Reason;
use crate::tree::{Entry, Patch};

/// A directory with more entries than this is not spread over the top of the prefix.
const MAX_SPREAD: usize = 16;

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

    /// Constants that spell a path of the file's own package, or of one that it depends on.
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
        Ok(Vec::new())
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

        let by = self.layout.place(&file.path);
        self.keep(&path, &Reason::Named { by, path: path.to_string() });
        Some(text)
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

    /// A path with no room for a name after the prefix. A command is then looked for on `PATH`, and
    /// the prefix itself stands in for a directory.
    fn move_short(
        &mut self,
        file: &Reached,
        named: &NamedPath,
        text: &[u8],
        all: &[NamedPath],
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Option<Vec<u8>>> {
        let path = ImagePath::new(text);
        if is_command(&path) && named.is_whole {
            return Ok(Some([path.name(), b"\0"].concat()));
        }

        let names = self.names_in(&path);
        let is_listed = path.name().ends_with(b".d");
        if (1..=MAX_SPREAD).contains(&names.len())
            && !is_listed
            && let Some(moved) = self.spread(file, text, &names, assembly)?
        {
            return Ok(Some(moved));
        }

        if self.is_home_of_commands(file, &path, bytes) {
            return Ok(self.prefix_in_place_of(text));
        }

        // A file that also names what is in the directory goes by those names.
        let is_inside = |other: &NamedPath| {
            let other = ImagePath::new(other.literal());
            other != path && other.starts_with(&path) && self.is_movable(&other)
        };
        if !all.iter().any(is_inside) {
            self.doubt(file, Doubt::TooShort(path));
        }
        Ok(None)
    }

    /// Whether the file adds `/bin/NAME` to this directory, for a command that is in `/usr/bin` too.
    fn is_home_of_commands(&self, file: &Reached, directory: &ImagePath, bytes: &[u8]) -> bool {
        let mut commands = self.wanted_owner(&file.entry).into_iter().flat_map(|deb| &deb.commands);
        commands.any(|command| {
            let tail = [b"/bin/", command.name()].concat();
            self.view.trace(&directory.join(&tail)).is_some()
                && memmem::find(bytes, &[&tail[..], b"\0"].concat()).is_some()
        })
    }

    fn prefix_in_place_of(&self, text: &[u8]) -> Option<Vec<u8>> {
        let prefix = self.layout.prefix.to_string();
        let fits = prefix.len() <= ImagePath::new(text).as_bytes().len();
        fits.then(|| format!("{prefix:/<0$}", text.len()).into())
    }

    /// A directory that all packages share, to which the program adds a name of its own.
    fn move_shared(
        &mut self,
        file: &Reached,
        named: &NamedPath,
        all: &[NamedPath],
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Option<Vec<u8>>> {
        let directory = ImagePath::new(named.text);
        let is_shared = named.text.starts_with(b"/usr/")
            && self.layout.is_shared(&directory)
            && !self.rules.unmoved.covers(&directory);
        let Some(deb) = self.wanted_owner(&file.entry).filter(|_| is_shared) else {
            return Ok(None);
        };

        let paths = self.installed.siblings(deb).flat_map(|it| &it.paths);
        let mut own: Vec<&ImagePath> = paths.filter(|it| it.parent() == directory).collect();
        own.sort();
        own.dedup();
        own.retain(|path| {
            self.view.entry(path).is_some_and(|entry| entry.is_directory())
                && self.is_movable(path)
                && !all.iter().any(|other| ImagePath::new(other.text).starts_with(path))
                && memmem::find(bytes, path.name()).is_some()
        });
        if own.is_empty() {
            return Ok(None);
        }

        let by = self.layout.place(&file.path);
        let reason = Reason::Named { by, path: directory.to_string() };
        own.iter().for_each(|path| self.keep(path, &reason));
        let names: Vec<Vec<u8>> = own.iter().map(|path| path.name().to_vec()).collect();
        match Aliases::head(named.text) {
            Some(head) => self.alias(file, named.text, head, assembly).map(Some),
            None => self.spread(file, named.text, &names, assembly),
        }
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

    /// Links each of a directory's `names` at the top of the prefix, if all are free there.
    fn spread(
        &mut self,
        file: &Reached,
        text: &[u8],
        names: &[Vec<u8>],
        assembly: &mut Assembly,
    ) -> Result<Option<Vec<u8>>> {
        let (moved, directory) = (self.prefix_in_place_of(text), ImagePath::new(text));
        if moved.is_none() || names.iter().any(|name| assembly.aliases.is_reserved(name)) {
            return Ok(None);
        }

        let by = self.layout.place(&file.path);
        let reason = Reason::Named { by, path: directory.to_string() };
        for name in names {
            let place = self.layout.place(&directory.join(name));
            match assembly.aliases.claim(name, &place) {
                true => assembly.link(self.layout.prefix.join(name), &place, reason.clone())?,
                false => self.doubt(file, Doubt::Hidden(directory.join(name))),
            }
        }
        Ok(moved)
    }

    fn names_in(&self, directory: &ImagePath) -> Vec<Vec<u8>> {
        let paths = self.view.below(directory).into_iter().map(|(path, _)| path);
        let own = paths.filter(|it| it.parent() == *directory && !self.rules.exclude.covers(it));
        own.map(|path| path.name().to_vec()).collect()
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
