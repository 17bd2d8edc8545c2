//! Opening connections to an endpoint: a socket, TCP with or without TLS, or ssh.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bollard::{API_DEFAULT_VERSION, BollardRequest, Docker};
use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use url::Url;

use super::endpoint::Endpoint;
use super::{ssh, tls};
use crate::support::error::{Result, error};

/// The ports that Docker assumes, without TLS and with it.
const PORTS: [u16; 2] = [2375, 2376];

/// A client whose every request goes to `endpoint`, and is given up after `timeout`.
pub fn client(endpoint: &Endpoint, timeout: Duration) -> Result<Docker> {
    let mut builder = Client::builder(TokioExecutor::new());
    // A connection is cheaper than a race with the engine's closing of an idle one; a login is not.
    if !endpoint.host.starts_with("ssh://") {
        builder.pool_max_idle_per_host(0);
    }
    let client = builder.build(Dialer::new(endpoint)?);

    let send = move |request: BollardRequest| {
        let asked = format!("{} {}", request.method(), request.uri().path());
        let (started, reply) = (Instant::now(), client.request(request));
        async move {
            // The client's own layers of error only name its parts.
            let reply = reply.await.map_err(|fault| io::Error::other(root_cause(&fault)))?;
            tracing::debug!("engine: {asked}: {} in {:.0?}", reply.status(), started.elapsed());
            Ok(reply)
        }
    };
    let (name, seconds) = (Some("http://engine"), timeout.as_secs());
    Ok(Docker::connect_with_custom_transport(send, name, seconds, API_DEFAULT_VERSION)?)
}

fn root_cause(fault: &dyn std::error::Error) -> String {
    fault.source().map_or_else(|| fault.to_string(), root_cause)
}

#[derive(Clone)]
enum Dialer {
    Socket(PathBuf),
    Tcp { host: String, port: u16, tls: Option<Arc<ClientConfig>> },
    Ssh(Vec<String>),
}

impl Dialer {
    fn new(endpoint: &Endpoint) -> Result<Self> {
        if let Some(socket) = endpoint.socket() {
            return Ok(Self::Socket(socket.to_owned()));
        }
        let unusable = || {
            error!(Config, "{endpoint} is not an engine's address")
                .help("use unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST")
        };
        let url = Url::parse(&endpoint.host).map_err(|fault| unusable().caused_by(fault))?;
        let host = url.host_str().ok_or_else(unusable)?.trim_matches(['[', ']']).to_owned();

        match url.scheme() {
            "ssh" => Ok(Self::Ssh(ssh::arguments(&url)?)),
            "tcp" | "http" => {
                let tls = endpoint.tls.as_ref().map(tls::client_config).transpose()?;
                let port = url.port_or_known_default().unwrap_or(PORTS[usize::from(tls.is_some())]);
                Ok(Self::Tcp { host, port, tls })
            }
            _ => Err(unusable()),
        }
    }

    async fn dial(self) -> io::Result<Box<dyn Duplex>> {
        Ok(match self {
            Self::Socket(path) => Box::new(UnixStream::connect(path).await?),
            Self::Ssh(arguments) => Box::new(ssh::Tunnel::open(&arguments)?),
            Self::Tcp { host, port, tls } => {
                let stream = TcpStream::connect((&*host, port)).await?;
                stream.set_nodelay(true)?;
                let Some(config) = tls else { return Ok(Box::new(stream)) };
                let name = ServerName::try_from(host).map_err(io::Error::other)?;
                Box::new(TlsConnector::from(config).connect(name, stream).await?)
            }
        })
    }
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<Box<dyn Duplex>>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialing = self.clone().dial();
        Box::pin(async { dialing.await.map(TokioIo::new) })
    }
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

impl Connection for Box<dyn Duplex> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}
