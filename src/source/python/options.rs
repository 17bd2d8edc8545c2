//! The options of a requirements file, in every spelling that pip takes: `-r file`, `-rfile`,
//! `--requirement=file`, `--requirem "a file"`, and several to a line.

use std::fmt::{self, Display};

use crate::support::error::{Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

const WITH_VALUE: [&str; 10] = [
    "--requirement",
    "--constraint",
    "--editable",
    "--find-links",
    "--index-url",
    "--extra-index-url",
    "--no-binary",
    "--only-binary",
    "--trusted-host",
    "--use-feature",
];
const SWITCHES: [&str; 4] = ["--no-index", "--pre", "--prefer-binary", "--require-hashes"];
const ALIASES: [(&str, &str); 6] = [
    ("-r", "--requirement"),
    ("-c", "--constraint"),
    ("-e", "--editable"),
    ("-f", "--find-links"),
    ("-i", "--index-url"),
    ("--pypi-url", "--index-url"),
];

pub struct PipOption {
    /// The long one, in full.
    pub name: &'static str,
    pub value: String,
    /// What stands before the value: as it was written, where uv takes that.
    lead: String,
}

/// The options on a line that starts with one.
pub fn parse(mut line: &str) -> Result<Vec<PipOption>> {
    let mut options = Vec::new();
    while !line.is_empty() {
        let (flag, rest) = split_flag(line);
        let name = full_name(flag, line)?;
        let (value, after) = split_value(rest.strip_prefix('=').unwrap_or(rest))?;
        match (WITH_VALUE.contains(&name), value.is_empty()) {
            (true, true) => return Err(error!(Recipe, "{flag} needs a value")),
            (false, false) => return Err(error!(Recipe, "{flag} takes no value")),
            _ => {}
        }

        let is_short = !flag.starts_with("--");
        let separator = if !is_short && rest.starts_with('=') { '=' } else { ' ' };
        let lead = format!("{}{separator}", if is_short { flag } else { name });
        options.push(PipOption { name, value, lead });
        line = after;
    }
    Ok(options)
}

/// As a line for uv, which takes one option to a line and no abbreviation.
impl Display for PipOption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(format!("{}{}", self.lead, self.value).trim_end())
    }
}

fn split_flag(line: &str) -> (&str, &str) {
    let end = match line.starts_with("--") {
        true => line.find(|c: char| c == '=' || c.is_whitespace()),
        false => line.char_indices().nth(2).map(|(at, _)| at),
    };
    line.split_at(end.unwrap_or(line.len()))
}

/// A value runs up to the next option, or to its closing quote.
fn split_value(text: &str) -> Result<(String, &str)> {
    let start = text.trim_start();
    if let Some(quote) = start.chars().next().filter(|c| ['"', '\''].contains(c)) {
        let (value, after) = start[1..]
            .split_once(quote)
            .ok_or_else(|| error!(Recipe, "this {quote} is never closed"))?;
        return Ok((value.into(), after.trim_start()));
    }

    let mut dashes = text.match_indices('-').map(|(at, _)| at);
    let next = dashes.find(|&at| text[..at].ends_with(char::is_whitespace));
    let (value, after) = text.split_at(next.unwrap_or(text.len()));
    Ok((value.trim().into(), after))
}

fn full_name(flag: &str, line: &str) -> Result<&'static str> {
    let names = || WITH_VALUE.into_iter().chain(SWITCHES);
    let alias = ALIASES.into_iter().find(|(alias, _)| *alias == flag).map(|(_, name)| name);
    if let Some(name) = alias.or_else(|| names().find(|name| *name == flag)) {
        return Ok(name);
    }

    let longer: Vec<&str> = names().filter(|it| flag.len() > 2 && it.starts_with(flag)).collect();
    let unknown = |help: String| {
        let line = without_credentials(line);
        error!(Recipe, "`{line}` is neither a requirement nor an option").help(help)
    };
    match (&longer[..], text::nearest(flag, names()).filter(|_| flag.len() > 2)) {
        ([name], _) => Ok(name),
        ([], Some(nearest)) => Err(unknown(format!("did you mean {nearest}?"))),
        ([], None) => {
            Err(unknown("write one requirement to a line, with no dash before it".into()))
        }
        _ => Err(unknown(format!("write one of {} in full", text::list(&longer)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_means_the_same() {
        for line in [
            "-r a b.txt",
            "-ra b.txt",
            "-r\ta b.txt",
            "-r 'a b.txt'",
            "--requirement=a b.txt",
            "--requirement  a b.txt",
            "--requirem=\"a b.txt\"",
        ] {
            let [option] = &parse(line).unwrap()[..] else { panic!("{line}") };
            assert_eq!((option.name, &*option.value), ("--requirement", "a b.txt"), "{line}");
        }
    }

    #[test]
    fn uv_gets_one_option_to_a_line_in_a_spelling_that_it_takes() {
        let line = "-ihttp://a.test/x-y --pre --extra='http://b.test' --no-bin :all:";
        let lines: Vec<String> = parse(line).unwrap().iter().map(ToString::to_string).collect();
        let expected = [
            "-i http://a.test/x-y",
            "--pre",
            "--extra-index-url=http://b.test",
            "--no-binary :all:",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_wrong_option_is_explained() {
        for (line, explanation) in [
            ("- six", "no dash"),
            ("-é", "no dash"),
            ("--indx-url x", "did you mean --index-url?"),
            ("--no x", "--no-binary, --no-index"),
            ("-r", "needs a value"),
            ("--pre six", "takes no value"),
            ("-r 'a", "never closed"),
        ] {
            let said = parse(line).err().unwrap().describe();
            assert!(said.contains(explanation), "{said}");
        }
    }
}
