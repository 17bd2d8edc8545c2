//! The environment variables that steer workspaces. A blank one counts as unset.

use std::path::PathBuf;
use std::str::FromStr;

use crate::cli::engines;
use crate::sandbox::workspace::{
    Auth, AuthSource, GitHost, HostPaths, PUBLIC_HOST, Prefix, TOKEN_VARIABLES, Workspaces,
};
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

pub fn connect() -> Result<Workspaces> {
    Workspaces::connect(prefix()?, &engines::settings())
}

pub fn auth() -> Result<Auth> {
    let host = git_host()?;
    let source = match variable("CODEX_WORKSPACE_AUTH").as_deref() {
        None | Some("auto") => AuthSource::Auto,
        Some("env") => AuthSource::Variables,
        Some("gh") => AuthSource::Gh,
        Some("none") => AuthSource::None,
        Some(_) => return Err(error!(Usage, "CODEX_WORKSPACE_AUTH is auto, gh, env or none")),
    };
    Ok(Auth { host, source, tokens: TOKEN_VARIABLES.into_iter().filter_map(variable).collect() })
}

pub fn host_paths() -> Result<HostPaths> {
    Ok(HostPaths {
        home: std::env::home_dir().filter(|home| home.is_absolute()),
        secrets: absolute_path("CODEX_SECRET_DIR_HOST")?,
        config: absolute_path("CODEX_CONFIG_DIR_HOST")?,
        zsh_private: absolute_path("CODEX_ZSH_PRIVATE_DIR_HOST")?,
    })
}

fn absolute_path(name: &str) -> Result<Option<PathBuf>> {
    match variable(name).map(PathBuf::from) {
        Some(path) if path.is_relative() => {
            Err(error!(Usage, "{name} is {path:?}, which is not absolute")
                .help("give the path as the host knows it, such as \"$HOME/NAME\""))
        }
        path => Ok(path),
    }
}

pub fn toolbox_image() -> Result<String> {
    variable("OHPACK_TOOLBOX_IMAGE").ok_or_else(|| {
        error!(Usage, "--toolbox needs OHPACK_TOOLBOX_IMAGE")
            .help("set it to an image that `ohpack build` made")
    })
}

fn git_host() -> Result<GitHost> {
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
