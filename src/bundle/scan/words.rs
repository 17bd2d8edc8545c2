//! Asking whether a scanned file holds a name. Any word could be one, so they are not listed.

use memchr::memmem;

use super::paths::{is_in_comment, is_path_byte, leading_path, line_of};
use crate::support::tree::Bytes;

/// As long as a variable gets, with its braces.
const MAX_VARIABLE: usize = 64;

/// After these a word is a command. After the others it is one only if arguments follow.
const PIPES: [&str; 4] = [" |", "$(", "&&", "=`"];
const STARTS: [&str; 11] = ["=C", "do", ";", "`", "\"", "'", "(", "|", "if", "then", "exec"];
const ARGUMENTS: [&str; 5] = [" -", " $", " \"$", " '", " <"];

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

    /// Whether `text` is there, and the name that it ends in goes no further.
    pub fn has_word_ending(&self, text: &[u8]) -> bool {
        let next = |at: usize| self.bytes().get(at + text.len());
        memmem::find_iter(self.bytes(), text)
            .any(|at| !next(at).is_some_and(|&it| is_path_byte(it)))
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

    /// Whether its `#!` line names a shell. Other languages have functions such as `join` and `dir`.
    pub fn is_shell(&self) -> bool {
        let line = self.bytes().split(|&it| it == b'\n').next().unwrap_or_default();
        line.split(|it| b"/ ".contains(it)).any(|it| [&b"sh"[..], b"bash", b"dash"].contains(&it))
    }

    /// Whether a script has it where a command goes: in a shell's line, or at the start of a string.
    pub fn runs(&self, name: &[u8]) -> bool {
        let bytes = self.bytes();
        memmem::find_iter(bytes, name).any(|at| {
            let (before, after) = (line_of(&bytes[..at]), &bytes[at + name.len()..]);
            let lead = before.trim_ascii_end();
            let has_arguments = ARGUMENTS.iter().any(|it| after.starts_with(it.as_bytes()));
            let is_piped = PIPES.iter().any(|it| lead.ends_with(it.as_bytes()));
            let starts = lead.is_empty() || STARTS.iter().any(|it| lead.ends_with(it.as_bytes()));
            let ends = after.first().is_none_or(|it| b" \n)`|;".contains(it));
            let is_value = ["'", "\""].iter().any(|quote| {
                let name = before.strip_suffix(format!("={quote}").as_bytes());
                name.is_some_and(|it| it.last().is_some_and(u8::is_ascii_uppercase))
                    && after.starts_with(quote.as_bytes())
            });
            ((is_piped && ends) || (starts && has_arguments) || is_value) && !is_in_comment(before)
        })
    }

    /// Whether a script runs it, or a variable of its name, with an option such as `--label`.
    pub fn gives_long_option(&self, name: &[u8]) -> bool {
        let is_name = |word: &[u8]| {
            let word = word.rsplit(|it| b"(`".contains(it)).next().unwrap_or(word);
            let letters: Vec<u8> =
                word.iter().copied().filter(|it| !b"\"${}".contains(it)).collect();
            letters.eq_ignore_ascii_case(name)
        };
        let is_long = |word: &[u8]| match word.strip_prefix(b"--") {
            Some(b"help" | b"version") => false,
            // The shell's `mktemp` has it.
            Some(rest) if rest.starts_with(b"tmpdir") => false,
            Some(rest) => rest.first().is_some_and(u8::is_ascii_lowercase),
            None => word == b"-printf",
        };
        let lines = self.bytes().split(|&it| it == b'\n').filter(|it| !is_in_comment(it));
        lines.flat_map(|line| line.split(|it| b"|;&".contains(it))).any(|command| {
            let words = command.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty());
            let mut words =
                words.skip_while(|it| [&b"if"[..], b"then", b"!", b"exec"].contains(it));
            words.next().is_some_and(is_name) && words.any(is_long)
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
    fn a_long_option_counts_for_the_command_that_gets_it() {
        for (text, expected) in [
            ("zcat a | \"$GREP\" -h --label=a", true),
            ("x=$(grep --only-matching a)", true),
            ("grep a | b --long", false),
            ("grep -- a; grep --version", false),
            ("echo use grep --label", false),
        ] {
            let words = Words::from(Bytes::Owned(text.into()));
            assert_eq!(words.gives_long_option(b"grep"), expected, "{text}");
        }
    }

    #[test]
    fn a_word_is_run_only_where_a_command_goes() {
        for (text, expected) in [
            ("a | join", true),
            ("x=$(join a b)", true),
            ("  join -t, a b", true),
            ("system(\"join $a\")", true),
            ("JOIN='join'", true),
            ("mode='join'", false),
            ("join the list", false),
            ("x = join(a)", false),
            ("a|join|b) ;;", false),
            ("# a | join", false),
        ] {
            assert_eq!(Words::from(Bytes::Owned(text.into())).runs(b"join"), expected, "{text}");
        }
    }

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
