//! Mounting a sandbox's root for its runtime, which refuses a mount at `/` in a bundle.
//!
//! The overlay is mounted between fork and exec, in a mount namespace that only the runtime has. So
//! the host never has a mount to clean up. Without root that takes a user namespace, in which we
//! keep our own IDs; the runtime then makes the container's inside it, as it would outside.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use crate::support::error::{Error, Result, error};

/// Only a number comes back from a child that fails before exec. This one says at which step.
const STEP: i32 = 1 << 16;
const USER_NAMESPACE: i32 = 1;
const MOUNT_NAMESPACE: i32 = 2;
const OVERLAY: i32 = 3;

pub struct Root<'a> {
    pub lower: &'a Path,
    pub upper: &'a Path,
    pub work: &'a Path,
    pub target: &'a Path,
    pub rootless: bool,
    /// A directory of the host's that the runtime is to find empty.
    pub hidden: Option<&'a Path>,
}

/// All that the child needs, made beforehand, since it may not allocate.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
struct Prepared {
    /// Our lines of `uid_map` and `gid_map`.
    own_ids: Option<[String; 2]>,
    options: CString,
    target: CString,
    hidden: Option<CString>,
}

impl Root<'_> {
    /// Has `command` start with the root mounted. [`explain`] reads what spawning it may fail with.
    pub fn mount_for(&self, command: &mut Command) -> Result<()> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(io::Error::from);
        let path = |path: &Path| text(path.as_os_str().as_bytes());
        let ids = [geteuid().as_raw(), getegid().as_raw()];
        let prepared = Prepared {
            own_ids: self.rootless.then(|| ids.map(|id| format!("{id} {id} 1"))),
            options: text(&self.options())?,
            target: path(self.target)?,
            hidden: self.hidden.map(path).transpose()?,
        };

        // SAFETY: `enter` makes system calls and nothing else: it neither allocates nor locks.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(move || prepared.enter())
        };
        Ok(())
    }

    /// `volatile` spares the host a sync of its whole disk whenever a sandbox ends.
    fn options(&self) -> Vec<u8> {
        let mut options = Vec::from(if self.rootless { "userxattr" } else { "metacopy=off" });
        options.extend(b",volatile");
        for (name, path) in [("lower", self.lower), ("upper", self.upper), ("work", self.work)] {
            options.extend(format!(",{name}dir=").bytes());
            for byte in path.as_os_str().as_bytes() {
                options.extend(br"\,:".contains(byte).then_some(b'\\'));
                options.push(*byte);
            }
        }
        options
    }
}

impl Prepared {
    #[cfg(target_os = "linux")]
    fn enter(&self) -> io::Result<()> {
        use rustix::mount::{
            MountFlags, MountPropagationFlags as Propagation, mount, mount_change,
        };
        use rustix::thread::{UnshareFlags, unshare_unsafe};

        let at = |step| {
            move |errno: Errno| io::Error::from_raw_os_error(step * STEP + errno.raw_os_error())
        };
        // SAFETY: only a table of file descriptors is unsafe to unshare.
        #[expect(unsafe_code)]
        let unshare = |flags| unsafe { unshare_unsafe(flags) };

        if let Some([uid, gid]) = &self.own_ids {
            unshare(UnshareFlags::NEWUSER)
                .and_then(|()| write(c"/proc/self/setgroups", "deny"))
                .and_then(|()| write(c"/proc/self/uid_map", uid))
                .and_then(|()| write(c"/proc/self/gid_map", gid))
                .map_err(at(USER_NAMESPACE))?;
        }
        unshare(UnshareFlags::NEWNS)
            .and_then(|()| mount_change(c"/", Propagation::REC | Propagation::DOWNSTREAM))
            .map_err(at(if self.own_ids.is_some() { USER_NAMESPACE } else { MOUNT_NAMESPACE }))?;
        if let Some(hidden) = &self.hidden {
            mount(c"tmpfs", &**hidden, c"tmpfs", MountFlags::empty(), None)
                .map_err(at(MOUNT_NAMESPACE))?;
        }
        mount(c"overlay", &*self.target, c"overlay", MountFlags::empty(), &*self.options)
            .map_err(at(OVERLAY))
    }

    #[cfg(not(target_os = "linux"))]
    fn enter(&self) -> io::Result<()> {
        Err(Errno::NOSYS.into())
    }
}

#[cfg(target_os = "linux")]
fn write(path: &CStr, text: &str) -> rustix::io::Result<()> {
    use rustix::fs::{Mode, OFlags};

    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes()).map(drop)
}

/// Names the step at which a command of [`Root::mount_for`] failed, and the fix.
pub fn explain(fault: io::Error) -> Error {
    let code = fault.raw_os_error().unwrap_or_default();
    let failure = match code / STEP {
        USER_NAMESPACE => {
            error!(Engine, "this user may not use user namespaces").help(user_namespace_fix())
        }
        MOUNT_NAMESPACE => error!(Engine, "root lacks CAP_SYS_ADMIN here")
            .help("in a container, mount Docker's socket or start it with --privileged"),
        OVERLAY => error!(Engine, "overlayfs could not be mounted in the cache").help(
            "it needs Linux 5.11, and a local disk that is not itself an overlay: \
             `export OHPACK_CACHE_DIR=/var/tmp/ohpack`",
        ),
        _ => return fault.into(),
    };
    failure.caused_by(io::Error::from_raw_os_error(code % STEP))
}

/// The settings only choose the advice: where none of them forbids, something else still can.
fn user_namespace_fix() -> String {
    let switches = [
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "15000"),
    ];
    let is = |name: &str, value: &str| {
        let setting = std::fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
        setting.is_ok_and(|setting| setting.trim() == value)
    };
    match switches.iter().find(|(name, forbidding, _)| is(name, forbidding)) {
        Some((name, _, allowing)) => format!("run `sudo sysctl --write {name}={allowing}`"),
        None => "run ohpack with `sudo`; in a container, start that with --privileged".to_owned(),
    }
}
