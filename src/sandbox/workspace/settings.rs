//! The environment variables that steer workspaces. A blank one counts as unset.

use std::str::FromStr;

use super::names::Prefix;
use super::repo::{GitHost, PUBLIC_HOST};
use crate::support::error::{Context, Error, Result, error};
use crate::support::progress;

const OPEN_VSCODE: &str = "CODEX_WORKSPACE_OPEN_VSCODE_ENABLED";
const OPEN_VSCODE_DEPRECATED: &str = "CODEX_WORKSPACE_OPEN_VSCODE";

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn parsed<T: FromStr<Err = Error>>(name: &str) -> Result<Option<T>> {
    variable(name).map(|value| value.parse()).transpose().context(|| name)
}

pub fn prefix() -> Result<Prefix> {
    parsed("CODEX_WORKSPACE_PREFIX")?.map_or_else(|| "codex-ws".parse(), Ok)
}

pub fn git_host() -> Result<GitHost> {
    parsed("GITHUB_HOST")?.map_or_else(|| PUBLIC_HOST.parse(), Ok)
}

pub fn opens_vscode() -> Result<bool> {
    if variable(OPEN_VSCODE_DEPRECATED).is_some() {
        progress::warn(format_args!("{OPEN_VSCODE_DEPRECATED} is deprecated; use {OPEN_VSCODE}"));
    }
    let names = [OPEN_VSCODE, OPEN_VSCODE_DEPRECATED];
    let Some((name, value)) = names.iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(false);
    };
    match value.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err(error!(Usage, "{name} must be true or false, not {value:?}")),
    }
}
