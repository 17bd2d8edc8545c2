//! The directory that an OCI runtime starts a container from.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{getegid, geteuid};
use serde_json::{Value, json};

use super::account::Account;
use super::{Runtime, seccomp};
use crate::sandbox::directory::SandboxDirectory;
use crate::sandbox::spec::{HOSTNAME, Limits, Network, OUTPUT_DIRECTORY, Process, Spec};
use crate::support::error::Result;
use crate::support::path::ImagePath;

/// The overlay's directories: for all that the sandbox writes, for its own use, and its mount.
pub const UPPER: &str = "upper";
pub const WORK: &str = "work";
pub const ROOT: &str = "rootfs";

const MASKED: [&str; 10] = [
    "/proc/acpi",
    "/proc/asound",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
];
const READ_ONLY: [&str; 5] =
    ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];

pub struct Bundle<'a> {
    pub runtime: &'a Runtime,
    pub directory: &'a SandboxDirectory,
    /// The unpacked image.
    pub lower: &'a Path,
    pub limits: &'a Limits,
}

impl Bundle<'_> {
    pub fn write(&self, spec: &Spec) -> Result<()> {
        self.write_files(spec)?;

        let mut process = self.process(&spec.process)?;
        process["terminal"] = spec.terminal.into();
        process["capabilities"] = capabilities(&spec.capabilities);

        let config = json!({
            "ociVersion": "1.0.2",
            "hostname": HOSTNAME,
            "root": {"path": ROOT},
            "process": process,
            "mounts": self.mounts(spec),
            "linux": self.linux(spec),
        });
        Ok(fs_err::write(self.directory.join("config.json"), config.to_string())?)
    }

    /// The runtime's description of a process, for the first one and for those that join it.
    pub fn process(&self, process: &Process) -> Result<Value> {
        let account = Account::resolve(self.lower, process.user.as_deref().unwrap_or("0"))?;
        let mut process = process.clone();
        if !process.has_variable("HOME") {
            process.set_variable("HOME", &account.home);
        }

        let user = match self.runtime.rootless {
            true => json!({"uid": 0, "gid": 0}),
            false => {
                json!({"uid": account.uid, "gid": account.gid, "additionalGids": account.groups})
            }
        };
        let limit = |name: &str, most: u64| json!({"type": name, "soft": most, "hard": most});
        let mut rlimits = vec![limit("RLIMIT_CORE", 0)];
        if !self.runtime.controls("pids") {
            rlimits.extend(self.limits.pids.map(|most| limit("RLIMIT_NPROC", most)));
        }

        Ok(json!({
            "args": process.args,
            "env": process.env,
            "cwd": process.workdir,
            "user": user,
            "capabilities": capabilities(&[]),
            "noNewPrivileges": true,
            "rlimits": rlimits,
        }))
    }

    fn write_files(&self, spec: &Spec) -> Result<()> {
        let upper = self.directory.join(UPPER);
        for name in [UPPER, WORK, ROOT] {
            make_directory(&self.directory.join(name), 0o755)?;
        }

        let in_upper = |path: &ImagePath| upper.join(OsStr::from_bytes(path.relative()));
        for (path, contents) in &spec.files {
            for directory in path.ancestors() {
                make_directory(&in_upper(&directory), 0o755)?;
            }
            write_readable(&in_upper(path), contents)?;
        }
        if spec.has_output {
            make_directory(&in_upper(&ImagePath::new(OUTPUT_DIRECTORY)), 0o1777)?;
        }

        let host_names = match spec.network {
            Network::Host => std::fs::read_to_string("/etc/hosts").unwrap_or_default(),
            _ => String::new(),
        };
        let hosts = format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n{host_names}");
        write_readable(&self.directory.join("hosts"), hosts.as_bytes())
    }

    fn mounts(&self, spec: &Spec) -> Vec<Value> {
        let shares_network = spec.network == Network::Host;
        let mut mounts = vec![
            mount("/proc", "proc", "nosuid,noexec,nodev"),
            mount("/dev", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
            mount("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620"),
            mount("/dev/shm", "tmpfs", "nosuid,nodev,mode=1777,size=262144k"),
            bind(&self.directory.join("hosts"), "/etc/hosts", false),
        ];

        // Only the owner of a network namespace may mount sysfs.
        if !(shares_network && self.runtime.rootless) {
            mounts.push(mount("/sys", "sysfs", "nosuid,noexec,nodev,ro"));
        }
        let resolver = Path::new("/etc/resolv.conf");
        if shares_network && resolver.exists() {
            mounts.push(bind(resolver, "/etc/resolv.conf", false));
        }

        let wanted = spec.mounts.iter();
        mounts.extend(wanted.map(|one| bind(&one.source, &one.target.to_string(), one.writable)));
        mounts
    }

    fn linux(&self, spec: &Spec) -> Value {
        let mut namespaces = vec!["pid", "ipc", "uts", "mount", "cgroup"];
        namespaces.extend((spec.network != Network::Host).then_some("network"));
        namespaces.extend(self.runtime.rootless.then_some("user"));

        let mut linux = json!({
            "namespaces": Value::from_iter(namespaces.iter().map(|kind| json!({"type": kind}))),
            "maskedPaths": MASKED,
            "readonlyPaths": READ_ONLY,
            "seccomp": seccomp::profile(),
        });
        if self.runtime.rootless {
            let as_root = |id: u32| json!([{"containerID": 0, "hostID": id, "size": 1}]);
            linux["uidMappings"] = as_root(geteuid().as_raw());
            linux["gidMappings"] = as_root(getegid().as_raw());
        }
        if let Some(cgroups) = &self.runtime.cgroups {
            linux["cgroupsPath"] = cgroups.path_for(&self.directory.name).to_string_lossy().into();
            linux["resources"] = self.resources(cgroups.can_limit_swap());
        }
        linux
    }

    fn resources(&self, can_limit_swap: bool) -> Value {
        let mut resources = json!({});
        if !self.runtime.rootless {
            resources["devices"] = json!([{"allow": false, "access": "rwm"}]);
        }
        if let Some(most) = self.limits.pids.filter(|_| self.runtime.controls("pids")) {
            resources["pids"] = json!({"limit": most});
        }
        if let Some(bytes) = self.limits.memory_bytes() {
            resources["memory"] = match can_limit_swap {
                true => json!({"limit": bytes, "swap": bytes}),
                false => json!({"limit": bytes, "swappiness": 0}),
            };
        }
        if let Some(quota) = self.limits.cpu_quota_micros() {
            resources["cpu"] = json!({"quota": quota, "period": Limits::CPU_PERIOD_MICROS});
        }
        resources
    }
}

fn capabilities(names: &[String]) -> Value {
    let names: Vec<String> = names.iter().map(|name| format!("CAP_{name}")).collect();
    json!({"bounding": names, "effective": names, "permitted": names})
}

fn mount(destination: &str, kind: &str, options: &str) -> Value {
    let options: Vec<&str> = options.split(',').collect();
    json!({"destination": destination, "type": kind, "source": kind, "options": options})
}

/// Not recursive, because a mount below a read-only one would stay writable.
fn bind(source: &Path, destination: &str, writable: bool) -> Value {
    let access = if writable { "rw" } else { "ro" };
    json!({
        "destination": destination,
        "type": "bind",
        "source": source.to_string_lossy(),
        "options": ["bind", "nosuid", "nodev", access],
    })
}

fn make_directory(path: &Path, mode: u32) -> Result<()> {
    fs_err::create_dir_all(path)?;
    Ok(fs_err::set_permissions(path, Permissions::from_mode(mode))?)
}

fn write_readable(path: &Path, contents: &[u8]) -> Result<()> {
    fs_err::write(path, contents)?;
    Ok(fs_err::set_permissions(path, Permissions::from_mode(0o644))?)
}
