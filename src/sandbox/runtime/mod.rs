//! Sandboxes made by `runc` or `crun`.
//!
//! The runtime mounts the overlay itself, in the container's own mount namespace. So the host never
//! has a mount to clean up, and the same bundle works without root.

mod account;
mod bundle;
mod cgroup;
mod container;
mod host;
mod process;
mod rootfs;
mod seccomp;

use std::path::PathBuf;

pub use container::delete;

use super::backend::{Keep, Launcher, Running, Sandbox};
use super::spec::{Limits, Network, Spec};
use crate::oci::image::Image;
use crate::support::error::{Result, error};
use crate::support::store::Store;
use cgroup::Cgroups;
use container::Container;
use rootfs::Rootfs;

#[derive(Clone)]
pub struct Runtime {
    pub name: &'static str,
    /// The sandbox's root is then the user who runs us, and it has no other account.
    pub rootless: bool,
    program: PathBuf,
    cgroups: Option<Cgroups>,
}

impl Runtime {
    /// Fails unless the runtime is installed, can work on this host and can enforce `limits`.
    pub fn find(name: &'static str, limits: &Limits, network: Network) -> Result<Self> {
        let program = host::find_program(name)?;
        let rootless = host::must_be_rootless()?;
        let runtime = Self { name, rootless, program, cgroups: Cgroups::find() };

        if network == Network::Bridge {
            return Err(error!(Unsupported, "{name} cannot set up a bridge network")
                .help("use --network host, or Docker or Podman"));
        }
        runtime.require_controllers(limits)?;
        Ok(runtime)
    }

    pub fn prepare(&self, image: &Image, keep: Keep, store: &Store) -> Result<Box<dyn Launcher>> {
        super::emulation::require_platform(&image.platform())?;
        let rootfs = Rootfs::unpack(image, keep, store)?;
        Ok(Box::new(Unpacked { runtime: self.clone(), rootfs, store: store.clone() }))
    }

    fn controls(&self, controller: &str) -> bool {
        self.cgroups.as_ref().is_some_and(|cgroups| cgroups.controls(controller))
    }

    fn require_controllers(&self, limits: &Limits) -> Result<()> {
        // `RLIMIT_NPROC` can stand in for the controller, but the kernel exempts the host's root.
        let needs = [
            ("memory", "memory", limits.memory_mb.is_some()),
            ("cpu", "CPU", limits.cpus.is_some()),
            ("pids", "process", rustix::process::geteuid().is_root()),
        ];
        match needs.iter().find(|(controller, _, needed)| *needed && !self.controls(controller)) {
            None => Ok(()),
            Some((controller, limit, _)) => Err(error!(
                Unsupported,
                "a {limit} limit cannot be enforced here: this user cannot make a cgroup with \
                 the {controller} controller"
            )
            .detail("controller", controller)
            .help(
                "on cgroup v2, start ohpack with `systemd-run --user --scope`; \
                 or run it as root, or use Docker or Podman",
            )),
        }
    }
}

struct Unpacked {
    runtime: Runtime,
    rootfs: Rootfs,
    store: Store,
}

impl Launcher for Unpacked {
    fn start(&self, spec: &Spec) -> Result<(Box<dyn Sandbox>, Running)> {
        self.runtime.require_controllers(&spec.limits)?;
        let (container, running) =
            Container::start(&self.runtime, &self.rootfs, spec, &self.store)?;
        Ok((Box::new(container), running))
    }
}
