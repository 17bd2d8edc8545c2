//! A temporary directory in which to run ohpack and its peers.

pub mod bases;
pub mod registry;
pub mod tmux;
pub mod toolbox;
pub mod waiting;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub const OHPACK: &str = env!("CARGO_BIN_EXE_ohpack");

pub const NATIVE: &str = if cfg!(target_arch = "aarch64") { "linux/arm64" } else { "linux/amd64" };

/// Leaves a test early, loudly, unless all the programs are installed. In `.ci/run` it
/// fails instead.
macro_rules! require {
    ($($program:expr),+) => {
        if let Some(missing) = [$($program),+].iter().find(|name| !$crate::harness::installed(name)) {
            return $crate::harness::skip(missing);
        }
    };
}
pub(crate) use require;

/// Leaves a test that needs cgroups, mounts or more than one user.
macro_rules! require_root {
    () => {
        if !rustix::process::geteuid().is_root() {
            return $crate::harness::skip("root");
        }
    };
}
pub(crate) use require_root;

pub fn installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|directory| directory.join(program).is_file())
}

pub fn skip(missing: &str) {
    assert!(std::env::var_os("OHPACK_TEST_NO_SKIP").is_none(), "this run needs {missing}");
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Written directly, because the test runner swallows `eprintln!` from a test that passes.
    std::io::stderr().write_all(format!("SKIPPED {test}: needs {missing}\n").as_bytes()).unwrap();
}

/// A path in the checkout.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Where `scripts/setup.sh` puts today's version of a program.
pub fn current(program: &str) -> PathBuf {
    project("target/tools/current/bin").join(program)
}

/// Where downloads and bases are kept between tests and between runs.
pub fn shared(name: &str) -> PathBuf {
    let directory = std::env::var_os("OHPACK_TEST_DIR").map(PathBuf::from);
    let directory = directory.unwrap_or(env!("CARGO_TARGET_TMPDIR").into());
    fs::create_dir_all(&directory).unwrap();
    directory.join(name)
}

pub struct Case {
    directory: tempfile::TempDir,
    pub cache: PathBuf,
}

impl Case {
    /// With an empty cache of its own.
    pub fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("ohpack-test-").tempdir().unwrap();
        fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
        Self { cache: directory.path().join("cache"), directory }
    }

    /// With the cache that tests share, so that real packages are downloaded once.
    pub fn with_shared_cache() -> Self {
        Self { cache: shared("cache"), ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in this case's directory and with its cache.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).env("OHPACK_CACHE_DIR", &self.cache);
        command.env_remove("SOURCE_DATE_EPOCH");
        command
    }

    /// Runs ohpack with arguments that are split as a shell would.
    pub fn ohpack(&self, arguments: &str) -> Ran {
        run(self.command(OHPACK).args(shlex::split(arguments).unwrap()))
    }

    /// Runs a script that stops at its first failure. `$OHPACK` names the binary.
    pub fn sh(&self, script: &str) -> Ran {
        run(self.command("bash").env("OHPACK", OHPACK).args(["-euo", "pipefail", "-c", script]))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|fault| panic!("{command:?}: {fault}"));
    Ran::new(format!("{:?} {:?}", command.get_program(), command.get_args()), &output)
}

#[must_use]
pub struct Ran {
    command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn new(command: String, output: &Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { command, status: output.status.code(), stdout, stderr }
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(&self) -> String {
        self.exits(0);
        self.stdout.clone()
    }

    /// Asserts success, and parses stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        let Self { command, stdout, stderr, .. } = self;
        assert_eq!(self.status, Some(status), "{command}\nstdout: {stdout}\nstderr: {stderr}");
        self
    }

    /// Asserts status 1, and that stderr holds each of `phrases`.
    #[track_caller]
    pub fn fails_with(&self, phrases: &[&str]) -> &Self {
        self.exits(1).says(phrases)
    }

    #[track_caller]
    pub fn says(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in: {}", self.stderr);
        }
        self
    }
}
