//! Sandboxes made by Docker or Podman, through the API that both speak.
//!
//! Files travel through the API as well, so the engine need not share a file system with us.

mod container;
mod create;
mod meter;
mod streams;

use std::sync::Arc;

use bollard::models::SystemInfo;
use bollard::query_parameters::{RemoveImageOptions, TagImageOptions};

pub use container::delete;

use super::backend::{Keep, Launcher, Running, Sandbox};
use super::spec::{Limits, Spec};
use crate::oci::engine::{self, Engine};
use crate::oci::image::{Artifact, Image};
use crate::oci::transport;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::store::Store;
use crate::support::text::random_hex;
use crate::support::variables::variable;
use container::Container;

/// The name under which images are loaded into the engine.
const REPOSITORY: &str = "localhost/ohpack-sandbox";

#[derive(Clone)]
pub struct Api {
    pub name: &'static str,
    host: String,
    engine: Arc<Engine>,
    info: Arc<SystemInfo>,
}

impl Api {
    pub fn docker(limits: &Limits) -> Result<Self> {
        Self::connect("docker", engine::docker_host(), limits)
    }

    pub fn podman(limits: &Limits) -> Result<Self> {
        let runtime_directory = match variable("XDG_RUNTIME_DIR") {
            Some(directory) if !rustix::process::geteuid().is_root() => directory,
            _ => "/run".to_owned(),
        };
        let host = variable("CONTAINER_HOST").or_else(|| variable("DOCKER_HOST"));
        let host = host.unwrap_or(format!("unix://{runtime_directory}/podman/podman.sock"));

        match host.strip_prefix("unix://") {
            Some(socket) if !std::path::Path::new(socket).exists() => {
                Err(error!(Engine, "Podman's service is not running: there is no {socket}")
                    .help("run `podman system service --time 0`, or set CONTAINER_HOST"))
            }
            _ => Self::connect("podman", host, limits),
        }
    }

    fn connect(name: &'static str, host: String, limits: &Limits) -> Result<Self> {
        let engine = Engine::connect_to(&host)?;
        let info = engine.block_on(engine.docker.info())?;
        let api = Self { name, host, engine: engine.into(), info: info.into() };
        api.require_controllers(limits)?;
        Ok(api)
    }

    /// An engine would drop such a limit with no more than a warning.
    fn require_controllers(&self, limits: &Limits) -> Result<()> {
        let needs = [
            ("memory", limits.memory_mb.is_some(), self.info.memory_limit),
            ("CPU", limits.cpus.is_some(), self.info.cpu_cfs_quota),
            ("process", true, self.info.pids_limit),
        ];
        match needs.iter().find(|(_, needed, offered)| *needed && *offered == Some(false)) {
            None => Ok(()),
            Some((limit, ..)) => Err(error!(
                Unsupported,
                "the engine at {} cannot enforce a {limit} limit", self.host
            )
            .help("run it as root, or on cgroup v2 with that controller delegated to it")),
        }
    }

    pub fn prepare(&self, image: &Image, keep: Keep, store: &Store) -> Result<Box<dyn Launcher>> {
        self.require_platform(&image.platform())?;

        let id = image.config_blob.descriptor.digest;
        let name = match keep {
            Keep::Cached => format!("{REPOSITORY}:{}", id.hex()),
            Keep::Throwaway => format!("{REPOSITORY}:{}", random_hex::<8>()?),
        };
        let loaded = |image, keep| Loaded { api: self.clone(), image, keep, store: store.clone() };

        // Removing a name of ours from an image that was there before could remove the image.
        if let Some(known) = [name.clone(), id.to_string()].into_iter().find(|it| self.has(it)) {
            if keep == Keep::Cached && known != name {
                self.adopt(&id)?;
            }
            return Ok(Box::new(loaded(known, Keep::Cached)));
        }
        let artifact = Artifact::new(vec![image.clone()]);
        transport::load_into_engine(&self.engine, &artifact, &[name.parse()?], store)?;
        Ok(Box::new(loaded(name, keep)))
    }

    fn has(&self, image: &str) -> bool {
        self.engine.block_on(self.engine.docker.inspect_image(image)).is_ok()
    }

    /// Gives a lasting name to an image that a check has loaded, and would otherwise remove.
    fn adopt(&self, id: &Digest) -> Result<()> {
        let (engine, image) = (&self.engine, id.to_string());
        let names = engine.block_on(engine.docker.inspect_image(&image))?.repo_tags;
        if names.into_iter().flatten().any(|name| name.starts_with(REPOSITORY)) {
            let lasting = TagImageOptions { repo: Some(REPOSITORY.into()), tag: Some(id.hex()) };
            engine.block_on(engine.docker.tag_image(&image, Some(lasting)))?;
        }
        Ok(())
    }

    /// Whether a remote engine can emulate is not ours to see, so only a local one is refused.
    fn require_platform(&self, platform: &Platform) -> Result<()> {
        let native = self.info.architecture.as_deref().unwrap_or_default();
        let is_native = |arch: Arch| [arch.machine(), arch.name()].contains(&native);
        let is_local = cfg!(target_os = "linux") && self.host.starts_with("unix://");
        if platform.arch().is_some_and(is_native) || !is_local {
            return Ok(());
        }
        super::emulation::require_platform(platform)
    }
}

struct Loaded {
    api: Api,
    image: String,
    keep: Keep,
    store: Store,
}

impl Launcher for Loaded {
    fn start(&self, spec: &Spec) -> Result<(Box<dyn Sandbox>, Running)> {
        self.api.require_controllers(&spec.limits)?;
        let (container, running) = Container::start(&self.api, &self.image, spec, &self.store)?;
        Ok((Box::new(container), running))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.keep == Keep::Throwaway {
            let engine = &self.api.engine;
            let removal = engine.docker.remove_image(&self.image, None::<RemoveImageOptions>, None);
            // The engine refuses if someone else has started to use the image, and rightly.
            let _ = engine.block_on(removal);
        }
    }
}
