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
    /// How many settings, such as tokens, git already gets through its environment.
    pub git_config_count: usize,
    /// `PATH`, for a program that is started with no other variable.
    pub search_path: Option<OsString>,
    /// What `${NAME}` stands for in a Python requirement.
    pub variables: BTreeMap<String, String>,
}

/// Each stands in for the key of that name under `[apt]`.
#[derive(Clone, Default)]
pub struct AptSettings {
    pub mirror: Option<String>,
    pub security_mirror: Option<String>,
    pub snapshot: Option<String>,
    pub keyring: Option<String>,
}
