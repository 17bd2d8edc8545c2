//! Sandboxes made by Docker or Podman, through the API that both speak.
//!
//! Files travel through the API as well, so the engine need not share a file system with us.

mod container;
mod create;
mod meter;
mod streams;

use std::path::Path;
use std::sync::Arc;

use bollard::models::SystemInfo;
use bollard::query_parameters::{RemoveImageOptions, TagImageOptions};

pub use container::delete;

use super::backend::{Keep, Launcher, Running, Sandbox};
use super::spec::{Limits, Spec};
use crate::oci::engine::{DOCKER_SOCKET, Endpoint, Engine, EngineSettings};
use crate::oci::image::{Artifact, Image};
use crate::oci::transport;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::store::Store;
use crate::support::text::random_hex;
use container::Container;

/// The name under which images are loaded into the engine.
const REPOSITORY: &str = "localhost/ohpack-sandbox";

#[derive(Clone)]
pub struct Api {
    pub name: &'static str,
    /// Without them, the limit on processes is `RLIMIT_NPROC`, which binds only a rootless engine.
    pub has_cgroups: bool,
    engine: Arc<Engine>,
    info: Arc<SystemInfo>,
}

impl Api {
    pub fn docker(settings: &EngineSettings) -> Result<Self> {
        let endpoint = settings.docker()?;
        let is_absent =
            endpoint.socket().is_some_and(|it| it == Path::new(DOCKER_SOCKET) && !it.exists());
        match Engine::connect(&endpoint) {
            Err(fault) if is_absent => Err(fault.with_kind(ErrorKind::MissingProgram)),
            engine => Self::new("docker", engine?),
        }
    }

    /// Docker, where `DOCKER_HOST` leads to it, does not stand in for Podman.
    pub fn podman(settings: &EngineSettings) -> Result<Self> {
        // A socket that is there and silent says more than one that is absent.
        let (mut failure, mut silent) = (None, None);
        for endpoint in settings.podman() {
            failure = Some(match Engine::connect(&endpoint) {
                Ok(engine) if engine.is_podman() => return Self::new("podman", engine),
                Ok(_) => error!(Engine, "the engine at {endpoint} is not Podman")
                    .help("set CONTAINER_HOST to Podman's socket, or use --engine docker"),
                Err(_) if endpoint.socket().is_some_and(|socket| !socket.exists()) => {
                    podman_is_absent(&endpoint)
                }
                Err(fault) => {
                    let message = fault.to_string().replacen("Docker", "Podman", 1);
                    silent.insert(fault.with_message(message).help(START_PODMAN)).clone()
                }
            });
        }
        Err(silent.or(failure).expect("there is always a place to look"))
    }

    fn new(name: &'static str, engine: Engine) -> Result<Self> {
        let info = engine.block_on(engine.docker.info())?;
        let has_cgroups = info.pids_limit != Some(false);
        Ok(Self { name, has_cgroups, engine: engine.into(), info: info.into() })
    }

    pub fn arch(&self) -> Result<Arch> {
        self.engine.version.arch.as_deref().unwrap_or_default().parse()
    }

    pub fn describe(&self) -> String {
        let version = self.engine.version.version.as_deref().unwrap_or("running");
        format!("{version} at {}", self.engine.endpoint)
    }

    pub fn fingerprint(&self) -> Digest {
        let SystemInfo { default_runtime, driver, security_options, .. } = &*self.info;
        Digest::of_json(&(self.describe(), default_runtime, driver, security_options))
    }

    /// An engine would drop such a limit with no more than a warning.
    pub fn require_controllers(&self, limits: &Limits) -> Result<()> {
        let offers = |flag: Option<bool>| self.has_cgroups && flag != Some(false);
        let needs = [
            ("memory", limits.memory_mb.is_some(), offers(self.info.memory_limit)),
            ("CPU", limits.cpus.is_some(), offers(self.info.cpu_cfs_quota)),
        ];
        match needs.iter().find(|(_, needed, offered)| *needed && !offered) {
            None => Ok(()),
            Some((limit, ..)) => Err(error!(
                Unsupported,
                "a {limit} limit cannot be enforced by the engine at {}", self.engine.endpoint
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
        let is_local = cfg!(target_os = "linux") && self.engine.endpoint.socket().is_some();
        if platform.arch() == self.arch().ok() || !is_local {
            return Ok(());
        }
        super::emulation::require_platform(platform)
    }
}

const START_PODMAN: &str = "install Podman, and keep `podman system service --time 0` running";

fn podman_is_absent(endpoint: &Endpoint) -> Error {
    error!(MissingProgram, "Podman's service is not running at {endpoint}").help(START_PODMAN)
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
