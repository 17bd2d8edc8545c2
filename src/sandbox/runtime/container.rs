//! One container of an OCI runtime, whose state lives in its directory.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use super::bundle::{Bundle, ROOT, UPPER, WORK};
use super::root::Root;
use super::rootfs::Rootfs;
use super::{Runtime, process};
use crate::sandbox::backend::{Running, Sandbox, Usage};
use crate::sandbox::directory::{Holder, SandboxDirectory};
use crate::sandbox::output::OutputFolder;
use crate::sandbox::spec::{Limits, OUTPUT_DIRECTORY, Process, Spec};
use crate::support::error::{ErrorKind, Result};
use crate::support::path::ImagePath;
use crate::support::program;
use crate::support::store::Store;
use crate::support::text::random_hex;

const STATE: &str = "state";

pub struct Container {
    runtime: Runtime,
    rootfs: Rootfs,
    limits: Limits,
    directory: SandboxDirectory,
}

impl Container {
    pub fn start(
        runtime: &Runtime,
        rootfs: &Rootfs,
        spec: &Spec,
        store: &Store,
    ) -> Result<(Self, Running)> {
        let directory = SandboxDirectory::claim(store, &Holder::Runtime(runtime.program.clone()))?;
        let container = Self {
            runtime: runtime.clone(),
            rootfs: rootfs.clone(),
            limits: spec.limits,
            directory,
        };
        container.bundle().write(spec)?;

        // `--keep` leaves the cgroup in place, so that its counters can be read after the end.
        let (mut command, notes) = container.logged_command()?;
        command.args(["run", "--keep", "--bundle"]).arg(&container.directory.path);
        command.arg(&container.directory.name);
        container.mount_root_for(&mut command)?;
        let running = process::spawn(command, notes, spec.terminal)?;
        Ok((container, running))
    }

    fn bundle(&self) -> Bundle<'_> {
        let Self { runtime, rootfs, limits, directory } = self;
        Bundle { runtime, directory, lower: &rootfs.path, limits }
    }

    fn mount_root_for(&self, command: &mut Command) -> Result<()> {
        let [upper, work, target] = &[UPPER, WORK, ROOT].map(|name| self.directory.join(name));
        let (rootless, hidden) = (self.runtime.rootless, self.runtime.unwanted_hierarchy());
        Root { lower: &self.rootfs.path, upper, work, target, rootless, hidden }.mount_for(command)
    }

    /// The runtime, and a directory for the files of this one call.
    fn logged_command(&self) -> Result<(Command, PathBuf)> {
        let notes = self.directory.join(format!("call-{}", random_hex::<8>()?));
        fs_err::create_dir(&notes)?;

        let mut command = command(&self.runtime.program, &self.directory);
        command.args(["--log-format", "json", "--log"]).arg(notes.join("log"));
        Ok((command, notes))
    }
}

impl Sandbox for Container {
    fn exec(&self, process: &Process) -> Result<Running> {
        let description = self.bundle().process(process)?.to_string();
        let (mut command, notes) = self.logged_command()?;

        // In a file, because the environment may hold secrets.
        let file = notes.join("process.json");
        fs_err::write(&file, description)?;
        command.args(["exec", "--process"]).arg(file).arg(&self.directory.name);
        process::spawn(command, notes, false)
    }

    fn usage(&self) -> Usage {
        let cgroups = self.runtime.cgroups.as_ref();
        cgroups.map(|cgroups| cgroups.usage(&self.directory.name)).unwrap_or_default()
    }

    /// The kernel ends a PID namespace with its first process.
    fn kill(&self) {
        let mut command = command(&self.runtime.program, &self.directory);
        let _ = program::output(command.args(["kill", &self.directory.name, "KILL"]), "");
    }

    fn remove(&self) {
        self.directory.release(|| delete(&self.runtime.program, &self.directory));
    }

    fn collect(&self, folder: &mut OutputFolder) -> Result<()> {
        let top = self.directory.join(UPPER).join(OUTPUT_DIRECTORY.trim_start_matches('/'));
        let mut pending = vec![(top, ImagePath::root())];
        while let Some((place, name)) = pending.pop() {
            let Ok(metadata) = place.symlink_metadata() else { continue };
            if metadata.is_dir() || metadata.is_file() {
                // The sandbox may have closed it to its owner.
                fs_err::set_permissions(&place, PermissionsExt::from_mode(0o700))?;
            }

            if metadata.is_dir() {
                for entry in fs_err::read_dir(&place)? {
                    let entry = entry?;
                    pending.push((entry.path(), name.join(entry.file_name().as_bytes())));
                }
            } else if metadata.is_file() && !name.is_root() {
                folder.add(&name, metadata.len(), fs_err::File::open(&place)?)?;
            }
        }
        Ok(())
    }

    fn disk_used(&self) -> u64 {
        let entries = WalkDir::new(self.directory.join(UPPER)).into_iter().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.blocks() * 512).sum()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Ends the container in `directory`, and removes its cgroup.
pub fn delete(runtime: &Path, directory: &SandboxDirectory) -> Result<()> {
    if directory.join(STATE).join(&directory.name).exists() {
        let mut command = command(runtime, directory);
        program::output(command.args(["delete", "--force", &directory.name]), "install it again")
            .map_err(|fault| fault.with_kind(ErrorKind::Engine))?;
    }
    Ok(())
}

fn command(runtime: &Path, directory: &SandboxDirectory) -> Command {
    let mut command = Command::new(runtime);
    command.arg("--root").arg(directory.join(STATE));
    // With these, a runtime would pass our service's sockets into the container.
    command.env_remove("NOTIFY_SOCKET").env_remove("LISTEN_FDS");
    command
}
