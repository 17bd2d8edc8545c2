//! The host's directories that a workspace mounts.
//!
//! The engine reads a mount's source on the host, while we may be in a container and see other
//! files at that path. So a source counts only if it is bound into our container at its own path.

use std::fs;
use std::path::{Path, PathBuf};

use bollard::models::{Mount, MountPoint, MountType};

use super::settings;
use crate::oci::engine::Engine;
use crate::support::error::{Result, error};
use crate::support::progress;

pub const CONFIG: &str = "/home/codex/.config";
pub const SECRETS: &str = "CODEX_SECRET_DIR_HOST";

struct Kind {
    variable: &'static str,
    /// Below the home directory.
    default: Option<&'static str>,
    target: &'static str,
    read_only: bool,
}

const KINDS: [Kind; 3] = [
    Kind {
        variable: SECRETS,
        default: Some(".config/codex_secrets"),
        target: "/home/codex/codex_secrets",
        read_only: false,
    },
    Kind { variable: "CODEX_CONFIG_DIR_HOST", default: None, target: CONFIG, read_only: true },
    Kind {
        variable: "CODEX_ZSH_PRIVATE_DIR_HOST",
        default: None,
        target: "/opt/zsh-kit/.private",
        read_only: true,
    },
];

pub struct HostMounts(Vec<(PathBuf, &'static Kind)>);

impl HostMounts {
    pub fn from_environment() -> Result<Self> {
        let mut wanted = Vec::new();
        for kind in &KINDS {
            let name = kind.variable;
            let source = match settings::variable(name).map(PathBuf::from) {
                Some(source) if source.is_relative() => {
                    return Err(error!(Usage, "{name} is {source:?}, which is not absolute")
                        .help("give the path as the host knows it, such as \"$HOME/NAME\""));
                }
                Some(source) => Some(source),
                None => kind.default.and_then(|below| Some(home()?.join(below))),
            };
            wanted.extend(source.map(|source| (source, kind)));
        }
        Ok(Self(wanted))
    }

    /// Says why each of the others is skipped.
    pub fn usable(&self, engine: &Engine) -> Vec<Mount> {
        let own_mounts = own_mounts(engine);
        let mut usable = Vec::new();
        for (source, kind) in &self.0 {
            let path = source.display();
            let Some(obstacle) = obstacle(source, own_mounts.as_deref()) else {
                usable.push(kind.mount(source));
                continue;
            };

            let mut message = format!("not mounting {path} at {}: {obstacle}", kind.target);
            if settings::variable(kind.variable).is_none() {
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

    pub fn is_config(mount: &Mount) -> bool {
        mount.target.as_deref() == Some(CONFIG)
    }
}

impl Kind {
    fn mount(&self, source: &Path) -> Mount {
        Mount {
            typ: Some(MountType::BIND),
            source: Some(source.to_string_lossy().into_owned()),
            target: Some(self.target.to_owned()),
            read_only: Some(self.read_only),
            ..Default::default()
        }
    }
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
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
