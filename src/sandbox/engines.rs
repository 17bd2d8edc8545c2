//! The engines that can make a sandbox: finding one, and seeing that it works.

use std::path::PathBuf;
use std::time::Duration;

use super::api::Api;
use super::backend::{Keep, Launcher};
use super::runtime::Runtime;
use super::spec::{Limits, Network};
use super::{interrupt, probe};
use crate::oci::engine::EngineSettings;
use crate::oci::image::Image;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::platform::Arch;
use crate::support::store::Store;
use crate::support::text::random_hex;

/// For each engine that passed its probe, whether it has cgroups.
const PROBES: &str = "engine-probes-2";

/// A probe costs as much as a run, so a series of runs shares one.
const PROBE_LIFE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineKind {
    Runc,
    Crun,
    Docker,
    Podman,
}

impl EngineKind {
    /// In the order in which they are tried.
    pub const ALL: [Self; 4] = [Self::Runc, Self::Crun, Self::Docker, Self::Podman];

    pub fn name(self) -> &'static str {
        match self {
            Self::Runc => "runc",
            Self::Crun => "crun",
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }
}

/// Where this host's engines are looked for.
pub struct Host {
    /// `PATH`.
    pub search_path: Vec<PathBuf>,
    pub engines: EngineSettings,
}

/// What an engine must be able to do.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub limits: Limits,
    pub network: Network,
}

#[derive(Clone)]
pub enum Backend {
    Runtime(Runtime),
    Api(Api),
}

impl Backend {
    /// Starts nothing. An engine that is not installed is a [`ErrorKind::MissingProgram`].
    pub fn find(kind: EngineKind, host: &Host) -> Result<Self> {
        match kind {
            EngineKind::Runc | EngineKind::Crun => {
                Runtime::find(kind.name(), &host.search_path).map(Self::Runtime)
            }
            EngineKind::Docker => Api::docker(&host.engines).map(Self::Api),
            EngineKind::Podman => Api::podman(&host.engines).map(Self::Api),
        }
    }

    /// [`probed`](Self::probed), unless that has just succeeded.
    pub fn recently_probed(self, needs: &Needs, store: &Store) -> Result<Self> {
        let Needs { limits, network } = needs;
        let kinds = (
            limits.memory_mb.is_some(),
            limits.cpus.is_some(),
            limits.pids.is_some(),
            *network as u8,
        );
        let key = Digest::of_hash(&(self.fingerprint(), kinds));

        if let Some(has_cgroups) = store.recent(PROBES, &key, PROBE_LIFE) {
            return Ok(if has_cgroups { self } else { self.without_cgroups() });
        }
        let backend = self.probed(needs, store)?;
        store.put_dated(PROBES, &key, &backend.has_cgroups()).map(|()| backend)
    }

    /// Starts a container, and fails unless it ran and its limits held.
    pub fn probed(self, needs: &Needs, store: &Store) -> Result<Self> {
        self.require(needs)?;
        if !self.has_cgroups() {
            return self.probe(needs, store).map(|()| self);
        }

        // Whether the limit on processes holds, wanted or not, says whether the others do.
        let limits = Limits { pids: Limits::default().pids, ..needs.limits };
        let Err(fault) = self.probe(&Needs { limits, ..*needs }, store) else { return Ok(self) };
        if fault.kind() == ErrorKind::Interrupted {
            return Err(fault);
        }

        // Without root, cgroups can seem to be at hand and then fail, or be ignored.
        tracing::debug!("trying again without cgroups: {fault}");
        let backend = self.without_cgroups();
        let limits = Limits { pids: needs.limits.pids, ..Limits::default() };
        backend.probe(&Needs { limits, ..*needs }, store).map_err(|_| fault)?;
        backend.require(needs).map(|()| backend)
    }

    /// Fails with [`ErrorKind::Platform`] if this engine cannot execute the image's programs.
    pub fn prepare(&self, image: &Image, keep: Keep, store: &Store) -> Result<Box<dyn Launcher>> {
        match self {
            Self::Runtime(runtime) => runtime.prepare(image, keep, store),
            Self::Api(api) => api.prepare(image, keep, store),
        }
    }

    pub fn has_other_users(&self) -> bool {
        !matches!(self, Self::Runtime(runtime) if runtime.rootless)
    }

    /// Its version, and where it is.
    pub fn describe(&self) -> String {
        match self {
            Self::Runtime(runtime) => runtime.describe(),
            Self::Api(api) => api.describe(),
        }
    }

    fn probe(&self, needs: &Needs, store: &Store) -> Result<()> {
        let (name, image) = match self {
            Self::Runtime(runtime) => (runtime.name, probe::image(Arch::host(), "")?),
            Self::Api(api) => (api.name, probe::image(api.arch()?, &random_hex::<8>()?)?),
        };
        let _guard = interrupt::Guard::new();
        let launcher = self.prepare(&image, Keep::Throwaway, store);
        let ran = launcher.and_then(|it| probe::run(&*it, &needs.limits, needs.network));
        ran.map_err(|fault| cannot_start(name, fault))
    }

    fn require(&self, needs: &Needs) -> Result<()> {
        match self {
            Self::Runtime(runtime) if needs.network == Network::Bridge => {
                Err(error!(Unsupported, "{} cannot set up a bridge network", runtime.name)
                    .help("use --network host, or Docker or Podman"))
            }
            Self::Runtime(runtime) => runtime.require_controllers(&needs.limits),
            Self::Api(api) => api.require_controllers(&needs.limits),
        }
    }

    fn has_cgroups(&self) -> bool {
        match self {
            Self::Runtime(runtime) => runtime.cgroups.is_some(),
            Self::Api(api) => api.has_cgroups,
        }
    }

    fn without_cgroups(mut self) -> Self {
        match &mut self {
            Self::Runtime(runtime) => runtime.cgroups = None,
            Self::Api(api) => api.has_cgroups = false,
        }
        self
    }

    /// Changes with whatever is likely to change the outcome of a probe.
    fn fingerprint(&self) -> Digest {
        match self {
            Self::Runtime(runtime) => runtime.fingerprint(),
            Self::Api(api) => api.fingerprint(),
        }
    }
}

/// The probe's failure is the engine's, and not that of a program of the user's.
fn cannot_start(name: &str, fault: Error) -> Error {
    let fault = match fault.kind() {
        ErrorKind::Interrupted => return fault,
        ErrorKind::Unsupported => return fault.context(name),
        ErrorKind::StartFailed => {
            let text = fault.to_string();
            Error::new(ErrorKind::Engine, text.split_once(": ").map_or(&*text, |(_, cause)| cause))
        }
        _ => fault.with_kind(ErrorKind::Engine),
    };
    let fault = fault.context(format_args!("{name} cannot start a container"));
    match fault.fix() {
        Some(_) => fault,
        None => fault.help(format!("upgrade or reinstall {name}, or choose another with --engine")),
    }
}
