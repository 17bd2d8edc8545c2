//! Lasting workspaces on a Docker engine: a container and three volumes each, named and labelled
//! as the `codex-workspace` launcher has always done.
//!
//! Every [`Workspace`] comes from [`Workspaces`], which hands out only containers that carry our
//! label and prefix. No other container can be entered, reset or removed.

mod claim;
mod command;
mod config_copy;
mod create;
mod editor;
mod image;
mod mounts;
mod names;
mod origin;
mod plan;
mod prompt;
mod remove;
mod repo;
mod reset;
mod session;
mod signals;
mod token;
mod tunnel;
mod unsaved;

use std::collections::HashMap;

use bollard::errors::Error as EngineFault;
use bollard::query_parameters::ListContainersOptions;
use serde::Serialize;

pub use mounts::HostPaths;
pub use names::{Prefix, TunnelName};
pub use plan::{Plan, Request};
pub use repo::{GitHost, PUBLIC_HOST};
pub use reset::{RemoteRef, Scope};
pub use token::{Auth, AuthSource, TOKEN_VARIABLES};

use crate::oci::engine::{Engine, EngineSettings};
use crate::support::error::{Context, Result, error};
use names::label;
use signals::Signals;

/// The account that owns the work, and its places.
const USER: &str = "codex";
const ROOT: &str = "0";
const HOME: &str = "/home/codex";
const WORK: &str = "/work";
const CODEX_HOME: &str = "/home/codex/.codex";
const PRIVATE_CHECKOUT: &str = "/home/codex/.private";

/// The workspaces of one prefix on one engine.
pub struct Workspaces {
    engine: Engine,
    prefix: Prefix,
    signals: Signals,
}

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub state: String,
    pub repo: Option<String>,
    pub image: String,
    pub created_at: String,
}

impl Workspaces {
    pub fn connect(prefix: Prefix, engines: &EngineSettings) -> Result<Self> {
        let signals = Signals::listen()?;
        Ok(Self { engine: Engine::docker(engines)?, prefix, signals })
    }

    /// Sorted by name, stopped ones too.
    pub fn list(&self) -> Result<Vec<Summary>> {
        let filters = HashMap::from([("label".into(), vec![format!("{}=1", label::WORKSPACE)])]);
        let options =
            ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let containers = self.engine.block_on(self.engine.docker.list_containers(Some(options)))?;

        let summarise = |container: bollard::models::ContainerSummary| {
            let mut labels = container.labels?;
            let names = container.names?;
            let mut names = names.iter().map(|name| name.trim_start_matches('/'));
            let created = jiff::Timestamp::from_second(container.created?).unwrap_or_default();
            Some(Summary {
                name: names.find(|name| self.prefix.owns(name, &labels))?.to_owned(),
                state: container.state.map(|state| state.to_string()).unwrap_or_default(),
                repo: labels.remove(label::REPO).filter(|repo| !repo.is_empty()),
                image: container.image.unwrap_or_default(),
                created_at: created.to_string(),
            })
        };
        let mut summaries: Vec<Summary> = containers.into_iter().filter_map(summarise).collect();
        summaries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(summaries)
    }

    /// The workspace of that name, to which the prefix is added if it is missing.
    pub fn get(&self, name: &str) -> Result<Workspace<'_>> {
        let name = self.prefix.complete(name)?;
        self.find(&name)?.ok_or_else(|| {
            error!(NotFound, "there is no workspace {name}").help("`ls` lists the workspaces")
        })
    }

    fn find(&self, name: &str) -> Result<Option<Workspace<'_>>> {
        let inspection = self.engine.block_on(self.engine.docker.inspect_container(name, None));
        let Some(container) = if_found(inspection)? else { return Ok(None) };

        let labels = container.config.and_then(|config| config.labels).unwrap_or_default();
        if !self.prefix.owns(container.name.unwrap_or_default().trim_start_matches('/'), &labels) {
            let prefix = &self.prefix;
            return Err(error!(Conflict, "the container {name} is not a workspace of {prefix}")
                .help("it was left alone; `ls` lists the workspaces"));
        }

        let mounts = container.mounts.unwrap_or_default();
        let mut volumes = names::volumes(name).map(|(volume, _)| volume).to_vec();
        volumes.retain(|volume| mounts.iter().any(|mount| mount.name.as_ref() == Some(volume)));
        let id = container.id.unwrap_or(name.to_owned());
        Ok(Some(Workspace { host: self, id, name: name.to_owned(), volumes }))
    }
}

pub struct Workspace<'a> {
    host: &'a Workspaces,
    /// Requests go by ID, so they cannot reach a container that has since taken the name.
    id: String,
    pub name: String,
    /// Those of its three volumes that go when it does.
    volumes: Vec<String>,
}

impl Workspace<'_> {
    fn engine(&self) -> &Engine {
        &self.host.engine
    }

    /// Makes sure that the container runs, and returns the state that it was in.
    fn start(&self) -> Result<State> {
        let Engine { docker, .. } = self.engine();
        let start = async {
            let state = docker.inspect_container(&self.id, None).await?.state.unwrap_or_default();
            if state.paused == Some(true) {
                docker.unpause_container(&self.id).await.map(|()| State::Paused)
            } else if state.running == Some(true) {
                Ok(State::Running)
            } else {
                docker.start_container(&self.id, None).await.map(|()| State::Stopped)
            }
        };
        self.engine().block_on(start).context(|| format!("starting {}", self.name))
    }

    /// Undoes [`start`](Self::start). If that fails, the container merely runs on.
    fn return_to(&self, state: State) {
        let (engine, docker) = (self.engine(), &self.engine().docker);
        let _ = match state {
            State::Running => Ok(()),
            State::Paused => engine.block_on(docker.pause_container(&self.id)),
            State::Stopped => engine.block_on(docker.stop_container(&self.id, None)),
        };
    }
}

enum State {
    Running,
    Paused,
    Stopped,
}

/// Turns the engine's "no such thing" into `None`.
fn if_found<T>(reply: Result<T, EngineFault>) -> Result<Option<T>> {
    match reply {
        Err(EngineFault::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}
