//! The recipe that `ohpack init` writes.

use std::path::{Path, PathBuf};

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
