//! A server on which E2B's SDK finds sandboxes made of local images.
//!
//! One port carries both of the SDK's interfaces: the REST API that manages sandboxes, and the
//! calls into one. Nothing of ours runs in a sandbox but the scripts in `guest/`, and each call is
//! a process there, so what a request names is only ever looked up inside.

mod access;
mod commands;
mod files;
mod fleet;
mod http_error;
mod instance;
mod kernel;
mod metrics;
mod routes;
mod templates;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

#[cfg(any(test, fuzzing))]
pub use routes::connect;
pub use templates::Templates;

use crate::sandbox::{Limits, Network, interrupt};
use crate::support::error::{Result, error};
use access::{RateLimit, Secret};
use fleet::Fleet;
use metrics::ErrorCounts;

const REAP_INTERVAL: Duration = Duration::from_millis(100);

pub struct Settings {
    pub api_key: String,
    /// What a sandbox gets, and the most that a client may ask for.
    pub limits: Limits,
    pub network: Network,
    pub max_sandboxes: usize,
    /// For the API key, for each sandbox's token, and for all anonymous callers together.
    pub requests_per_second: u32,
    /// For each stream of a command, and for a cell.
    pub max_output: u64,
    pub max_upload: u64,
}

pub struct Server {
    listener: TcpListener,
    state: Arc<State>,
}

struct State {
    settings: Settings,
    api_key: Secret,
    api_rate: RateLimit,
    anonymous_rate: RateLimit,
    templates: Templates,
    fleet: Fleet,
    errors: ErrorCounts,
}

impl Server {
    /// Port 0 picks a free one.
    pub fn bind(port: u16, settings: Settings, templates: Templates) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|fault| {
            error!(Io, "cannot listen on port {port}")
                .caused_by(fault)
                .help("choose another with --port")
        })?;
        let state = State {
            api_key: Secret::new(&settings.api_key),
            api_rate: RateLimit::new(settings.requests_per_second),
            anonymous_rate: RateLimit::new(settings.requests_per_second),
            fleet: Fleet::new(settings.max_sandboxes),
            errors: ErrorCounts::default(),
            settings,
            templates,
        };
        Ok(Self { listener, state: state.into() })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Calls `announce`, serves until a signal arrives, and then removes every sandbox.
    pub fn run(self, announce: impl FnOnce() -> Result<()>) -> Result<()> {
        let _guard = interrupt::Guard::new();
        allow_many_files();
        announce()?;

        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        self.listener.set_nonblocking(true)?;
        let listener =
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        let listener = axum::serve::ListenerExt::tap_io(listener, |connection| {
            let _ = connection.set_nodelay(true);
        });
        runtime.spawn(axum::serve(listener, routes::router(self.state.clone())).into_future());

        while interrupt::check().is_ok() {
            self.state.fleet.reap();
            std::thread::sleep(REAP_INTERVAL);
        }
        self.state.fleet.close();
        runtime.shutdown_background();
        Ok(())
    }
}

/// Each sandbox and command holds a few descriptors, and the usual soft limit is 1024.
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(65_536, |maximum| maximum.min(65_536));
    if current.is_some_and(|current| current < wanted) {
        // With the old limit, the server still works for fewer sandboxes.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
