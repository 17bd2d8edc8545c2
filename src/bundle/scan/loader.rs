//! The words by which a file speaks to the loader, which in the prefix is not the base's.

use std::ops::Range;

use memchr::memmem;

use super::paths::{is_in_comment, line_of};
use super::reference::{Reference, Site};
use crate::bundle::elf::loader::VARIABLES;

/// What may stand before a command in a shell script.
const COMMAND_LEADS: [&[u8]; 7] = [b"$(", b"`", b"|", b";", b"&&", b"if", b"!"];

/// The loader's variables within `range`, if it preloads anything.
pub fn variables(bytes: &[u8], range: Range<usize>) -> Vec<Reference> {
    let part = &bytes[range.clone()];
    if memmem::find(part, b"LD_PRELOAD").is_none() {
        return Vec::new();
    }

    let is_name = |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_uppercase() || *it == b'_');
    let mut found = Vec::new();
    for (name, _) in VARIABLES {
        let places = memmem::find_iter(part, name);
        let whole =
            |&at: &usize| !is_name(part[..at].last()) && !is_name(part.get(at + name.len()));
        let reference = |at| Reference::new(name, range.start + at, Site::LoaderVariable);
        found.extend(places.filter(whole).map(reference));
    }
    found
}

/// Where a script runs `ldd` by its plain name. The base's would ask the base's loader.
pub fn ldd(script: &[u8]) -> impl Iterator<Item = Reference> {
    let is_run = |&at: &usize| {
        let before = line_of(&script[..at]).trim_ascii();
        !is_in_comment(before)
            && (before.is_empty() || COMMAND_LEADS.iter().any(|lead| before.ends_with(lead)))
    };
    memmem::find_iter(script, "ldd ").filter(is_run).map(|at| Reference::new("ldd", at, Site::Ldd))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::scan::paths::literals;

    #[test]
    fn variables_count_only_whole_and_beside_a_preload() {
        for (text, expected) in [
            ("LD_LIBRARY_PATH=a LD_PRELOAD=b", "LD_LIBRARY_PATH LD_PRELOAD"),
            ("LD_LIBRARY_PATH=a", ""),
            ("OLD_PRELOAD=$LD_PRELOAD DYLD_LIBRARY_PATH LD_PRELOAD_32", "LD_PRELOAD"),
        ] {
            assert_eq!(literals(&variables(text.as_bytes(), 0..text.len())), expected);
        }
    }

    #[test]
    fn ldd_counts_only_as_a_command() {
        for (text, count) in
            [("a=$(ldd b)\n  ldd c", 2), ("# a | ldd b", 0), ("echo ldd a; pldd b", 0)]
        {
            assert_eq!(ldd(text.as_bytes()).count(), count, "{text}");
        }
    }
}
