//! Why a line is not TOML, where the parser's own words would not let anyone see it.

const TYPOGRAPHIC_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

/// The cause and its fix, for a line on which the parser stopped between `before` and `after`.
pub fn find(before: &str, after: &str) -> Option<(String, &'static str)> {
    let line = format!("{before}{after}");
    if line.starts_with("```") {
        return Some(("this is a Markdown fence".into(), "remove the lines that start with ```"));
    }
    if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)) {
        return Some(("this is an unresolved merge conflict".into(), "keep one of its two sides"));
    }
    if let Some(hidden) = line.chars().find(|&c| is_invisible(c)) {
        let cause =
            format!("there is an invisible character, U+{:04X}, in this line", u32::from(hidden));
        return Some((cause, "type the line again, with plain spaces"));
    }
    if let Some(quote) = line.chars().find(|c| TYPOGRAPHIC_QUOTES.contains(c)) {
        return Some((format!("{quote} is a typographic quote"), "write \" or '"));
    }
    // The parser stops just after the backslash, or after the `u` or `x` that follows it.
    before.chars().rev().take(2).any(|c| c == '\\').then(|| {
        let cause = "a backslash between double quotes starts an escape, and this is none";
        (cause.into(), "write / in a path, or put the text in 'single quotes'")
    })
}

fn is_invisible(c: char) -> bool {
    !c.is_ascii() && c.is_whitespace()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}
