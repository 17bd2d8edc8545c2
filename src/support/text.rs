//! Text from people and for people: what editors save, sizes, and lists.

use std::path::Path;

pub use super::printable::{printable, printable_lines};
use crate::support::error::{Context, Result, error};

/// How many items a message names. Every key of a recipe's table fits.
const LISTED: usize = 24;

/// Reads a text file as [`decode`] does.
pub fn read(path: &Path) -> Result<String> {
    decode(&fs_err::read(path)?).context(|| path.display())
}

/// Decodes UTF-8, or what a byte order mark names, and turns every line ending into `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    decode_as(encoding_rs::UTF_8, bytes)
}

/// [`decode`], for a format that has its own way to state an encoding.
pub fn decode_as(encoding: &'static encoding_rs::Encoding, bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = encoding.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed || text.contains('\0') {
        let line = text.lines().take_while(|line| !line.contains(['\u{fffd}', '\0'])).count() + 1;
        return Err(error!(Syntax, "line {line} is not UTF-8").help("save the file as UTF-8"));
    }
    Ok(text)
}

/// A size in the decimal units that registries and Docker show.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

/// Parses `1500`, `200MB` or `1.5GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    let malformed = || error!(Usage, "{text:?} is not a size such as 500MB or 2GiB");
    let unit_start = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);

    let number: f64 = number.trim().parse().map_err(|_| malformed())?;
    let factor = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        _ if number < 0.0 => return Err(malformed()),
        "" => 1_u64,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "t" => 1_000_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        "ti" => 1 << 40,
        _ => return Err(malformed()),
    };
    Ok((number * factor as f64) as u64)
}

/// The candidate that `wrong` most likely misspells.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&wrong, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Decodes a URL's `%XX`.
pub fn unescape_url(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Joins the first items with commas and counts the rest, so that a message fits on a screen.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    list_first(LISTED, items)
}

/// [`list`], naming `most` items.
pub fn list_first<T: ToString>(most: usize, items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = join(items.by_ref().take(most));
    match items.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}

/// Joins all the items with commas, for a result that must be whole.
pub fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `BYTES` bytes that nobody can guess.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|fault| error!(Io, "no random numbers: {fault}"))?;
    Ok(hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let utf16: Vec<u8> = "\u{feff}a\r\né".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["a\né".as_bytes(), "\u{feff}a\r\né".as_bytes(), &utf16] {
            assert_eq!(decode(saved).unwrap(), "a\né");
        }
    }

    #[test]
    fn a_byte_that_is_not_utf8_is_reported_at_its_line() {
        assert_eq!(decode(b"a\r\nb\r\ncaf\xe9").unwrap_err().to_string(), "line 3 is not UTF-8");
        assert_eq!(decode(b"a\0b\0").unwrap_err().to_string(), "line 1 is not UTF-8");
    }

    #[test]
    fn a_long_list_counts_what_it_does_not_name() {
        assert_eq!(list_first(2, 1..=5), "1, 2 and 3 more");
        assert!(list(0..5000).ends_with("22, 23 and 4976 more"));
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(parse_size("1.5 MB").unwrap(), 1_500_000);
        assert_eq!(parse_size("2GiB").unwrap(), 2 << 30);
        assert!(parse_size("-1").is_err() && parse_size("5 parsecs").is_err());
    }
}
