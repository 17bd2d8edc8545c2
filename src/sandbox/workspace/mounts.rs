//! The host's directories that a workspace mounts.
//!
//! The engine reads a mount's source on the host, while we may be in a container and see other
//! files at that path. So a source counts only if it is bound into our container at its own path.

use std::fs;
use std::path::{Path, PathBuf};

use bollard::models::{Mount, MountPoint, MountType};

use crate::oci::engine::Engine;
use crate::support::progress;

pub const CONFIG: &str = "/home/codex/.config";
const SECRETS: &str = "/home/codex/codex_secrets";
const ZSH_PRIVATE: &str = "/opt/zsh-kit/.private";

/// Absolute paths, as the engine's host knows them.
pub struct HostPaths {
    pub home: Option<PathBuf>,
    /// In place of `~/.config/codex_secrets`.
    pub secrets: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub zsh_private: Option<PathBuf>,
}

impl HostPaths {
    /// Those that can be mounted. Says why each of the others is skipped.
    pub(super) fn mounts(&self, engine: &Engine) -> Vec<Mount> {
        let usual_secrets = self.home.as_ref().map(|home| home.join(".config/codex_secrets"));
        let wanted = [
            (self.secrets.as_ref().or(usual_secrets.as_ref()), SECRETS),
            (self.config.as_ref(), CONFIG),
            (self.zsh_private.as_ref(), ZSH_PRIVATE),
        ];

        let own_mounts = own_mounts(engine);
        let mut usable = Vec::new();
        for (source, target) in wanted {
            let Some(source) = source else { continue };
            let Some(obstacle) = obstacle(source, own_mounts.as_deref()) else {
                usable.push(bind(source, target));
                continue;
            };

            let path = source.display();
            let mut message = format!("not mounting {path} at {target}: {obstacle}");
            if target == SECRETS && self.secrets.is_none() {
                progress::note(message);
                continue;
            }
            if own_mounts.is_some() {
                message += &format!("\n  help: add `-v {path}:{path}` to `docker run`");
            }
            progress::warn(message);
        }
        usable
    }
}

pub fn is_config(mount: &Mount) -> bool {
    mount.target.as_deref() == Some(CONFIG)
}

/// Only the secrets can be written to.
fn bind(source: &Path, target: &str) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.to_owned()),
        read_only: Some(target != SECRETS),
        ..Default::default()
    }
}

fn obstacle(source: &Path, own_mounts: Option<&[MountPoint]>) -> Option<String> {
    match fs::read_dir(source) {
        Err(fault) if fault.kind() == std::io::ErrorKind::NotFound => Some("it is missing".into()),
        Err(fault) => Some(format!("it cannot be read: {fault}")),
        Ok(_) if own_mounts.is_some_and(|mounts| !is_bound_in_place(source, mounts)) => {
            Some("it is not bound into this container from the same path on the host".into())
        }
        Ok(_) => None,
    }
}

fn is_bound_in_place(path: &Path, mounts: &[MountPoint]) -> bool {
    let ends =
        mounts.iter().filter_map(|mount| mount.source.as_ref().zip(mount.destination.as_ref()));
    let nearest = ends.filter(|(_, to)| path.starts_with(to)).max_by_key(|(_, to)| to.len());
    // Docker Desktop reports the host's paths as its virtual machine sees them.
    nearest.is_some_and(|(from, to)| {
        let from = ["/host_mnt", "/run/desktop/mnt/host"]
            .iter()
            .find_map(|vm| from.strip_prefix(vm))
            .unwrap_or(from);
        Path::new(from) == Path::new(to)
    })
}

/// The mounts of the container that we run in; `None` if we run in none of this engine's.
fn own_mounts(engine: &Engine) -> Option<Vec<MountPoint>> {
    // Engines mount /etc/hostname from a directory that is named by the container's ID.
    let table = fs::read_to_string("/proc/self/mountinfo").ok()?;
    let line = table.lines().find(|line| line.split(' ').nth(4) == Some("/etc/hostname"))?;
    let is_id = |part: &&str| part.len() == 64 && part.bytes().all(|b| b.is_ascii_hexdigit());
    let id = line.split(' ').nth(3)?.rsplit('/').find(is_id)?;
    engine.block_on(engine.docker.inspect_container(id, None)).ok()?.mounts
}
