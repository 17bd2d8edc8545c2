//! Taking a name, and making the container and volumes that go by it.
//!
//! The engine gives a container's name to one caller only, which settles a race between two.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, HostConfig, Mount, MountType, PortBinding, VolumeCreateRequest,
};
use bollard::query_parameters::CreateContainerOptions;
use jiff::{SignedDuration, Timestamp};

use super::names::{self, label};
use super::plan::Plan;
use super::{CODEX_HOME, WORK, Workspace, Workspaces, editor, if_found};
use crate::support::error::{Error, Result, error};
use crate::support::progress;

/// How many seconds ahead to look for a name that is free.
const MAX_ATTEMPTS: i64 = 300;

type Labels = HashMap<String, String>;

/// A container that has all but its name.
struct Draft<'a> {
    image: &'a str,
    labels: Labels,
    binds: Vec<Mount>,
}

impl Workspaces {
    pub(super) fn claim(
        &self,
        plan: &Plan,
        image: &str,
        binds: Vec<Mount>,
    ) -> Result<Workspace<'_>> {
        let now = Timestamp::now();
        let labels = [
            (label::WORKSPACE, "1".to_owned()),
            (label::PREFIX, self.prefix.to_string()),
            (label::CREATED_AT, format!("{now:.0}")),
            (label::REPO, plan.main.as_ref().map(ToString::to_string).unwrap_or_default()),
        ];
        let labels = labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let draft = Draft { image, labels, binds };

        if let Some(name) = &plan.name {
            return self.claim_chosen(name, &draft);
        }
        let repo = plan.main.as_ref().expect("a request has a name or a repository");
        for seconds in 0..MAX_ATTEMPTS {
            let name = self.prefix.name_for(repo, now + SignedDuration::from_secs(seconds))?;
            if !self.has_container(&name)?
                && self.existing_volumes(&name)?.is_empty()
                && let Some(workspace) = self.make(&name, &draft, &[])?
            {
                return Ok(workspace);
            }
        }
        Err(error!(Conflict, "every name for {repo} is taken").help("choose one with --name"))
    }

    /// Volumes of ours that outlived their container are taken up again.
    fn claim_chosen(&self, name: &str, draft: &Draft) -> Result<Workspace<'_>> {
        let taken = |what: String| -> Error {
            error!(Conflict, "{what} exists already").help("choose another --name, or remove it")
        };
        if self.has_container(name)? {
            return Err(taken(format!("the container {name}")));
        }

        let mut kept = Vec::new();
        for (volume, labels) in self.existing_volumes(name)? {
            if !self.prefix.owns(&volume, &labels) {
                return Err(taken(format!("the volume {volume}, which is not ours,")));
            }
            progress::note(format_args!("using the volume {volume}, which exists already"));
            kept.push(volume);
        }
        self.make(name, draft, &kept)?.ok_or_else(|| taken(format!("the container {name}")))
    }

    /// `None` if another process took the name first: the volumes are then that one's.
    fn make(&self, name: &str, draft: &Draft, kept: &[String]) -> Result<Option<Workspace<'_>>> {
        let docker = &self.engine.docker;
        let mut volumes = names::volumes(name).map(|(volume, _)| volume).to_vec();
        volumes.retain(|volume| !kept.contains(volume));

        let make = async {
            for volume in &volumes {
                let (name, labels) = (Some(volume.clone()), Some(draft.labels.clone()));
                let request = VolumeCreateRequest { name, labels, ..Default::default() };
                if let Err(fault) = docker.create_volume(request).await {
                    // Podman fails the loser of a race for a volume, which exists all the same.
                    docker.inspect_volume(volume).await.map_err(|_| fault)?;
                }
            }
            let options = CreateContainerOptions { name: Some(name.into()), ..Default::default() };
            docker.create_container(Some(options), draft.body(name)).await
        };

        match self.engine.block_on(make) {
            Ok(made) => Ok(Some(Workspace { host: self, id: made.id, name: name.into(), volumes })),
            // Docker and Podman differ in the status, and agree in these words.
            Err(fault) if fault.to_string().contains("already in use") => Ok(None),
            Err(fault) => {
                if let Err(left) = self.remove_volumes(&volumes) {
                    progress::warn(left.describe());
                }
                Err(Error::from(fault).context(format!("creating {name}")))
            }
        }
    }

    fn has_container(&self, name: &str) -> Result<bool> {
        let inspection = self.engine.block_on(self.engine.docker.inspect_container(name, None));
        Ok(if_found(inspection)?.is_some())
    }

    fn existing_volumes(&self, container: &str) -> Result<Vec<(String, Labels)>> {
        let mut existing = Vec::new();
        for (name, _) in names::volumes(container) {
            let volume = if_found(self.engine.block_on(self.engine.docker.inspect_volume(&name)))?;
            existing.extend(volume.map(|volume| (name, volume.labels)));
        }
        Ok(existing)
    }
}

impl Draft<'_> {
    fn body(&self, name: &str) -> ContainerCreateBody {
        let volumes = names::volumes(name).map(|(volume, target)| Mount {
            typ: Some(MountType::VOLUME),
            source: Some(volume),
            target: Some(target.to_owned()),
            ..Default::default()
        });

        // A port cannot be published later, so every workspace has one ready for `tunnel --local`.
        let any_loopback_port =
            PortBinding { host_ip: Some("127.0.0.1".to_owned()), host_port: Some(String::new()) };
        let ports = HashMap::from([(editor::port_key(), Some(vec![any_loopback_port]))]);

        let keep_alive = ["-c", include_str!("scripts/keep-alive.sh")];
        ContainerCreateBody {
            image: Some(self.image.to_owned()),
            labels: Some(self.labels.clone()),
            entrypoint: Some(vec!["/bin/sh".to_owned()]),
            cmd: Some(keep_alive.map(String::from).to_vec()),
            stop_signal: Some("SIGTERM".to_owned()),
            env: Some(vec![format!("CODEX_HOME={CODEX_HOME}")]),
            working_dir: Some(WORK.to_owned()),
            exposed_ports: Some(vec![editor::port_key()]),
            host_config: Some(HostConfig {
                mounts: Some(volumes.into_iter().chain(self.binds.clone()).collect()),
                port_bindings: Some(ports),
                ..Default::default()
            }),
            ..Default::default()
        }
    }
}
