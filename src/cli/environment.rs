//! The settings that come from environment variables, as typed values.

use std::env::home_dir;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use ureq::Proxy;

use super::variables::{path_in, variable};
use crate::build::publish::github::Actions;
use crate::support::error::{Context, Result, error};
use crate::support::store::UnpackLimits;
use crate::support::text;

/// The first of these that holds an address is used.
const PROXIES: [&str; 6] =
    ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

/// Some CI services give a job a terminal, and keep every frame of a bar in its log.
pub fn wants_progress_bars() -> bool {
    let in_ci = variable("CI").is_some_and(|value| !matches!(&*value, "0" | "false"));
    io::stderr().is_terminal() && !in_ci
}

pub fn cache_directory() -> Result<PathBuf> {
    path_in("OHPACK_CACHE_DIR")
        .or_else(|| Some(path_in_or_home("XDG_CACHE_HOME", ".cache")?.join("ohpack")))
        .ok_or_else(|| {
            error!(Io, "there is no home directory to keep the cache in")
                .help("set OHPACK_CACHE_DIR to a directory that you can write to")
        })
}

pub fn unpack_limits() -> Result<UnpackLimits> {
    let size = |name| variable(name).map(|it| text::parse_size(&it)).transpose().context(|| name);
    Ok(UnpackLimits { entries: size("OHPACK_MAX_ENTRIES")?, bytes: size("OHPACK_MAX_LAYER_SIZE")? })
}

pub fn proxy() -> Option<Proxy> {
    PROXIES.into_iter().filter_map(variable).find_map(|address| Proxy::new(&address).ok())
}

pub fn no_proxy() -> String {
    variable("NO_PROXY").or_else(|| variable("no_proxy")).unwrap_or_default()
}

/// Where `docker login` and `podman login` keep credentials, the most specific first.
pub fn auth_files() -> Vec<PathBuf> {
    let candidates = [
        path_in("REGISTRY_AUTH_FILE"),
        path_in_or_home("DOCKER_CONFIG", ".docker").map(|it| it.join("config.json")),
        path_in("XDG_RUNTIME_DIR").map(|it| it.join("containers/auth.json")),
        podman_directory().map(|it| it.join("auth.json")),
    ];
    candidates.into_iter().flatten().collect()
}

/// Where Podman and Docker keep each registry's certificates.
pub fn certificate_directories() -> Vec<PathBuf> {
    let of_system = ["/etc/containers", "/etc/docker"].map(PathBuf::from);
    podman_directory().into_iter().chain(of_system).map(|it| it.join("certs.d")).collect()
}

pub fn github_actions() -> Actions {
    let repository = variable("GITHUB_SERVER_URL").zip(variable("GITHUB_REPOSITORY"));
    Actions {
        commit: variable("GITHUB_SHA"),
        tag: variable("GITHUB_REF").and_then(|it| Some(it.strip_prefix("refs/tags/")?.to_owned())),
        repository_url: repository.map(|(server, name)| format!("{server}/{name}")),
        output_file: path_in("GITHUB_OUTPUT"),
        summary_file: path_in("GITHUB_STEP_SUMMARY"),
    }
}

/// The time that a reproducible build is to state, in seconds since 1970.
pub fn source_date() -> Result<Option<u64>> {
    let parse = |text: String| {
        let malformed = |_| error!(Usage, "SOURCE_DATE_EPOCH is {text:?}, not seconds since 1970");
        text.trim().parse().map_err(malformed)
    };
    variable("SOURCE_DATE_EPOCH").filter(|text| !text.trim().is_empty()).map(parse).transpose()
}

fn podman_directory() -> Option<PathBuf> {
    Some(path_in_or_home("XDG_CONFIG_HOME", ".config")?.join("containers"))
}

fn path_in_or_home(name: &str, below_home: &str) -> Option<PathBuf> {
    path_in(name).or_else(|| Some(home_dir()?.join(below_home)))
}
