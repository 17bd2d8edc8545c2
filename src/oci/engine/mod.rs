//! A connection to the Docker or Podman API. Async code stays behind [`Engine::block_on`].

mod dial;
mod endpoint;
mod ssh;
mod tls;

use std::io::ErrorKind as IoKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use bollard::models::SystemVersion;
use tokio::runtime::Runtime;

pub use endpoint::{DOCKER_SOCKET, Endpoint, EngineSettings, Tls};

use crate::support::error::{Error, ErrorKind, Result, error};

/// Long enough for ssh to ask for a passphrase.
const FIRST_ANSWER: Duration = Duration::from_secs(45);

/// An engine answers a load only when it has unpacked the whole image.
const LATER_ANSWERS: Duration = Duration::from_secs(3600);

pub struct Engine {
    pub docker: Docker,
    pub endpoint: Endpoint,
    pub version: SystemVersion,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

/// The server may drop an engine on one of its own workers, where waiting for a runtime is a panic.
impl Drop for Engine {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Engine {
    /// The engine that `docker` would talk to.
    pub fn docker(settings: &EngineSettings) -> Result<Self> {
        Self::connect(&settings.docker()?)
    }

    pub fn connect(endpoint: &Endpoint) -> Result<Self> {
        endpoint.socket().map_or(Ok(()), require_socket)?;

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let docker = dial::client(endpoint, FIRST_ANSWER)?;
        let version = runtime.block_on(docker.version()).map_err(|fault| {
            let silent = error!(Engine, "the Docker engine at {endpoint} does not answer");
            silent.caused_by(fault).help(match endpoint.host.split(':').next() {
                Some("ssh") => "check that `ssh HOST docker version` works without a password",
                Some("tcp") => "check the address, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH",
                _ => "start it, or choose another with DOCKER_HOST or `docker context use`",
            })
        })?;
        let docker = docker.with_timeout(LATER_ANSWERS);
        Ok(Self { docker, endpoint: endpoint.clone(), version, runtime: Some(runtime) })
    }

    pub fn is_podman(&self) -> bool {
        self.version.components.iter().flatten().any(|part| part.name.starts_with("Podman"))
    }

    /// Whether it speaks version `1.minor` of the API.
    pub fn has_api(&self, minor: u32) -> bool {
        let version = self.version.api_version.as_deref().unwrap_or_default();
        version
            .strip_prefix("1.")
            .and_then(|own| own.parse().ok())
            .is_none_or(|own: u32| own >= minor)
    }

    pub fn uses_containerd_store(&self) -> Result<bool> {
        let status = self.block_on(self.docker.info())?.driver_status.unwrap_or_default();
        Ok(status.iter().flatten().any(|word| word.starts_with("io.containerd.snapshotter")))
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.runtime.as_ref().expect("the engine is not being dropped").block_on(future)
    }
}

/// Tells apart the ways in which a socket can be out of reach, since each has its own fix.
fn require_socket(socket: &Path) -> Result<()> {
    let Err(fault) = UnixStream::connect(socket) else { return Ok(()) };
    let path = socket.display();
    let in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists());
    let is_default = socket == Path::new(DOCKER_SOCKET);
    let other = match is_default {
        true => "or set DOCKER_HOST",
        false => "or correct DOCKER_HOST or the Docker context, which chose this socket",
    };

    Err(match fault.kind() {
        IoKind::NotFound if in_container && is_default => {
            error!(Engine, "Docker's socket is not mounted in this container at {path}")
                .help(format!("add `-v /var/run/docker.sock:{path}` to `docker run`"))
        }
        IoKind::NotFound => {
            error!(Engine, "Docker is not installed or not running: there is no {path}")
                .help(format!("install and start Docker (`sudo systemctl start docker`), {other}"))
        }
        IoKind::PermissionDenied => error!(Engine, "no permission to use Docker's socket {path}")
            .help("run `sudo usermod -aG docker $USER` and log in again (in a container: `--group-add GID`)"),
        _ => error!(Engine, "Docker is not running behind {path}")
            .caused_by(fault)
            .help(format!("start Docker (`sudo systemctl start docker`), {other}")),
    })
}

impl From<bollard::errors::Error> for Error {
    fn from(fault: bollard::errors::Error) -> Self {
        use bollard::errors::Error::{DockerResponseServerError, DockerStreamError};
        match fault {
            DockerResponseServerError { status_code: 404, message } => {
                Error::new(ErrorKind::NotFound, message)
            }
            DockerResponseServerError { message, .. } | DockerStreamError { error: message } => {
                error!(Engine, "the Docker engine answered: {message}")
            }
            other => error!(Engine, "talking to the Docker engine failed").caused_by(other),
        }
    }
}
