//! One requirement: PEP 508's form, or the bare path or URL that pip also takes.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use pep508_rs::{ExtraName, MarkerTree, PackageName, Pep508Error, Pep508Url, VersionOrUrl};

use crate::support::error::{Error, Result, error};
use crate::support::redact::without_credentials;
use crate::support::text::unescape_url;

const ARCHIVES: [&str; 3] = [".whl", ".tar.gz", ".zip"];

pub type Requirement = pep508_rs::Requirement<Location>;

/// What follows the `@`, as it is written. The library's own type would read the environment.
#[derive(Debug)]
pub struct Location(String);

/// A package on this host.
#[derive(Debug, PartialEq)]
pub struct LocalPath {
    pub path: PathBuf,
    pub extras: Vec<ExtraName>,
}

/// What we need to know of a line before uv gets it.
pub struct Specifier {
    pub local: Option<LocalPath>,
    pub marker: MarkerTree,
}

impl Specifier {
    /// A relative path starts at `directory`.
    pub fn parse(line: &str, directory: &Path) -> Result<Self> {
        let (subject, marker) = match is_path(line, directory) && directory.join(line).exists() {
            true => (line, None),
            false => split_marker(without_options(line)),
        };
        marker.map_or(Ok(()), check_operators)?;
        let marker = marker.map(MarkerTree::parse_str).transpose().map_err(malformed(line))?;
        Ok(Self { local: local_path(subject, directory)?, marker: marker.unwrap_or_default() })
    }
}

/// PEP 508's form alone, as in a package's metadata.
pub fn requirement(text: &str) -> Result<Requirement> {
    check_names(text)?;
    split_marker(text).1.map_or(Ok(()), check_operators)?;
    text.parse().map_err(malformed(text))
}

/// The library panics at a name or an extra that ends in punctuation.
fn check_names(text: &str) -> Result<()> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let end = text.find(|c: char| !is_in_name(c) && !c.is_whitespace() && !"[,".contains(c));
    let mut names = text[..end.unwrap_or(text.len())].split(|c| !is_in_name(c));

    let Some(name) = names.find(|it| !it.is_empty() && it.parse::<PackageName>().is_err()) else {
        return Ok(());
    };
    Err(error!(
        Recipe,
        "`{}` is not a requirement: `{name}` is not a name",
        without_credentials(text)
    )
    .help("a name begins and ends with a letter or a digit"))
}

/// It panics too at `'a' ~= os_name`.
fn check_operators(marker: &str) -> Result<()> {
    let versions = ["'", "\"", "python_version", "python_full_version", "implementation_version"];
    let is_version = |operand: &str| versions.iter().any(|it| operand.trim_start().starts_with(it));
    match marker.split("~=").skip(1).all(is_version) {
        true => Ok(()),
        false => Err(error!(Recipe, "`{}` is not a marker: ~= compares versions", marker.trim())),
    }
}

fn local_path(subject: &str, directory: &Path) -> Result<Option<LocalPath>> {
    let brackets = subject.rfind('[').filter(|_| subject.ends_with(']'));
    let (bare, extras) = subject.split_at(brackets.unwrap_or(subject.len()));

    let (location, extras) = if is_path(bare, directory) || is_url(bare) {
        (bare.to_owned(), requirement(&format!("package{extras}"))?.extras)
    } else {
        match requirement(subject)? {
            Requirement { version_or_url: Some(VersionOrUrl::Url(url)), extras, .. } => {
                (url.0, extras)
            }
            _ => return Ok(None),
        }
    };

    let path = match location.strip_prefix("file:") {
        Some(rest) => Some(path_in_url(rest)),
        None => is_path(&location, directory).then(|| location.into()),
    };
    Ok(path.map(|path| LocalPath { path, extras }))
}

/// `url` is what follows `file:`.
fn path_in_url(url: &str) -> PathBuf {
    let (path, fragment) = url.split_once('#').unwrap_or((url, ""));
    let path = path.strip_prefix("//localhost").or(path.strip_prefix("//")).unwrap_or(path);

    let mut path = PathBuf::from(unescape_url(path));
    path.extend(fragment.split('&').find_map(|it| it.strip_prefix("subdirectory=")));
    path
}

