//! A connection to the Docker or Podman API. Async code stays behind [`Engine::block_on`].

use std::io::ErrorKind as IoKind;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use bollard::Docker;
use tokio::runtime::Runtime;

use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::variables::variable;

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";

/// An engine answers a load only when it has unpacked the whole image.
const PATIENCE: Duration = Duration::from_secs(3600);

/// The engine that `DOCKER_HOST` names, or the local one.
pub fn docker_host() -> String {
    variable("DOCKER_HOST").unwrap_or(DEFAULT_HOST.into())
}

pub struct Engine {
    pub docker: Docker,
    runtime: Runtime,
}

impl Engine {
    pub fn connect() -> Result<Self> {
        Self::connect_to(&docker_host())
    }

    pub fn connect_to(host: &str) -> Result<Self> {
        if let Some(socket) = host.strip_prefix("unix://") {
            probe(Path::new(socket))?;
        }

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let negotiate = async { Docker::connect_with_host(host)?.negotiate_version().await };
        let docker = runtime.block_on(negotiate).map_err(|fault| {
            error!(Engine, "the Docker engine at {host} does not answer: {fault}").help(
                "start it, or set DOCKER_HOST to the unix:// or tcp:// address of one that runs",
            )
        })?;
        Ok(Self { docker: docker.with_timeout(PATIENCE), runtime })
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.runtime.block_on(future)
    }
}

/// Tells apart the ways in which a socket can be out of reach, since each has its own fix.
fn probe(socket: &Path) -> Result<()> {
    let Err(fault) = UnixStream::connect(socket) else { return Ok(()) };
    let path = socket.display();
    let in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists());
    let is_default = DEFAULT_HOST == format!("unix://{path}");

    Err(match fault.kind() {
        IoKind::NotFound if in_container && is_default => {
            error!(Engine, "Docker's socket is not mounted in this container at {path}")
                .help(format!("add `-v /var/run/docker.sock:{path}` to `docker run`"))
        }
        IoKind::NotFound => {
            error!(Engine, "Docker is not installed or not running: there is no {path}")
                .help("install and start Docker, or set DOCKER_HOST")
        }
        IoKind::PermissionDenied => error!(Engine, "no permission to use Docker's socket {path}")
            .help("run as root or join the socket's group (in a container: `--group-add GID`)"),
        _ => error!(Engine, "Docker is not running behind {path}: {fault}")
            .help("start Docker, or set DOCKER_HOST"),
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
            other => error!(Engine, "talking to the Docker engine failed: {other}"),
        }
    }
}
