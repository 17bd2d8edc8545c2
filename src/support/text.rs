//! Text from people and for people: decoding what editors save, and showing it safely.

use std::borrow::Cow;
use std::path::Path;

use crate::support::error::{Context, Result, error};

/// Reads a text file as [`decode`] does.
pub fn read(path: &Path) -> Result<String> {
    decode(&fs_err::read(path)?).context(|| path.display())
}

/// Decodes UTF-8 or UTF-16, drops a byte order mark, and turns every line ending into `\n`.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes)?,
        [1..=0xff, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0, 1..=0xff, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => decode_utf8(bytes)?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn decode_utf8(bytes: &[u8]) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|fault| {
        let valid = &bytes[..fault.utf8_error().valid_up_to()];
        let line = memchr::memchr_iter(b'\n', valid).count() + 1;
        error!(Syntax, "line {line} is not UTF-8").help("save the file as UTF-8")
    })
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units)
        .ok()
        .filter(|_| rest.is_empty())
        .ok_or_else(|| error!(Syntax, "this is not text").help("save the file as UTF-8"))
}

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
    let query = text.replace('+', "%2b").replace('&', "%26").replace('=', "%3d");
    url::form_urlencoded::parse(query.as_bytes()).map(|(decoded, _)| decoded).collect()
}

/// Joins items with commas.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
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
        for saved in ["a\né".as_bytes(), "\u{feff}a\r\né".as_bytes(), &utf16, &utf16[2..]] {
            assert_eq!(decode(saved).unwrap(), "a\né");
        }
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(parse_size("1.5 MB").unwrap(), 1_500_000);
        assert_eq!(parse_size("2GiB").unwrap(), 2 << 30);
        assert!(parse_size("-1").is_err() && parse_size("5 parsecs").is_err());
    }
}
