//! What this host lets an OCI runtime do.

use std::fs;
use std::io;
use std::path::PathBuf;

use crate::support::error::{Result, error};
use crate::support::program;

const CAP_SYS_ADMIN: u64 = 1 << 21;

/// Settings, and the values with which they forbid user namespaces.
const NAMESPACE_SWITCHES: [(&str, &str); 2] = [
    ("/proc/sys/user/max_user_namespaces", "0"),
    ("/proc/sys/kernel/unprivileged_userns_clone", "0"),
];

pub fn find_program(name: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|bin| bin.join(name)).find(|path| path.is_file());
    let supply = format!("install it: `apt install {name}` or `dnf install {name}`");
    let missing = || program::start_failure(name, &io::ErrorKind::NotFound.into(), &supply);
    Ok(std::path::absolute(found.ok_or_else(missing)?)?)
}

/// Fails if this process can make containers neither as root nor in a user namespace.
pub fn must_be_rootless() -> Result<bool> {
    let status = fs::read_to_string("/proc/self/status")
        .map_err(|_| error!(Engine, "OCI runtimes work on Linux only"))?;

    if rustix::process::geteuid().is_root() {
        let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
        let effective = effective.and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok());
        if effective.unwrap_or(0) & CAP_SYS_ADMIN == 0 {
            return Err(error!(
                Engine,
                "root lacks CAP_SYS_ADMIN here, which an OCI runtime needs"
            )
            .help("in a container, mount Docker's socket or start it with --privileged"));
        }
        return Ok(false);
    }

    for (setting, forbidding) in NAMESPACE_SWITCHES {
        if fs::read_to_string(setting).is_ok_and(|value| value.trim() == forbidding) {
            return Err(error!(Engine, "user namespaces are turned off in {setting}")
                .help("turn them on, run as root, or use Docker or Podman"));
        }
    }
    Ok(true)
}
