//! What the sources are told of the environment. A recipe's own keys win over these.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// It holds credentials, and so has no `Debug`.
#[derive(Clone, Default)]
pub struct Settings {
    pub apt: AptSettings,
    pub conda_channel: Option<String>,
    /// The index that uv is to use, where it has not been given one itself.
    pub python_index: Option<String>,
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

/// Each stands in for the key of that name under `[apt]`.
#[derive(Clone, Default)]
pub struct AptSettings {
    pub mirror: Option<String>,
    pub security_mirror: Option<String>,
    pub snapshot: Option<String>,
    pub keyring: Option<String>,
}
