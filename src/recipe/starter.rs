//! The recipe that `ohpack init` writes.

use std::path::{Path, PathBuf};

use super::source_file::SourceFile;
use super::written::WrittenRecipe;
use crate::support::error::{Result, error};
use crate::support::staging;

pub fn text(suite: &str) -> String {
    format!(
        r#"schema = 1
name = "sandbox"
base = "scratch"                  # any image, such as "alpine:3.22"
tools = ["tmux", "bash", "python"] # `ohpack tools` lists them

[apt]
suite = "{suite}"
packages = ["jq"]

# [[files]]
# from = "prompts"                # relative to this file
# to = "/openhands/agent/prompts"

[image]
cmd = ["bash"]

[[check]]
run = ["jq", "-n", "1 + 2"]
expect = "3"
"#
    )
}

/// A recipe of these tools alone, for a base or for `mount`.
pub fn of_tools(tools: &[String], suite: &str) -> Result<String> {
    let tools = toml_edit::Array::from_iter(tools.iter().map(|tool| tool.trim()));
    let text =
        format!("schema = 1\nname = \"agent\"\ntools = {tools}\n\n[apt]\nsuite = \"{suite}\"\n");

    let source = SourceFile { name: "--tools".into(), text: text.clone(), directory: None };
    WrittenRecipe::from_source("agent", source).map(|_| text)
}

/// `path` is the file, or a directory for it.
pub fn file(path: &Path) -> PathBuf {
    let is_directory = path.is_dir() || (!path.exists() && path.extension().is_none());
    if is_directory { path.join(super::DEFAULT_FILE) } else { path.to_owned() }
}

/// Returns the [`file`] that it wrote.
pub fn write(path: &Path, text: &str, replace: bool) -> Result<PathBuf> {
    let path = file(path);
    if path.exists() && !replace {
        return Err(error!(Conflict, "{} is there already", path.display())
            .help("name another file, or replace it with --force"));
    }
    staging::write(&path, text).map(|()| path)
}
