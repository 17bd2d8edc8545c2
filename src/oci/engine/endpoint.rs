//! Where an engine listens, found as Docker's and Podman's own clients find it.

use std::fmt::{self, Display};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::{redact, text};

pub const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// The context that stands for the variables, and has no files.
const DEFAULT_CONTEXT: &str = "default";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// `unix://PATH`, `tcp://HOST[:PORT]` or `ssh://[USER@]HOST[:PORT][/SOCKET]`.
    pub host: String,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    /// Holds `ca.pem`, and `cert.pem` with `key.pem`. Each may be absent.
    pub directory: PathBuf,
    pub verify: bool,
}

/// The variables that the engines' own clients read.
#[derive(Clone, Default)]
pub struct EngineSettings {
    /// `DOCKER_HOST`.
    pub docker_host: Option<String>,
    /// `DOCKER_CONTEXT`.
    pub context: Option<String>,
    /// `DOCKER_CONFIG`, or `~/.docker`.
    pub config_directory: PathBuf,
    /// From `DOCKER_TLS_VERIFY`, `DOCKER_TLS` and `DOCKER_CERT_PATH`.
    pub tls: Option<Tls>,
    /// `CONTAINER_HOST`.
    pub podman_host: Option<String>,
    /// `XDG_RUNTIME_DIR`, where an engine without root has its socket.
    pub runtime_directory: Option<PathBuf>,
}

impl Endpoint {
    /// Docker takes an address without a scheme for TCP.
    pub fn new(host: &str, tls: Option<Tls>) -> Self {
        let host = host.trim();
        let host = if host.contains("://") { host.to_owned() } else { format!("tcp://{host}") };
        Self { tls: tls.filter(|_| host.starts_with("tcp://")), host }
    }

    fn at(socket: &Path) -> Self {
        Self::new(&format!("unix://{}", socket.display()), None)
    }

    pub fn socket(&self) -> Option<&Path> {
        self.host.strip_prefix("unix://").map(Path::new)
    }
}

impl Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&redact::without_credentials(&self.host))
    }
}

impl EngineSettings {
    /// What the user named is taken whether or not it answers.
    pub fn docker(&self) -> Result<Endpoint> {
        if let Some(host) = &self.docker_host {
            return Ok(Endpoint::new(host, self.tls.clone()));
        }
        let context = match &self.context {
            Some(name) => Some(name.clone()),
            None => self.current_context()?,
        };
        match context.filter(|name| !name.is_empty() && name != DEFAULT_CONTEXT) {
            Some(name) => self.of_context(&name),
            None => Ok(self.local_docker()),
        }
    }

    /// Where Podman may be, likeliest first. Its users often point `DOCKER_HOST` at it.
    pub fn podman(&self) -> Vec<Endpoint> {
        if let Some(host) = &self.podman_host {
            return vec![Endpoint::new(host, None)];
        }
        let own = self.runtime_directory.as_deref().filter(|_| !is_root());
        let usual = Endpoint::at(&own.unwrap_or(Path::new("/run")).join("podman/podman.sock"));
        let shared = self.docker_host.iter().map(|host| Endpoint::new(host, self.tls.clone()));
        shared.chain([usual]).collect()
    }

    fn local_docker(&self) -> Endpoint {
        let rootless = self.runtime_directory.as_ref().map(|run| run.join("docker.sock"));
        match rootless.filter(|socket| socket.exists()) {
            Some(socket) if UnixStream::connect(DOCKER_SOCKET).is_err() => Endpoint::at(&socket),
            _ => Endpoint::at(Path::new(DOCKER_SOCKET)),
        }
    }

    fn current_context(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Config {
            current_context: Option<String>,
        }

        let config: Option<Config> = read_json(&self.config_directory.join("config.json"))?;
        Ok(config.and_then(|config| config.current_context))
    }

    fn of_context(&self, name: &str) -> Result<Endpoint> {
        let (contexts, id) = (self.config_directory.join("contexts"), Digest::of(name).hex());
        let meta: Option<serde_json::Value> =
            read_json(&contexts.join("meta").join(&id).join("meta.json"))?;
        let docker = &meta.unwrap_or_default()["Endpoints"]["docker"];
        let host = docker["Host"].as_str().ok_or_else(|| {
            error!(Engine, "there is no Docker context called {name:?}").help(
                "see `docker context ls`, then set DOCKER_CONTEXT or run `docker context use`",
            )
        })?;

        let directory = contexts.join("tls").join(&id).join("docker");
        let verify = docker["SkipTLSVerify"] != true;
        let uses_tls = directory.exists() || !verify;
        Ok(Endpoint::new(host, uses_tls.then_some(Tls { directory, verify })))
    }
}

/// `None` if the file is absent or empty, which Docker takes for no settings.
fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = if path.exists() { text::read(path)? } else { String::new() };
    if text.trim().is_empty() {
        return Ok(None);
    }
    serde_json::from_str(&text).map_err(|fault| {
        let malformed = error!(Config, "{} is malformed", path.display()).caused_by(fault);
        malformed.help("fix that file, or name the engine with DOCKER_HOST")
    })
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_goes_with_tcp_alone() {
        let tls = Some(Tls { directory: "certs".into(), verify: true });
        let bare = Endpoint::new("builder:2376", tls.clone());
        assert_eq!((&*bare.host, &bare.tls), ("tcp://builder:2376", &tls));
        assert_eq!(Endpoint::new("unix:///run/d.sock", tls).tls, None);
    }

    #[test]
    fn a_context_that_does_not_exist_is_not_replaced() {
        let settings = EngineSettings { context: Some("gone".into()), ..Default::default() };
        let error = settings.docker().unwrap_err();
        assert_eq!(error.to_string(), "there is no Docker context called \"gone\"");
    }
}
