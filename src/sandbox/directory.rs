//! A sandbox's directory on the host, locked for as long as its owner lives.
//!
//! It names what holds the container before the container exists, so whoever finds it unlocked can
//! remove both. These are not part of what `cache prune` removes, since that would lose them.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use serde::{Deserialize, Serialize};

use crate::oci::engine::Endpoint;
use crate::support::error::{Context, Result};
use crate::support::progress;
use crate::support::store::Store;
use crate::support::text::random_hex;

/// The name ends in the version of what each holds.
const SANDBOXES: &str = "sandboxes-1";
const HOLDER: &str = "holder.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// The path of an OCI runtime.
    Runtime(PathBuf),
    /// The address of an engine, as earlier releases wrote it.
    Engine(String),
    Endpoint(Endpoint),
}

pub struct SandboxDirectory {
    /// Also the name of the container and of its cgroup.
    pub name: String,
    pub path: PathBuf,
    released: Once,
    _lock: File,
}

impl SandboxDirectory {
    pub fn claim(store: &Store, holder: &Holder) -> Result<Self> {
        let all = store.directory(SANDBOXES)?;
        loop {
            let path = all.join(format!("ohpack-{}", random_hex::<8>()?));
            fs::DirBuilder::new().mode(0o700).create(&path).context(|| path.display())?;
            match Self::lock(path) {
                Ok(claimed) => {
                    let record = serde_json::to_vec(holder).map_err(io::Error::from)?;
                    fs_err::write(claimed.path.join(HOLDER), record)?;
                    return Ok(claimed);
                }
                Err(fault) if lost_to_a_sweep(&fault) => {}
                Err(fault) => return Err(fault.into()),
            }
        }
    }

    /// Those whose owners have died.
    pub fn abandoned(store: &Store) -> Result<impl Iterator<Item = Self> + use<>> {
        let entries = fs_err::read_dir(store.directory(SANDBOXES)?)?.flatten();
        Ok(entries.filter_map(|entry| Self::lock(entry.path()).ok()))
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        path.metadata()?;

        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, path, released: Once::new(), _lock: lock })
    }

    /// `None` if the owner died before it made a container.
    pub fn holder(&self) -> Option<Holder> {
        serde_json::from_slice(&fs::read(self.path.join(HOLDER)).ok()?).ok()
    }

    /// Calls `remove_container` and removes the directory, the first time that it is asked to. What
    /// cannot be removed stays for a later sweep.
    pub fn release(&self, remove_container: impl FnOnce() -> Result<()>) {
        self.released.call_once(|| {
            // A runtime that is on its way out may still be tidying its own files away.
            let clear = || self.clear().or_else(|_| self.clear()).or_else(|_| self.clear());
            if let Err(fault) = remove_container().and_then(|()| clear()) {
                progress::warn(format_args!("the sandbox {} remains: {fault}", self.name));
            }
        });
    }

    /// The sandbox chose the modes and the depth of what is in it. So each directory is opened up
    /// and moved to the top before it is emptied: no path grows long, and nothing recurses.
    fn clear(&self) -> Result<()> {
        let mut pending = vec![self.path.clone()];
        while let Some(directory) = pending.pop() {
            for entry in fs_err::read_dir(&directory)?.collect::<io::Result<Vec<_>>>()? {
                if !entry.file_type()?.is_dir() {
                    fs_err::remove_file(entry.path())?;
                } else if fs::remove_dir(entry.path()).is_err() {
                    let moved = self.path.join(random_hex::<8>()?);
                    fs_err::set_permissions(entry.path(), Permissions::from_mode(0o700))?;
                    fs_err::rename(entry.path(), &moved)?;
                    pending.push(moved);
                }
            }
            if directory != self.path {
                fs_err::remove_dir(directory)?;
            }
        }
        Ok(fs_err::remove_dir(&self.path)?)
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }
}

fn lost_to_a_sweep(fault: &io::Error) -> bool {
    matches!(fault.kind(), io::ErrorKind::NotFound | io::ErrorKind::WouldBlock)
}
