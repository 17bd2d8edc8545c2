//! Binary files that are not ELF: an interpreter's bytecode, or an image of its memory.

use super::reference::Reference;
use super::{Format, paths};

/// How the formats start that have checksums or indexes over their strings.
const WITH_CHECKSUMS: [&[u8]; 6] =
    [b"PK", b"JM", b"\x1f\x8b", b"\x89PNG", b"!<arch>", b"SQLite format"];

/// m4's frozen state is text, but each string in it follows its length.
const FROZEN_M4: &[u8] = b"# This is a frozen state file";

/// Whether a path in it has to keep its length.
pub fn is_binary(head: &[u8]) -> bool {
    head.contains(&0) || head.starts_with(FROZEN_M4)
}

pub fn has_checksums(head: &[u8]) -> bool {
    WITH_CHECKSUMS.iter().any(|magic| head.starts_with(magic))
}

pub fn scan(bytes: &[u8]) -> (Format, Vec<Reference>) {
    (Format::Bytecode, paths::strings(bytes, 0..bytes.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_end_in_nul_or_follow_its_length() {
        for (bytes, expected) in [
            (&b"\0/usr/lib/a\0"[..], "/usr/lib/a"),
            (b"\x0a/usr/lib/a\x06/etc/b\x80", "/usr/lib/a /etc/b"),
            (b"\0src/usr/lib/a\0", ""),
        ] {
            assert_eq!(paths::literals(&scan(bytes).1), expected);
        }
    }
}
