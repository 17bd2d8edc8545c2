//! Absolute paths that are compiled into a file, or written in it.

use std::ops::Range;

use memchr::memmem;

use super::Elf;

const ROOTS: [&str; 7] = ["/usr/", "/etc/", "/lib/", "/opt/", "/var/lib/", "/bin/", "/sbin/"];

/// What may stand right before a path although it could be part of one.
const LEAD_INS: [&[u8]; 2] = [b":-", b"://"];
const OPTIONS: [&[u8]; 2] = [b"-I", b"-L"];

#[derive(Clone, Copy)]
pub struct NamedPath<'a> {
    pub offset: usize,
    pub text: &'a [u8],
    /// Whether a format or a glob goes on from here, as in `/usr/share/x/font-%s`.
    pub is_pattern: bool,
    /// Whether it is all of a C string.
    pub is_whole: bool,
}

impl<'a> NamedPath<'a> {
    /// The part that is sure to be a path.
    pub fn literal(&self) -> &'a [u8] {
        match self.is_pattern {
            true => &self.text[..memchr::memrchr(b'/', self.text).unwrap_or(0)],
            false => self.text,
        }
    }
}

/// In the order of the file. The loader's own strings, the interpreter and run path, are left out.
pub fn named_paths<'a>(elf: &Elf, bytes: &'a [u8]) -> Vec<NamedPath<'a>> {
    let slots = elf.interpreter.iter().chain(elf.run_path.iter().map(|run_path| &run_path.slot));
    let loaders: Vec<_> = slots.map(super::Slot::range).collect();

    let mut paths: Vec<_> = elf.segments.iter().flat_map(|it| paths_in(bytes, it)).collect();
    paths.retain(|path| !loaders.iter().any(|it| it.contains(&path.offset)));
    paths.sort_by_key(|path| path.offset);
    paths.dedup_by_key(|path| path.offset);
    paths
}

/// Those in one range of any file, in their order.
pub fn paths_in<'a>(bytes: &'a [u8], range: &Range<usize>) -> Vec<NamedPath<'a>> {
    let found = ROOTS.iter().flat_map(|root| memmem::find_iter(&bytes[range.clone()], root));
    let mut offsets: Vec<usize> =
        found.map(|at| range.start + at).filter(|&at| starts_a_path(&bytes[..at])).collect();
    offsets.sort_unstable();

    let read = |offset: usize| {
        let length = bytes[offset..].iter().take_while(|&&byte| is_path_byte(byte)).count();
        let next = bytes.get(offset + length);
        NamedPath {
            offset,
            text: &bytes[offset..offset + length],
            is_pattern: next.is_some_and(|next| b"%*?${".contains(next)),
            is_whole: next == Some(&0) && !bytes[..offset].last().is_some_and(u8::is_ascii_graphic),
        }
    };
    offsets.into_iter().map(read).collect()
}

/// Not the tail of `%s/lib/x`, `${prefix}/etc/x` or `~/lib/x`.
fn starts_a_path(mut before: &[u8]) -> bool {
    while let Some(rest) = OPTIONS.iter().find_map(|option| before.strip_suffix(*option)) {
        before = rest;
    }
    let is_tail = before.last().is_some_and(|&last| is_path_byte(last) || b"})~".contains(&last));
    !is_tail || LEAD_INS.iter().any(|lead_in| before.ends_with(lead_in))
}

pub fn is_path_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._+-@".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_of_options_takes_no_stack() {
        let text = ["-I".repeat(1 << 20), "/usr/a".into()].concat();
        assert_eq!(paths_in(text.as_bytes(), &(0..text.len())).len(), 1);
    }

    #[test]
    fn paths_are_found_in_lists_options_and_defaults_but_not_as_tails() {
        let text = b"/usr/a:/etc/b -I/usr/c ${X:-/usr/d} /usr/e/f-%s %s/lib/x $p/etc/x a-L/usr/x";
        let found = paths_in(text, &(0..text.len()));
        let found: Vec<_> =
            found.iter().map(|it| it.literal().escape_ascii().to_string()).collect();
        assert_eq!(found, ["/usr/a", "/etc/b", "/usr/c", "/usr/d", "/usr/e"]);
    }
}
