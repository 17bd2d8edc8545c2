//! The environment variables that sources heed.

use std::path::PathBuf;

use super::variables::{path_in, variable};
use crate::source::Settings;
use crate::source::settings::{AptSettings, CondaSettings, UvSettings};
use crate::support::text;

pub fn read() -> Settings {
    let is_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let npmrc = path_in("NPM_CONFIG_USERCONFIG").or_else(|| path_in("npm_config_userconfig"));
    let npmrc = npmrc.or_else(|| Some(std::env::home_dir()?.join(".npmrc")));

    Settings {
        apt: AptSettings {
            mirror: variable("OHPACK_APT_MIRROR"),
            security_mirror: variable("OHPACK_APT_SECURITY_MIRROR"),
            snapshot: variable("OHPACK_APT_SNAPSHOT"),
            keyring: variable("OHPACK_APT_KEYRING"),
            config: path_in("APT_CONFIG"),
            // As apt does, in lower case alone.
            http_proxy: variable("http_proxy"),
            https_proxy: variable("https_proxy"),
            no_proxy: variable("no_proxy").or_else(|| variable("NO_PROXY")).unwrap_or_default(),
        },
        conda: conda(),
        uv: uv(),
        skips_linux_programs: !cfg!(target_os = "linux")
            || variable("OHPACK_SKIP_LINUX_PROGRAMS").is_some(),
        npmrc: npmrc.and_then(|path| text::read(&path).ok()).unwrap_or_default(),
        git_config_count: variable("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0),
        search_path: std::env::var_os("PATH"),
        variables: std::env::vars_os().filter_map(is_text).collect(),
    }
}

/// The files and the variables that conda and mamba read.
fn conda() -> CondaSettings {
    let home = std::env::home_dir();
    let folders = [
        Some(PathBuf::from("/etc/conda")),
        Some(PathBuf::from("/var/lib/conda")),
        path_in("MAMBA_ROOT_PREFIX"),
        config_home().map(|it| it.join("conda")),
        config_home().map(|it| it.join("mamba")),
        home.as_ref().map(|it| it.join(".conda")),
        home.as_ref().map(|it| it.join(".mamba")),
    ];
    let names = [".condarc", "condarc", ".mambarc", "mambarc"];
    let mut files: Vec<PathBuf> =
        folders.iter().flatten().flat_map(|folder| names.map(|name| folder.join(name))).collect();
    files.extend(home.iter().flat_map(|it| [it.join(".condarc"), it.join(".mambarc")]));
    files.extend(["CONDARC", "MAMBARC"].into_iter().filter_map(path_in));

    let netrc = path_in("NETRC").or(home.map(|it| it.join(".netrc")));
    let either = |name| variable(&format!("MAMBA_{name}")).or(variable(&format!("CONDA_{name}")));
    CondaSettings {
        channel: variable("OHPACK_CONDA_CHANNEL"),
        files,
        channel_alias: either("CHANNEL_ALIAS"),
        ssl_verify: either("SSL_VERIFY"),
        netrc: netrc.and_then(|path| text::read(&path).ok()).unwrap_or_default(),
    }
}

fn uv() -> UvSettings {
    // `uv tool install` and pipx put only ohpack on PATH, as a link into its environment.
    let executable = std::env::current_exe().and_then(|it| it.canonicalize()).ok();
    let program = executable.map(|it| it.with_file_name("uv")).filter(|it| it.is_file());

    let is_off = |value: String| ["0", "false", "no", "off"].contains(&&*value.to_lowercase());
    let (named, searches) =
        (path_in("UV_CONFIG_FILE"), variable("UV_NO_CONFIG").is_none_or(is_off));
    let reads_project = searches && named.is_none();
    let file = |folder: PathBuf| folder.join("uv/uv.toml");
    let folders = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into());
    let mut systems = std::env::split_paths(&folders).chain(["/etc".into()]).map(file);
    let usual = config_home().map(file).into_iter().chain(systems.find(|it| it.is_file()));

    // uv does not read pip's variables.
    let has_index = variable("UV_DEFAULT_INDEX").or(variable("UV_INDEX_URL")).is_some();
    let extra_indexes = variable("PIP_EXTRA_INDEX_URL").map(|pips| {
        let all = format!("{} {pips}", variable("UV_EXTRA_INDEX_URL").unwrap_or_default());
        all.split_whitespace().collect::<Vec<_>>().join(" ")
    });
    UvSettings {
        program,
        files: named.into_iter().chain(usual.filter(|_| reads_project)).collect(),
        reads_project,
        pip_index: variable("PIP_INDEX_URL").filter(|_| !has_index),
        extra_indexes,
    }
}

fn config_home() -> Option<PathBuf> {
    path_in("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}
