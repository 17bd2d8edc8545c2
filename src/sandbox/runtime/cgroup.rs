//! Where a sandbox's cgroup can go, on either version, and what its counters say.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::sandbox::backend::Usage;

const MOUNT: &str = "/sys/fs/cgroup";

/// Where a hybrid host has version 2, beside the hierarchies of version 1.
pub const UNIFIED: &str = "/sys/fs/cgroup/unified";

#[derive(Clone, Hash)]
pub enum Cgroups {
    /// A hierarchy for each controller. `membership` is our `/proc/self/cgroup`.
    V1 { membership: String },
    /// `parent` is relative to the mount.
    V2 { parent: PathBuf, controllers: String },
}

impl Cgroups {
    /// `None` if this user cannot make cgroups.
    pub fn find() -> Option<Self> {
        let membership = fs::read_to_string("/proc/self/cgroup").ok()?;
        if !is_version_2() {
            return is_writable(&Path::new(MOUNT).join("pids")).then_some(Self::V1 { membership });
        }

        // A cgroup with processes cannot give controllers to children, so ours is a sibling.
        let own = Path::new(own_path(&membership, "")?);
        Self::below(own.parent().unwrap_or(own))
            .or_else(|| Self::below(own).filter(|_| move_into_a_child(own).is_some()))
    }

    fn below(parent: &Path) -> Option<Self> {
        let directory = Path::new(MOUNT).join(parent);
        let controllers = fs::read_to_string(directory.join("cgroup.controllers")).ok()?;
        let is_ours = is_writable(&directory) && is_writable(&directory.join("cgroup.procs"));
        is_ours.then(|| Self::V2 { parent: parent.to_owned(), controllers })
    }

    pub fn controls(&self, controller: &str) -> bool {
        match self {
            Self::V1 { .. } => is_writable(&Path::new(MOUNT).join(controller)),
            Self::V2 { controllers, .. } => controllers.split_whitespace().any(|c| c == controller),
        }
    }

    /// On v1, a runtime fails if asked to limit swap that the kernel does not count.
    pub fn can_limit_swap(&self) -> bool {
        matches!(self, Self::V2 { .. })
            || Path::new(MOUNT).join("memory/memory.memsw.limit_in_bytes").exists()
    }

    /// The bundle's `cgroupsPath`. On v1 it is relative, and so within our own limits.
    pub fn path_for(&self, name: &str) -> PathBuf {
        match self {
            Self::V1 { .. } => name.into(),
            Self::V2 { parent, .. } => Path::new("/").join(parent).join(name),
        }
    }

    pub fn usage(&self, name: &str) -> Usage {
        let read = |controller: &str, file: &str, key: &str| {
            let mut places = self.places(controller, name).into_iter();
            counter(&places.find_map(|place| fs::read_to_string(place.join(file)).ok())?, key)
        };
        let pids = Usage {
            processes: read("pids", "pids.current", ""),
            refused_forks: read("pids", "pids.events", "max"),
            ..Usage::default()
        };
        match self {
            Self::V1 { .. } => Usage {
                memory: read("memory", "memory.usage_in_bytes", ""),
                peak_memory: read("memory", "memory.max_usage_in_bytes", ""),
                page_cache: read("memory", "memory.stat", "total_cache"),
                cpu_micros: read("cpuacct", "cpuacct.usage", "").map(|nanos| nanos / 1000),
                oom_kills: read("memory", "memory.oom_control", "oom_kill"),
                ..pids
            },
            Self::V2 { .. } => Usage {
                memory: read("memory", "memory.current", ""),
                peak_memory: read("memory", "memory.peak", ""),
                page_cache: read("memory", "memory.stat", "file"),
                cpu_micros: read("cpu", "cpu.stat", "usage_usec"),
                oom_kills: read("memory", "memory.events", "oom_kill"),
                ..pids
            },
        }
    }

    /// On v1, runc starts a relative path at our own cgroup and crun at the top.
    fn places(&self, controller: &str, name: &str) -> Vec<PathBuf> {
        match self {
            Self::V1 { membership } => {
                let top = Path::new(MOUNT).join(controller);
                let own = own_path(membership, controller).unwrap_or_default();
                vec![top.join(own).join(name), top.join(name)]
            }
            Self::V2 { parent, .. } => vec![Path::new(MOUNT).join(parent).join(name)],
        }
    }
}

/// A service with `Delegate=yes` is given only the cgroup that it runs in. Leaving that empty lets it
/// have children. `None` if other processes are in it.
fn move_into_a_child(own: &Path) -> Option<()> {
    let (directory, pid) = (Path::new(MOUNT).join(own), std::process::id().to_string());
    if fs::read_to_string(directory.join("cgroup.procs")).ok()?.trim() != pid {
        return None;
    }
    fs::create_dir_all(directory.join("ohpack")).ok()?;
    fs::write(directory.join("ohpack/cgroup.procs"), pid).ok()
}

pub fn is_version_2() -> bool {
    Path::new(MOUNT).join("cgroup.controllers").exists()
}

/// Our cgroup for `controller`, without its first slash. The v2 hierarchy's name is empty.
fn own_path<'a>(membership: &'a str, controller: &str) -> Option<&'a str> {
    membership.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then(|| path.trim_start_matches('/'))
    })
}

/// The number after `key`, or with an empty key the only number.
fn counter(contents: &str, key: &str) -> Option<u64> {
    contents.lines().find_map(|line| {
        let (name, number) = line.split_once(' ').unwrap_or(("", line));
        number.parse().ok().filter(|_| name == key)
    })
}

fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_cgroup_is_found_in_joined_and_unified_hierarchies() {
        let membership = "4:cpu,cpuacct:/jobs/a:b\n3:pids:/\n0::/user.slice/shell.scope\n";
        assert_eq!(own_path(membership, "cpuacct"), Some("jobs/a:b"));
        assert_eq!(own_path(membership, "pids"), Some(""));
        assert_eq!(own_path(membership, ""), Some("user.slice/shell.scope"));
    }

    #[test]
    fn a_counter_is_not_confused_with_one_whose_name_it_starts() {
        assert_eq!(counter("oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", "oom_kill"), Some(3));
        assert_eq!(counter("4096\n", ""), Some(4096));
    }
}
