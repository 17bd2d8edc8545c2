//! What the sources are told of the environment. A recipe's own keys win over these.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// It holds credentials, and so has no `Debug`.
#[derive(Clone, Default)]
pub struct Settings {
    pub apt: AptSettings,
    pub conda: CondaSettings,
    pub uv: UvSettings,
    /// The host is not Linux, so a step that needs one of the toolbox's programs is left out.
    pub skips_linux_programs: bool,
    /// The text of the user's `.npmrc`, for its tokens.
    pub npmrc: String,
    /// How many settings, such as tokens, git already gets through its environment.
    pub git_config_count: usize,
    /// `PATH`, for a program that is started with no other variable.
    pub search_path: Option<OsString>,
    /// What `${NAME}` stands for in a Python requirement.
    pub variables: BTreeMap<String, String>,
}

/// pip's and npm's way to keep a token out of a file is `${NAME}`. One that is unset stays.
pub fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.fold(text.to_owned(), |text, name| match variables.get(name) {
        Some(value) => text.replace(&format!("${{{name}}}"), value),
        None => text,
    })
}

/// The first four stand in for the keys of those names under `[apt]`.
#[derive(Clone, Default)]
pub struct AptSettings {
    pub mirror: Option<String>,
    pub security_mirror: Option<String>,
    pub snapshot: Option<String>,
    pub keyring: Option<String>,
    /// The file that `APT_CONFIG` names.
    pub config: Option<std::path::PathBuf>,
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: String,
}

#[derive(Clone, Default)]
pub struct CondaSettings {
    /// Stands in for the default channel.
    pub channel: Option<String>,
    /// Each `.condarc` that there may be. A later one wins, and the two values below win over all.
    pub files: Vec<PathBuf>,
    pub channel_alias: Option<String>,
    pub ssl_verify: Option<String>,
    /// The text of the user's `.netrc`.
    pub netrc: String,
}

#[derive(Clone, Default)]
pub struct UvSettings {
    /// The one that was installed with ohpack. Otherwise `PATH` is searched.
    pub program: Option<PathBuf>,
    /// The user's and the system's `uv.toml`, or the one file that a variable names.
    pub files: Vec<PathBuf>,
    /// Whether uv also looks for a project's settings.
    pub reads_project: bool,
    /// pip's index, unless one of uv's own variables names one.
    pub pip_index: Option<String>,
    /// uv's further indexes and pip's, with spaces between them, if pip has any.
    pub extra_indexes: Option<String>,
}
