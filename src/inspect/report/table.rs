//! Aligned columns for the terminal.

use std::io::{self, Write};

use crate::support::text;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Writes a heading and its rows, or nothing if there are none. Every cell is made printable.
pub fn section<const N: usize>(
    out: &mut dyn Write,
    heading: &str,
    aligns: [Align; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    if !rows.is_empty() {
        writeln!(out, "\n{heading}")?;
    }
    write(out, "  ", aligns, rows)
}

pub fn write<const N: usize>(
    out: &mut dyn Write,
    indent: &str,
    aligns: [Align; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let printable = |row: [String; N]| row.map(|cell| text::printable(&cell).into_owned());
    let rows: Vec<[String; N]> = rows.into_iter().map(printable).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_PADDING)
    });

    for row in &rows {
        let cells = row.iter().zip(aligns).zip(widths).map(|((cell, align), width)| match align {
            Align::Left => format!("{cell:<width$}"),
            Align::Right => format!("{cell:>width$}"),
        });
        writeln!(out, "{indent}{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// One long cell must not push every other row off the screen.
const MAX_PADDING: usize = 60;

/// Cuts `text` to `limit` characters.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
