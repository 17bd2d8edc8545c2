//! Debian's `docker-registry` on a free loopback port. Tests `require!("docker-registry")`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::Case;

pub const USER: &str = "builder";
pub const PASSWORD: &str = "open:sesame 7";

/// The bcrypt hash of [`PASSWORD`], at the lowest cost.
const PASSWORD_HASH: &str = "$2y$04$Aae.JbwAi9c4GZ5Lwow.F.VrJrg9A0g6BWdWDqynIxzzEOri8yrs2";

/// A name that certificates are also valid for, and that only a test's own proxy resolves.
pub const REMOTE_NAME: &str = "registry.test";

const PATIENCE: Duration = Duration::from_secs(60);

/// Stops when dropped.
pub struct Registry {
    /// `127.0.0.1:PORT`
    pub host: String,
    directory: tempfile::TempDir,
    process: Child,
}

impl Registry {
    /// Plain HTTP, and no password.
    pub fn open() -> Self {
        Self::with(json!({}), Value::Null)
    }

    /// TLS under the CA in the case's `ca.pem`, for [`USER`] with [`PASSWORD`]. Needs `openssl`.
    pub fn secured(case: &Case) -> Self {
        make_certificates(case);
        let passwords = case.write("htpasswd", format!("{USER}:{PASSWORD_HASH}\n"));
        Self::with(
            json!({"tls": {"certificate": case.path("server.pem"), "key": case.path("server.key")}}),
            json!({"htpasswd": {"realm": "test", "path": passwords}}),
        )
    }

    /// With the `http` and `auth` sections of the registry's configuration.
    pub fn with(mut http: Value, auth: Value) -> Self {
        let directory = tempfile::Builder::new().prefix("ohpack-registry-").tempdir().unwrap();
        let path = |name| directory.path().join(name);
        http["addr"] = "127.0.0.1:0".into();
        let storage = json!({"filesystem": {"rootdirectory": path("data")}});
        let config = json!({"version": "0.1", "storage": storage, "http": http, "auth": auth});
        fs::write(path("config.yml"), config.to_string()).unwrap();

        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(path("config.yml"));

        // The registry would take any `REGISTRY_*` variable for a setting.
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.stdout(File::create(path("access.log")).unwrap());
        command.stderr(File::create(path("server.log")).unwrap());

        let process = command.spawn().unwrap();
        let mut registry = Self { host: String::new(), directory, process };
        registry.host = registry.wait_for_address();
        registry
    }

    fn wait_for_address(&mut self) -> String {
        let started = Instant::now();
        loop {
            let log = fs::read_to_string(self.directory.path().join("server.log")).unwrap();
            if let Some((_, rest)) = log.split_once("listening on ")
                && let Some((address, _)) = rest.split_once(['"', ','])
            {
                return address.to_owned();
            }
            let running = self.process.try_wait().unwrap().is_none();
            assert!(running && started.elapsed() < PATIENCE, "no registry started: {log}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The full name of `path`, such as `team/app:1`.
    pub fn name(&self, path: &str) -> String {
        format!("{}/{path}", self.host)
    }

    /// The requests that ohpack has made, each as `METHOD /path?query STATUS`.
    pub fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.directory.path().join("access.log")).unwrap();
        let summary = |line: &str| {
            let words: Vec<&str> = line.split_once('"')?.1.split(' ').collect();
            Some(format!("{} {} {}", words.first()?, words.get(1)?, words.get(3)?))
        };
        log.lines().filter(|line| line.contains("\"ohpack/")).filter_map(summary).collect()
    }

    /// How many of ohpack's requests had this method, and this text in their path or query.
    pub fn count(&self, method: &str, text: &str) -> usize {
        let matches = |line: &&String| line.starts_with(method) && line.contains(text);
        self.requests().iter().filter(matches).count()
    }

    /// The file in which the registry keeps a blob or manifest.
    pub fn blob_file(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        let blobs = self.directory.path().join("data/docker/registry/v2/blobs/sha256");
        blobs.join(&hex[..2]).join(hex).join("data")
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The `auth` field that `docker login` stores for [`USER`].
pub fn auth_field(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{USER}:{password}"))
}

/// Writes `ca.pem`, and `server.pem` with its `server.key`.
pub fn make_certificates(case: &Case) {
    case.sh(&format!(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
        $new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:{REMOTE_NAME}"
    ))
    .ok();
}
