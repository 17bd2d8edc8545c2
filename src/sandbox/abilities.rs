//! What this host's engines can do, learned by trying each.

use super::emulation;
use super::engines::{Backend, EngineKind, Host, Needs};
use super::spec::{Limits, Network};
use crate::support::error::{Error, Result, error};
use crate::support::platform::Arch;
use crate::support::store::Store;

/// A few words on how it is done, or why it cannot be, with the fix.
pub type Ability = (&'static str, Result<String>);

pub struct Abilities {
    pub engines: Vec<Ability>,
    pub limits: Vec<Ability>,
}

type Working = Vec<(EngineKind, Backend)>;

impl Abilities {
    pub fn of(host: &Host, store: &Store) -> Self {
        let (mut engines, mut working) = (Vec::new(), Working::new());
        for kind in EngineKind::ALL {
            let found =
                Backend::find(kind, host).and_then(|it| it.probed(&Needs::default(), store));
            engines
                .push((kind.name(), found.as_ref().map(Backend::describe).map_err(Error::clone)));
            working.extend(found.map(|backend| (kind, backend)));
        }

        let limited = |limits| {
            let needs = Needs { limits, network: Network::None };
            first_that(&working, |backend| backend.clone().probed(&needs, store).map(drop))
        };
        let other_users = |backend: &Backend| match backend.has_other_users() {
            true => Ok(()),
            false => Err(error!(Unsupported, "without root, all runs as the sandbox's root")
                .help("run `sudo ohpack …`, or use Docker or Podman")),
        };
        let limits = vec![
            ("processes", first_that(&working, |_| Ok(()))),
            ("memory", limited(Limits { memory_mb: Some(1024), ..Limits::default() })),
            ("cpus", limited(Limits { cpus: Some(1.0), ..Limits::default() })),
            ("other users", first_that(&working, other_users)),
        ];
        Self { engines, limits }
    }
}

/// For each architecture but the host's, whether its programs run here.
pub fn emulation() -> Vec<Ability> {
    let foreign = Arch::ALL.into_iter().filter(|arch| *arch != Arch::host());
    let runs = |arch: Arch| {
        let found = emulation::require_platform(&arch.platform());
        found.map_err(|fault| fault.with_message("its images build here, but cannot run".into()))
    };
    foreign.map(|arch| (arch.name(), runs(arch).map(|()| "through qemu".to_owned()))).collect()
}

/// Names the engine that a run would get. Failing that, gives the first one's reason.
fn first_that(working: &Working, can: impl Fn(&Backend) -> Result<()>) -> Result<String> {
    let mut failure = None;
    for (kind, backend) in working {
        match can(backend) {
            Ok(()) => return Ok(format!("with {}", kind.name())),
            Err(fault) => failure = failure.or(Some(fault)),
        }
    }
    Err(failure.unwrap_or_else(|| error!(Engine, "no engine works").help("fix one of the engines")))
}
