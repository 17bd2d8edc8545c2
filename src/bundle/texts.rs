//! Paths that are written in a package's scripts, modules and configuration files.

use memchr::memmem;

use super::applets;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::mentions::{is_in_comment, line_of};
use crate::bundle::elf::{self, NamedPath};
use crate::source::apt::is_command;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Node;

/// How much of a file shows whether it is text.
const SAMPLE: u64 = 512;

/// Larger texts are tables and word lists.
const MAX_TEXT: u64 = 4 << 20;

/// How the name of a variable ends if it says where a program is installed.
const INSTALL_VARIABLES: [&str; 6] =
    ["prefix", "bindir", "libdir", "datadir", "datarootdir", "libexecdir"];

impl Closure<'_> {
    /// For any file but ELF. Bytecode behind a `#!` line is treated as a compiled program is.
    pub(super) fn examine_text(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let is_licence = file.path.starts_with(&ImagePath::new("/usr/share/doc"));
        let is_wanted = self.wanted_owner(&file.entry).is_some() && !is_licence;
        let Some(content) = file.entry.content().filter(|_| is_wanted).cloned() else {
            return Ok(());
        };
        let head = content.head(SAMPLE)?;
        if !head.starts_with(b"#!") && head.contains(&0) {
            return self.examine_bytecode(file, &head, assembly);
        }
        if !head.starts_with(b"#!") && content.size() > MAX_TEXT {
            return Ok(());
        }

        let bytes = content.bytes()?;
        let is_text = memchr::memchr(0, &bytes).is_none();
        let is_program = head.starts_with(b"#!");
        if !is_text && !is_program {
            return Ok(());
        }
        let start = if is_program { memchr::memchr(b'\n', &bytes).unwrap_or(0) } else { 0 };
        let paths = elf::paths_in(&bytes, &(start..bytes.len()));
        if is_program || self.owner(&file.entry).is_some_and(|deb| self.chosen.is_whole(deb)) {
            self.keep_mentioned(file, &bytes, is_text);
        }

        if !is_text {
            let patches = self.move_named_paths(file, &paths, &bytes, assembly)?;
            file.entry.node = Node::File(content.patched(patches));
        } else if let Some(moved) = self.rewrite(file, &bytes, &paths, assembly) {
            file.entry.node = Node::File(moved.into());
        }
        Ok(())
    }

    /// For a line that a file holds in a form of its own. `None` if it has nothing to move.
    pub(super) fn rewrite_line(
        &mut self,
        file: &mut Reached,
        line: &str,
        assembly: &mut Assembly,
    ) -> Option<String> {
        self.wanted_owner(&file.entry)?;
        let paths = elf::paths_in(line.as_bytes(), &(0..line.len()));
        String::from_utf8(self.rewrite(file, line.as_bytes(), &paths, assembly)?).ok()
    }

    fn rewrite(
        &mut self,
        file: &mut Reached,
        bytes: &[u8],
        paths: &[NamedPath],
        assembly: &mut Assembly,
    ) -> Option<Vec<u8>> {
        let mut moves = self.install_directories(file, bytes);
        for named in paths {
            let before = &bytes[..named.offset];
            // After a quote, `/lib/x` is the tail of a path that is being put together.
            let is_short_root =
                [&b"/lib/"[..], b"/bin/", b"/sbin/"].iter().any(|it| named.text.starts_with(it));
            let is_tail =
                is_short_root && !before.last().is_some_and(|it| b" \t\n=(`".contains(it));
            if !is_tail && !is_in_comment(before) {
                let moved = self.written_path(file, named, assembly);
                let moved = moved.or_else(|| self.quoted_directory(file, named, bytes));
                let moved = moved.or_else(|| self.directory_before_variable(file, named, bytes));
                moves.extend(moved.map(|(old, new)| (named.offset, old, new)));
            }
        }
        moves.sort();
        moves.dedup_by_key(|(offset, ..)| *offset);

        let (mut moved, mut copied) = (Vec::new(), 0);
        for (offset, old, new) in &moves {
            file.changed("written path", old.escape_ascii(), new);
            moved.extend([&bytes[copied..*offset], new.as_bytes()].concat());
            copied = offset + old.len();
        }
        (!moves.is_empty()).then(|| [&moved, &bytes[copied..]].concat())
    }

    /// The text to replace, and its place in the prefix.
    fn written_path<'t>(
        &mut self,
        file: &Reached,
        named: &NamedPath<'t>,
        assembly: &mut Assembly,
    ) -> Option<(&'t [u8], ImagePath)> {
        let path = ImagePath::new(named.text);
        let is_run = file.entry.is_executable() || file.path.starts_with(&ImagePath::new("/etc"));
        if is_command(&path)
            && is_run
            && !self.rules.unmoved.covers(&path)
            && let Some(place) = applets::place_of(path.name(), &self.layout, self.rules, assembly)
        {
            self.keep_named(file, &path);
            return Some((named.text, place));
        }

        if file.entry.is_executable() && self.is_command_in_bin(file, &path) {
            self.keep_named(file, &path);
            return Some((named.text, self.layout.place(&path)));
        }

        let text = self.reach(file, named)?;
        let text = text.strip_suffix(b"/").unwrap_or(text);
        Some((text, self.layout.place(&ImagePath::new(text))))
    }

    /// As in `SHELL=/bin/bash`. Unlike a program's strings, a script shows that this is no tail.
    fn is_command_in_bin(&self, script: &Reached, path: &ImagePath) -> bool {
        let is_assumed = || self.supplier(path).is_some_and(|it| it.is_essential);
        let is_declared = || self.owner(&script.entry).is_some_and(|deb| self.declares(deb, path));
        path.parent().as_bytes() == b"/bin"
            && (is_assumed() || is_declared())
            && self.is_movable(path)
    }

    /// Assignments in a script such as `prefix=/usr`, from which it builds its other paths.
    fn install_directories<'t>(
        &self,
        file: &Reached,
        bytes: &'t [u8],
    ) -> Vec<(usize, &'t [u8], ImagePath)> {
        let assignment = |offset: usize| {
            let rest = &bytes[offset..];
            let value = &rest[..rest.iter().take_while(|&&it| elf::is_path_byte(it)).count()];
            let value = value.strip_suffix(b"/").unwrap_or(value);
            let path = ImagePath::new(value);

            let line = str::from_utf8(line_of(&bytes[..offset])).ok()?.to_ascii_lowercase();
            let name = line.trim_end_matches(['"', '\'', ' ']).strip_suffix('=')?.trim_end();
            let is_ours = INSTALL_VARIABLES.iter().any(|it| name.ends_with(it))
                && !name.contains(['#', '-'])
                && !name.ends_with("default_prefix")
                && !value.starts_with(b"/usr/local")
                && self.layout.is_shared(&path)
                && !self.rules.unmoved.covers(&path);
            is_ours.then(|| (offset, value, self.layout.place(&path)))
        };
        let offsets = memmem::find_iter(bytes, "/usr").filter(|_| file.entry.is_executable());
        offsets.filter_map(assignment).collect()
    }
}
