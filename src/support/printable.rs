//! Making any text safe to show: it cannot drive the terminal, or fill it.

use std::borrow::Cow;
use std::io::{self, Write};

/// Escapes control characters, so that a name from an image cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unsafe_char = |c: char| c.is_control() || reorders(c);
    if !text.contains(unsafe_char) {
        return text.into();
    }

    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_char(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// [`printable`] for a message that has lines of its own.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Leaves out the middle of a text that would not fit on a screen. Causes stand at either end.
pub fn shortened(text: String) -> String {
    const END: usize = 2000;
    if text.len() <= 2 * END + 100 {
        return text;
    }
    let (head, tail) = (text.floor_char_boundary(END), text.ceil_char_boundary(text.len() - END));
    format!("{} [{} bytes left out] {}", &text[..head], tail - head, &text[tail..])
}

/// Passes text on as [`printable`] does, but keeps its line feeds and tabs. Each write must be
/// whole characters, as those of `write!` are.
pub struct PrintableWriter<W>(pub W);

impl<W: Write> Write for PrintableWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const KEPT: [char; 2] = ['\n', '\t'];
        for piece in String::from_utf8_lossy(bytes).split_inclusive(KEPT) {
            let (text, end) = piece.split_at(piece.trim_end_matches(KEPT).len());
            self.0.write_all(printable(text).as_bytes())?;
            self.0.write_all(end.as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_escapes_every_control_character_but_line_feeds_and_tabs() {
        let mut out = PrintableWriter(Vec::new());
        let name = "é\x1b[2J\r\u{9b}\u{202e}";
        write!(out, "a\t{name}\n\nb").unwrap();
        out.write_all(b"\x9b").unwrap();

        let written = String::from_utf8(out.0).unwrap();
        assert_eq!(written, "a\té\\u{1b}[2J\\r\\u{9b}\\u{202e}\n\nb\u{fffd}");
    }
}
