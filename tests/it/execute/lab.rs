//! A test case that is tied to one engine, and can see what sandboxes leave behind.

use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::bases::Base;
use crate::harness::waiting::eventually;
use crate::harness::{Case, OHPACK, Ran, run};

/// Podman's own limits are higher than a machine may be able to grant.
const PODMAN_SETTINGS: &str = r#"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
lock_type = "file"
"#;

pub struct Lab {
    pub case: Case,
    pub engine: &'static str,
    /// `None` leaves the engine's address to the environment.
    host: Option<String>,
    service: Option<Background>,
}

impl Lab {
    pub fn runc() -> Self {
        Self::runc_in(Case::new())
    }

    pub fn runc_in(case: Case) -> Self {
        let host = Some(format!("unix://{}", case.path("no-engine.sock").display()));
        Self { case, engine: "runc", host, service: None }
    }

    pub fn docker() -> Self {
        Self { case: Case::new(), engine: "docker", host: None, service: None }
    }

    /// With a service, a socket and storage of its own.
    pub fn podman() -> Self {
        let case = Case::new();
        let socket = case.path("podman.sock");
        let host = format!("unix://{}", socket.display());

        let mut podman = case.command("podman");
        podman.env("CONTAINERS_CONF", case.write("containers.conf", PODMAN_SETTINGS));
        for flag in ["root", "runroot", "tmpdir", "network-config-dir"] {
            podman.arg(format!("--{flag}")).arg(case.path(flag));
        }
        podman.args(["--storage-driver=vfs", "--runtime=runc", "--cgroup-manager=cgroupfs"]);
        podman.args(["--events-backend=file", "system", "service", "--time=0", &host]);
        let service = Background(podman.stderr(Stdio::null()).spawn().unwrap());

        eventually("Podman listens", || socket.exists());
        Self { case, engine: "podman", host: Some(host), service: Some(service) }
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = self.case.command(program);
        command.env("OHPACK_ENGINE", self.engine).env_remove("CONTAINER_HOST");
        command.envs(self.host.iter().map(|host| ("DOCKER_HOST", host)));
        command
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
        self.service = None;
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
