//! Commands and libraries that a file names without a directory.
//!
//! Any word could be one, so only those of the file's own package and its direct dependencies count.

use memchr::memmem;

use super::closure::{Closure, Reached};
use crate::bundle::elf::is_path_byte;
use crate::support::record::Reason;

impl Closure<'_> {
    pub(super) fn keep_mentioned(&mut self, file: &Reached, bytes: &[u8], is_text: bool) {
        let Some(deb) = self.wanted_owner(&file.entry) else { return };
        let suppliers = self.needs_of(deb).into_iter().chain([deb]);

        for path in suppliers.flat_map(|it| it.commands.iter().chain(&it.libraries)) {
            let name = path.name();
            let is_mention = |at: usize| {
                let (before, after) = (&bytes[..at], &bytes[at + name.len()..]);
                if is_text { is_word(before, after) } else { starts_a_string(before, after) }
            };
            let is_open = !self.has_seen(path) && !self.rules.exclude.covers(path);
            if is_open && memmem::find_iter(bytes, name).any(is_mention) {
                let (by, name) = (self.layout.place(&file.path), name.escape_ascii().to_string());
                self.keep(path, &Reason::Named { by, path: name });
            }
        }
    }
}

fn is_word(before: &[u8], after: &[u8]) -> bool {
    let ends_here = |byte: Option<&u8>| !byte.is_some_and(|&it| is_path_byte(it));
    ends_here(before.last()) && ends_here(after.first()) && !is_in_comment(before)
}

/// A string of its own, or a command line.
fn starts_a_string(before: &[u8], after: &[u8]) -> bool {
    let ends = [&b"\0"[..], b" -", b" %"];
    before.ends_with(b"\0") && ends.iter().any(|end| after.starts_with(end))
}

/// Whether the line that `before` ends in starts with `#`.
pub fn is_in_comment(before: &[u8]) -> bool {
    line_of(before).trim_ascii_start().starts_with(b"#")
}

pub fn line_of(before: &[u8]) -> &[u8] {
    &before[memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..]
}