fn is_path(text: &str, directory: &Path) -> bool {
    let may_be_one = text.contains('/') || ARCHIVES.iter().any(|it| text.ends_with(it));
    text.starts_with(['.', '/']) || (may_be_one && directory.join(text).exists())
}

fn is_url(text: &str) -> bool {
    let is_scheme = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    text.starts_with("file:") || text.split_once("://").is_some_and(|(it, _)| is_scheme(it))
}

/// Without `--hash` and the like, which are uv's to read.
fn without_options(line: &str) -> &str {
    let mut starts = line.match_indices("--").map(|(at, _)| &line[..at]);
    starts.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line).trim_end()
}

/// A remote URL may hold a semicolon, so there a marker's needs a space beside it.
fn split_marker(text: &str) -> (&str, Option<&str>) {
    let separates = |(before, after): &(&str, &str)| {
        !before.contains("://")
            || before.contains("file:")
            || before.ends_with(char::is_whitespace)
            || after.starts_with(char::is_whitespace)
    };
    let mut splits = text.match_indices(';').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(separates).map_or((text, None), |(before, after)| (before.trim_end(), Some(after)))
}

/// The library's error is not kept: it repeats the line, credentials and all.
fn malformed(text: &str) -> impl FnOnce(Pep508Error<Location>) -> Error {
    move |fault| {
        let said =
            without_credentials(&format!("`{text}` is not a requirement: {}", fault.message));
        error!(Recipe, "{said}")
            .help("write NAME, NAME==VERSION, NAME @ URL, or a path that starts with . or /")
    }
}

impl Pep508Url for Location {
    type Err = Infallible;

    fn parse_url(url: &str, _: Option<&Path>) -> Result<Self, Infallible> {
        Ok(Self(url.into()))
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(line: &str) -> Result<Specifier> {
        Specifier::parse(line, Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    #[test]
    fn paths_are_told_from_requirements() {
        for (line, path, extras) in [
            ("./lib", "./lib", ""),
            ("./my lib[A_b, c] ; os_name == 'posix'", "./my lib", "a-b c"),
            ("src/source[a]", "src/source", "a"),
            ("own[a] @ file:///a%20b", "/a b", "a"),
            ("own @ ../lib", "../lib", ""),
            ("file:///a#egg=own&subdirectory=b", "/a/b", ""),
            ("file:lib[a]", "lib", "a"),
        ] {
            let extras = extras.split_whitespace().map(|it| it.parse().unwrap()).collect();
            assert_eq!(parse(line).unwrap().local, Some(LocalPath { path: path.into(), extras }));
        }
        for line in [
            "src",
            "own @ git+file:///a",
            "git+https://git.test/a;b@v1#egg=own",
            "six==1.16 ; python_version > '3'  --hash=sha256:00",
        ] {
            assert_eq!(parse(line).unwrap().local, None, "{line}");
        }
    }

    #[test]
    fn a_marker_is_found_after_every_form() {
        for subject in ["./lib ", "./lib", "own @ file:///lib", "file:///lib[a] ", "six"] {
            let marker = parse(&format!("{subject};sys_platform=='win32'")).unwrap().marker;
            assert_eq!(marker.try_to_string().unwrap(), "sys_platform == 'win32'");
        }
    }

    #[test]
    fn a_malformed_line_is_quoted_without_its_password() {
        for line in ["six=1", "six- >=1", "six[a-]", "./lib ; linux", "a b @ https://u:pw@x.test"] {
            let said = parse(line).err().unwrap().describe();
            assert!(said.contains("is not a requirement") && !said.contains("pw"), "{said}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn no_line_panics(
            subject in r"(a|1|é|[-_.,;@ \[\]()/*]|==|~=|file:){0,8}",
            sides in proptest::array::uniform2("os_name|python_version|extra|'a'|'3'|'3\\.\\*'|'é'|''"),
            operator in "==|~=|<|!=|===|in|not in",
        ) {
            let _ = parse(&subject);
            let _ = parse(&format!("a ; {} {operator} {}", sides[0], sides[1]));
        }
    }
}
