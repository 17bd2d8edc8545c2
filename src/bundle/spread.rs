//! Compiled-in paths that an alias alone cannot move: those that are too short for one, and the
//! directories that all packages share. The top of the prefix stands in for them.

use memchr::memmem;

use super::aliases::Aliases;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::doubts::Doubt;
use crate::bundle::elf::NamedPath;
use crate::source::apt::is_command;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;

/// A directory with more entries than this is not spread over the top of the prefix.
const MAX_SPREAD: usize = 16;

impl Closure<'_> {
    /// A path with no room for a name after the prefix. A command is then looked for on `PATH`, and
    /// the prefix itself stands in for a directory.
    pub(super) fn move_short(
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
            // The bare name suits only a search of `PATH`, so the whole one is tried for too.
            self.doubt(file, Doubt::TooShort(path.clone()));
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
    pub(super) fn move_shared(
        &mut self,
        file: &Reached,
        named: &NamedPath,
        all: &[NamedPath],
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Option<Vec<u8>>> {
        let directory = ImagePath::new(named.text);
        let is_shared = self.is_shared_and_free(named);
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
}
