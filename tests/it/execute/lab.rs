//! A test case that is tied to one engine, and can see what sandboxes leave behind.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::bases::Base;
use crate::harness::waiting::eventually;
use crate::harness::{Case, OHPACK, Ran, current, project, run};

/// Nobody's, so that no other process counts towards a user's limits.
static NEXT_USER: AtomicU32 = AtomicU32::new(64_123);

pub struct Lab {
    pub case: Case,
    pub engine: &'static str,
    /// `None` leaves the engine's address to the environment.
    pub host: Option<String>,
    /// `None` for whoever runs the tests.
    pub user: Option<User>,
    pub limits_processes: bool,
    pub service: Option<Background>,
}

pub struct User {
    id: u32,
    pub group: Option<u32>,
    /// The name of a cgroup that the user is given.
    cgroup: Option<String>,
}

impl Lab {
    pub fn runc() -> Self {
        Self::runc_in(Case::new())
    }

    pub fn runc_in(case: Case) -> Self {
        let host = Some(format!("unix://{}", case.path("no-engine.sock").display()));
        Self { case, engine: "runc", host, user: None, limits_processes: true, service: None }
    }

    /// Runs its programs as an ordinary user, whose home is the case's directory.
    pub fn with_user(mut self) -> Self {
        let id = NEXT_USER.fetch_add(1, Ordering::Relaxed);
        self.user = Some(User { id, group: None, cgroup: None });
        self
    }

    /// As [`with_user`](Self::with_user), with a cgroup where the host has version 2.
    pub fn with_user_and_cgroup(self) -> Self {
        let mut lab = self.with_user();
        let name = Path::new("/sys/fs/cgroup/cgroup.controllers").exists().then(|| lab.mark());
        lab.user.as_mut().unwrap().cgroup = name;
        lab
    }

    /// Puts today's version of each program first on `PATH`.
    pub fn with_current(self, programs: &[&str]) -> Self {
        fs::create_dir_all(self.path("bin")).unwrap();
        for program in programs {
            std::os::unix::fs::symlink(current(program), self.path("bin").join(program)).unwrap();
        }
        self
    }

    pub fn can_limit_memory(&self) -> bool {
        // Rootless Docker uses a cgroup only through systemd.
        let has_cgroup = |user: &User| user.cgroup.is_some() && self.engine != "docker";
        self.user.as_ref().is_none_or(|user| has_cgroup(user) || user.group.is_some())
    }

    pub fn has_other_users(&self) -> bool {
        self.user.is_none() || !["runc", "crun"].contains(&self.engine)
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = match &self.user {
            None => self.case.command(program),
            Some(User { id, group, cgroup }) => {
                let mut command = self.case.command("/bin/bash");
                command.arg(project("tests/hosts/as-user.sh")).arg(self.path(".")).arg(program);
                command.env("USER_ID", id.to_string());
                command.envs(group.map(|gid| ("USER_GROUPS", gid.to_string())));
                command.envs(cgroup.iter().map(|name| ("DELEGATE", name)));
                command
            }
        };
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("OHPACK", OHPACK).env("OHPACK_ENGINE", self.engine);
        command.env_remove("CONTAINER_HOST");
        command.envs((!self.limits_processes).then_some(("OHPACK_PIDS", "unlimited")));
        command.envs(self.host.iter().map(|host| ("DOCKER_HOST", host)));
        command
    }

    /// A script of the lab's user, for its engine, that stops at its first failure.
    pub fn user_sh(&self, script: &str) -> Ran {
        run(self.program("bash").args(["-euo", "pipefail", "-c", script]))
    }

    /// `IMAGE` among the arguments stands for the busybox base.
    pub fn command(&self, arguments: &str) -> Command {
        let expand = |word: String| match word.strip_suffix("IMAGE") {
            Some(start) => format!("{start}{}", Base::Musl.reference()),
            None => word,
        };
        let mut command = self.program(OHPACK);
        command.args(shlex::split(arguments).unwrap().into_iter().map(expand));
        command
    }

    pub fn ohpack(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    /// Runs a shell script in the busybox base.
    pub fn script(&self, flags: &str, script: &str) -> Ran {
        run(self.command(&format!("run IMAGE {flags} -- sh -c")).arg(script))
    }

    /// Starts a sandbox that stays, and returns it with a word that is on its command line.
    pub fn linger(&self) -> (Background, String) {
        let mark = self.mark();
        let mut command = self.command("run IMAGE -- sh -c 'echo up; sleep 600; :'");
        let mut child = command.arg(&mark).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(first_line(&mut child), "up\n");
        (Background(child), mark)
    }

    /// A word that no other test uses.
    pub fn mark(&self) -> String {
        format!("mark{}", self.case.path("").display()).replace('/', "-")
    }

    /// The names of the sandboxes that have a directory in the cache.
    pub fn sandboxes(&self) -> Vec<String> {
        let entries = fs::read_dir(self.case.cache.join("v1/sandboxes-1")).unwrap().flatten();
        entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    /// Asserts that no directory, process, cgroup or mount is left of the sandboxes `names`.
    #[track_caller]
    pub fn assert_gone(&self, names: &[String]) {
        assert_eq!(self.sandboxes(), [""; 0]);
        eventually("the processes end", || !is_running(&self.mark()));

        let cgroups = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().flatten();
        let cgroups: String =
            cgroups.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
        let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
        for name in names {
            assert!(!cgroups.contains(name) && !mounts.contains(name), "{name} is left");
        }
    }
}

impl Deref for Lab {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.case
    }
}

impl Drop for Lab {
    /// The service must stop before its storage is removed.
    fn drop(&mut self) {
        if let Some(mut service) = self.service.take().filter(|_| self.engine == "docker") {
            service.end_with(Signal::KILL);
        }
        // Podman without root leaves a process that holds its namespaces.
        for file in ["tmpdir/pause.pid", "run/libpod/tmp/pause.pid"].map(|name| self.path(name)) {
            let pid =
                fs::read_to_string(file).ok().and_then(|text| Pid::from_raw(text.parse().ok()?));
            pid.map(|pid| kill_process(pid, Signal::KILL));
        }
    }
}

/// Asked to end when it is dropped.
pub struct Background(pub Child);

impl Background {
    pub fn end_with(&mut self, signal: Signal) -> Option<i32> {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), signal).unwrap();
        }
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.end_with(Signal::TERM);
    }
}

pub fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}

/// The JSON that a run printed, whose status and `error_type` are asserted.
#[track_caller]
pub fn stopped(ran: &Ran, status: i32, error_type: &str) -> Value {
    let outcome: Value = serde_json::from_str(&ran.exits(status).stdout).unwrap();
    assert_eq!(outcome["error"]["error_type"], error_type, "{outcome}");
    assert_eq!(outcome["success"], false);
    outcome
}

pub fn is_running(mark: &str) -> bool {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let mut lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.any(|line| String::from_utf8_lossy(&line).contains(mark))
}
