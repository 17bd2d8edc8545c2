//! Sandboxes made by `runc` or `crun`, on an overlay of the unpacked image.

mod account;
mod bundle;
mod cgroup;
mod container;
mod process;
mod root;
mod rootfs;
mod seccomp;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Access, access};

pub use container::delete;

use super::backend::{Keep, Launcher, Running, Sandbox};
use super::spec::{Limits, Spec};
use crate::oci::image::Image;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::program;
use crate::support::store::{Stamp, Store};
use cgroup::Cgroups;
use container::Container;
use rootfs::Rootfs;

#[derive(Clone)]
pub struct Runtime {
    pub name: &'static str,
    /// The sandbox's root is then the user who runs us, and it has no other account.
    pub rootless: bool,
    pub cgroups: Option<Cgroups>,
    program: PathBuf,
}

impl Runtime {
    pub fn find(name: &'static str, search_path: &[PathBuf]) -> Result<Self> {
        if !cfg!(target_os = "linux") {
            return Err(error!(MissingProgram, "{name} works on Linux only").help("use Docker"));
        }
        // Debian's runc would displace the containerd.io of Docker's own packages.
        let supply =
            format!("run `sudo apt install {name} --no-remove` or `sudo dnf install {name}`");
        let missing = || program::start_failure(name, &io::ErrorKind::NotFound.into(), &supply);
        let is_program = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        let found = search_path.iter().map(|bin| bin.join(name)).find(is_program);
        let program = std::path::absolute(found.ok_or_else(missing)?)?;

        let rootless = !rustix::process::geteuid().is_root();
        Ok(Self { name, rootless, program, cgroups: Cgroups::find() })
    }

    pub fn describe(&self) -> String {
        let said = program::output(Command::new(&self.program).arg("--version"), "");
        let version = said.as_deref().unwrap_or_default().split_whitespace().nth(2);
        format!("{} at {}", version.unwrap_or("installed"), self.program.display())
    }

    pub fn fingerprint(&self) -> Digest {
        let stamp = self.program.metadata().ok().map(|file| Stamp::of(&file));
        let namespaces =
            ["user", "mnt"].map(|kind| std::fs::read_link(format!("/proc/self/ns/{kind}")).ok());
        Digest::of_hash(&(&self.program, stamp, self.rootless, &self.cgroups, namespaces))
    }

    pub fn prepare(&self, image: &Image, keep: Keep, store: &Store) -> Result<Box<dyn Launcher>> {
        super::emulation::require_platform(&image.platform())?;
        let rootfs = Rootfs::unpack(image, keep, store)?;
        let cached = (keep == Keep::Cached).then(|| image.clone());
        let (runtime, store) = (self.clone(), store.clone());
        Ok(Box::new(Unpacked { runtime, rootfs, cached, has_started: false.into(), store }))
    }

    /// crun refuses a hybrid host whose version 2 has controllers. Ours are all in version 1.
    fn unwanted_hierarchy(&self) -> Option<&'static Path> {
        Some(Path::new(cgroup::UNIFIED)).filter(|path| self.name == "crun" && path.exists())
    }

    fn controls(&self, controller: &str) -> bool {
        self.cgroups.as_ref().is_some_and(|cgroups| cgroups.controls(controller))
    }

    pub fn require_controllers(&self, limits: &Limits) -> Result<()> {
        // `RLIMIT_NPROC` can stand in for the controller, but the kernel exempts the host's root.
        let needs = [
            ("memory", "memory", limits.memory_mb.is_some()),
            ("cpu", "CPU", limits.cpus.is_some()),
            ("pids", "process", limits.pids.is_some() && !self.rootless),
        ];
        match needs.iter().find(|(controller, _, needed)| *needed && !self.controls(controller)) {
            None => Ok(()),
            Some((controller, limit, _)) => Err(error!(
                Unsupported,
                "a {limit} limit cannot be enforced here: this user cannot make a cgroup with \
                 the {controller} controller"
            )
            .detail("controller", controller)
            .help(self.way_to_control(controller))),
        }
    }

    fn way_to_control(&self, controller: &str) -> String {
        let way = match (self.rootless, cgroup::is_version_2()) {
            (true, true) => "run `systemd-run --user --scope -p Delegate=yes ohpack …`",
            (true, false) => "run `sudo ohpack …`: only root can use cgroups of version 1",
            (false, _) => "boot with that controller; in a container, start that with --privileged",
        };
        format!("{way}{}", if controller == "memory" { ". `--memory 0` sets no limit" } else { "" })
    }
}

struct Unpacked {
    runtime: Runtime,
    rootfs: Rootfs,
    /// Its image, if others can reach it in the cache.
    cached: Option<Image>,
    has_started: AtomicBool,
    store: Store,
}

impl Launcher for Unpacked {
    fn start(&self, spec: &Spec) -> Result<(Box<dyn Sandbox>, Running)> {
        self.runtime.require_controllers(&spec.limits)?;
        // A server starts sandboxes for days, so the files are checked again for each.
        let is_later = self.has_started.swap(true, Ordering::Relaxed);
        let rootfs = match self.cached.as_ref().filter(|_| is_later) {
            Some(image) => &Rootfs::unpack(image, Keep::Cached, &self.store)?,
            None => &self.rootfs,
        };
        let (container, running) = Container::start(&self.runtime, rootfs, spec, &self.store)?;
        Ok((Box::new(container), running))
    }
}
