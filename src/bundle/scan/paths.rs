//! Finding absolute paths among any bytes.

use std::ops::Range;

use memchr::memmem;

use super::reference::{Reference, Site};
use crate::support::path::ImagePath;

const ROOTS: [&str; 7] = ["/usr/", "/etc/", "/lib/", "/opt/", "/var/lib/", "/bin/", "/sbin/"];

/// What may stand right before a path although it could be part of one.
const LEAD_INS: [&[u8]; 2] = [b":-", b"://"];
const OPTIONS: [&[u8]; 2] = [b"-I", b"-L"];

/// Those that start in `range`, in their order, as a binary file has them.
pub fn strings(bytes: &[u8], range: Range<usize>) -> Vec<Reference> {
    let found = ROOTS.iter().flat_map(|root| memmem::find_iter(&bytes[range.clone()], root));
    let mut offsets: Vec<usize> =
        found.map(|at| range.start + at).filter(|&at| starts_a_path(&bytes[..at])).collect();
    offsets.sort_unstable();

    let read = |offset: usize| {
        let text = leading_path(&bytes[offset..]);
        let next = bytes.get(offset + text.len());
        let is_whole =
            next == Some(&0) && !bytes[..offset].last().is_some_and(u8::is_ascii_graphic);
        let is_pattern = next.is_some_and(|next| b"%*?${".contains(next));
        let rest = &bytes[offset + text.len()..];
        if ImagePath::new(text).as_bytes() == b"/usr/local/share"
            && rest.starts_with(b":/usr/share")
        {
            return Reference::new("/usr/local/share", offset, Site::DataDirectories);
        }
        Reference { is_pattern, ..Reference::new(text, offset, Site::String { is_whole }) }
    };
    offsets.into_iter().map(read).collect()
}

pub fn leading_path(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().take_while(|&&byte| is_path_byte(byte)).count()]
}

pub fn is_path_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._+-@".contains(&byte)
}

/// The start of the line that `before` ends in.
pub fn line_of(before: &[u8]) -> &[u8] {
    &before[memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)..]
}

pub fn is_in_comment(before: &[u8]) -> bool {
    line_of(before).trim_ascii_start().starts_with(b"#")
}

/// Not the tail of `%s/lib/x`, `${prefix}/etc/x` or `~/lib/x`.
fn starts_a_path(mut before: &[u8]) -> bool {
    while let Some(rest) = OPTIONS.iter().find_map(|option| before.strip_suffix(*option)) {
        before = rest;
    }
    let is_tail = before.last().is_some_and(|&last| is_path_byte(last) || b"})~".contains(&last));
    !is_tail || LEAD_INS.iter().any(|lead_in| before.ends_with(lead_in))
}

#[cfg(test)]
pub fn literals(references: &[Reference]) -> String {
    let texts = references.iter().map(|it| it.literal().escape_ascii().to_string());
    texts.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_of_options_takes_no_stack() {
        let text = ["-I".repeat(1 << 20), "/usr/a".into()].concat();
        assert_eq!(strings(text.as_bytes(), 0..text.len()).len(), 1);
    }

    #[test]
    fn paths_are_found_in_lists_options_and_defaults_but_not_as_tails() {
        for (text, expected) in [
            ("/usr/a:/etc/b", "/usr/a /etc/b"),
            ("-I/usr/c a-L/usr/x", "/usr/c"),
            ("${X:-/usr/d} file:///usr/e", "/usr/d /usr/e"),
            ("/usr/e/f-%s", "/usr/e"),
            ("%s/lib/x $p/etc/x ~/bin/x /home/x", ""),
        ] {
            assert_eq!(literals(&strings(text.as_bytes(), 0..text.len())), expected);
        }
    }
}
