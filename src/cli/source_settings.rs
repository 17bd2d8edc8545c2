//! The environment variables that sources heed.

use super::variables::{path_in, variable};
use crate::source::Settings;
use crate::source::settings::AptSettings;
use crate::support::text;

pub fn read() -> Settings {
    let is_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    // uv does not read pip's variable, which counts unless one of its own is set.
    let uv_has_index = variable("UV_DEFAULT_INDEX").or(variable("UV_INDEX_URL")).is_some();
    let npmrc = path_in("NPM_CONFIG_USERCONFIG").or_else(|| path_in("npm_config_userconfig"));
    let npmrc = npmrc.or_else(|| Some(std::env::home_dir()?.join(".npmrc")));

    Settings {
        apt: AptSettings {
            mirror: variable("OHPACK_APT_MIRROR"),
            security_mirror: variable("OHPACK_APT_SECURITY_MIRROR"),
            snapshot: variable("OHPACK_APT_SNAPSHOT"),
            keyring: variable("OHPACK_APT_KEYRING"),
        },
        conda_channel: variable("OHPACK_CONDA_CHANNEL"),
        python_index: variable("PIP_INDEX_URL").filter(|_| !uv_has_index),
        npmrc: npmrc.and_then(|path| text::read(&path).ok()).unwrap_or_default(),
        git_config_count: variable("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0),
        search_path: std::env::var_os("PATH"),
        variables: std::env::vars_os().filter_map(is_text).collect(),
    }
}
