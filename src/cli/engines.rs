//! The flag and the variables that say where the engines are, and which to use.

use clap::builder::PossibleValue;

use super::variables::{path_in, variable};
use crate::oci::engine::{EngineSettings, Tls};
use crate::sandbox::{EngineKind, Host, Needs, Runner};
use crate::support::error::{Result, error};
use crate::support::store::Store;

#[derive(clap::Args)]
pub struct EngineArgs {
    /// What runs the sandbox
    #[arg(long, value_enum, default_value = "auto", env = "OHPACK_ENGINE")]
    engine: Choice,
    /// The most processes and threads that a sandbox may have, or `unlimited` [default: 512]
    #[arg(long, value_name = "N", env = "OHPACK_PIDS")]
    #[arg(value_parser = parse_pids)]
    pids: Option<Pids>,
}

/// `None` for no limit.
type Pids = Option<u64>;

fn parse_pids(text: &str) -> Result<Pids> {
    let number = text.parse().ok().filter(|most| (16..=4_000_000).contains(most));
    match number {
        None if text != "unlimited" => {
            Err(error!(Usage, "expected a number from 16 to 4000000, or `unlimited`"))
        }
        _ => Ok(number),
    }
}

impl EngineArgs {
    /// What a command without limits of its own asks for.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        needs.limits.pids = self.pids.unwrap_or(needs.limits.pids);
        needs
    }

    pub fn runner(&self, needs: &Needs, store: &Store) -> Result<Runner> {
        Runner::choose(self.engine.0, needs, &host(), store)
    }
}

#[derive(Clone, Copy)]
struct Choice(Option<EngineKind>);

impl clap::ValueEnum for Choice {
    fn value_variants<'a>() -> &'a [Self] {
        use EngineKind::{Crun, Docker, Podman, Runc};
        &[Self(None), Self(Some(Runc)), Self(Some(Crun)), Self(Some(Docker)), Self(Some(Podman))]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self.0 {
            Some(kind) => PossibleValue::new(kind.name()),
            None => PossibleValue::new("auto")
                .help("The first of the others that starts a container and enforces the limits"),
        })
    }
}

pub fn host() -> Host {
    let search_path = std::env::split_paths(&path_in("PATH").unwrap_or_default()).collect();
    Host { search_path, engines: settings() }
}

pub fn settings() -> EngineSettings {
    let in_home = || std::env::home_dir().unwrap_or_default().join(".docker");
    let config_directory = path_in("DOCKER_CONFIG").unwrap_or_else(in_home);

    let certificates = path_in("DOCKER_CERT_PATH").unwrap_or(config_directory.clone());
    // A later run, in another directory, may have to remove what this one leaves.
    let directory = std::path::absolute(&certificates).unwrap_or(certificates);
    let verify = variable("DOCKER_TLS_VERIFY").is_some();
    let uses_tls = verify || variable("DOCKER_TLS").is_some();

    EngineSettings {
        docker_host: variable("DOCKER_HOST"),
        context: variable("DOCKER_CONTEXT"),
        config_directory,
        tls: uses_tls.then_some(Tls { directory, verify }),
        podman_host: variable("CONTAINER_HOST"),
        runtime_directory: path_in("XDG_RUNTIME_DIR"),
    }
}
