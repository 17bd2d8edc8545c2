//! `NAME@VERSION` in `tools`, and the placeholder in a definition that takes the version.

use super::source_file::SourceFile;
use crate::support::error::{Result, error};

const PLACEHOLDER: &str = "@TOOL_VERSION@";

/// What pins a version for pip, for apt and conda, and for npm. Unpinned, it goes too.
const OPERATORS: [&str; 3] = ["==", "=", "@"];

/// The tool, and its version if it has one. An `@` may also be part of a path.
pub fn split(tool: &str) -> (&str, Option<&str>) {
    match tool.rsplit_once('@') {
        Some((name, version)) if !version.contains('/') && !version.ends_with(".toml") => {
            (name, Some(version))
        }
        _ => (tool, None),
    }
}

pub fn fill_in(source: SourceFile, version: Option<&str>) -> Result<SourceFile> {
    let SourceFile { name, text, .. } = &source;
    let text = match version {
        Some(version) if !is_version(version) => {
            return Err(error!(Recipe, "{version:?} is not a version, such as 1.2.3"));
        }
        Some(_) if !text.contains(PLACEHOLDER) => {
            return Err(error!(Recipe, "{name} cannot be pinned: it has no {PLACEHOLDER}")
                .help("`ohpack lock` pins every package; under [apt], NAME=VERSION pins one"));
        }
        Some(version) => text.replace(PLACEHOLDER, version),
        None => OPERATORS
            .iter()
            .fold(text.clone(), |text, it| text.replace(&format!("{it}{PLACEHOLDER}"), "")),
    };

    if text.contains(PLACEHOLDER) {
        return Err(error!(Recipe, "{name} needs a version").help("add @VERSION to its name"));
    }
    Ok(SourceFile { text, ..source })
}

/// It goes into the definition's text, so nothing in it may mean anything to TOML.
fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+.-*~".contains(c))
}
