//! Asking whether a scanned file holds a name. Any word could be one, so they are not listed.

use memchr::memmem;

use super::paths::{is_in_comment, is_path_byte, leading_path};
use crate::support::tree::Bytes;

/// As long as a variable gets, with its braces.
const MAX_VARIABLE: usize = 64;

#[derive(Default)]
pub struct Words(Option<Bytes>);

impl From<Bytes> for Words {
    fn from(bytes: Bytes) -> Self {
        Self(Some(bytes))
    }
}

impl Words {
    pub fn bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn has(&self, text: &[u8]) -> bool {
        memmem::find(self.bytes(), text).is_some()
    }

    /// Whether a C string ends in `start` and `name`. With a `start` of NUL, that is all of it.
    pub fn has_string(&self, start: &str, name: &[u8]) -> bool {
        self.has(&[start.as_bytes(), name, b"\0"].concat())
    }

    /// As a word outside comments, or in a binary file as a string or the start of a command line.
    pub fn mentions(&self, name: &[u8], is_text: bool) -> bool {
        let bytes = self.bytes();
        let ends_a_word = |byte: Option<&u8>| !byte.is_some_and(|&it| is_path_byte(it));
        memmem::find_iter(bytes, name).any(|at| {
            let (before, after) = (&bytes[..at], &bytes[at + name.len()..]);
            if is_text {
                ends_a_word(before.last()) && ends_a_word(after.first()) && !is_in_comment(before)
            } else {
                let ends = [&b"\0"[..], b" -", b" %"];
                before.ends_with(b"\0") && ends.iter().any(|end| after.starts_with(end))
            }
        })
    }

    pub fn quotes(&self, name: &[u8]) -> bool {
        memmem::find_iter(self.bytes(), name).any(|at| self.is_quoted(at, name.len()))
    }

    pub fn is_quoted(&self, offset: usize, length: usize) -> bool {
        let (before, after) = (self.bytes()[..offset].last(), self.bytes().get(offset + length));
        before == after && matches!(before, Some(b'"' | b'\''))
    }

    /// Whether the byte at `offset` is in a sentence, such as a line of help.
    pub fn is_in_prose(&self, offset: usize) -> bool {
        let (before, after) = self.bytes().split_at(offset);
        let is_same_string = |byte: &&u8| **byte != 0;
        let before = before.iter().rev().take_while(is_same_string);
        before.chain(after.iter().take_while(is_same_string)).any(u8::is_ascii_whitespace)
    }

    /// The `NAME` of a `${variable}/NAME` that starts at `offset`.
    pub fn name_after_variable(&self, offset: usize) -> Option<&[u8]> {
        let rest = self.bytes().get(offset..)?;
        let end = rest.iter().take(MAX_VARIABLE).position(|it| b"/ \n".contains(it))?;
        let name = rest[end..].strip_prefix(b"/").filter(|_| b"$#%{".contains(&rest[0]))?;
        leading_path(name).split(|&it| it == b'/').next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_a_word_in_text_and_the_start_of_a_string_elsewhere() {
        for (bytes, is_text, expected) in [
            ("x=$(m4 a)", true, true),
            ("am4 m4.conf", true, false),
            (" # run m4", true, false),
            ("\0m4\0", false, true),
            ("\0m4 -P\0", false, true),
            ("\0no m4\0", false, false),
        ] {
            let words = Words::from(Bytes::Owned(bytes.into()));
            assert_eq!(words.mentions(b"m4", is_text), expected, "{bytes:?}");
        }
    }
}
