//! One registry: finding its API, and sending it requests with the right credentials.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ureq::http::Method;
use url::Url;

use super::RegistryOptions;
use super::auth::{Access, Authenticator};
use super::credentials::Keyring;
use super::message::{Reply, Request};
use super::network::Network;
use super::pace::Pace;
use super::retry::{Attempt, Fault, retry};
use crate::oci::image::Repository;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::progress;
use crate::support::workers::lock;

/// How long a registry that could not be reached is left alone, so that a list of its images
/// fails once and not once for each.
const UNREACHABLE_FOR: Duration = Duration::from_secs(30);

pub struct Host {
    authority: String,
    network: Network,
    authenticator: Authenticator,
    api: Mutex<Option<(Result<Url>, Instant)>>,
    warned: Mutex<HashSet<String>>,
    pace: Pace,
    /// Set once it has refused a body as too large.
    pub chunk_size: Mutex<Option<u64>>,
    /// How many bytes this command counts on mounting.
    pub expected_mounts: Mutex<u64>,
    pub refuses_mounts: AtomicBool,
}

impl Host {
    pub fn new(repository: &Repository, options: &RegistryOptions, keyring: Arc<Keyring>) -> Self {
        let registry = &repository.registry;
        let subdomain = if repository.is_on_default_registry() { "registry-1." } else { "" };
        Self {
            authority: format!("{subdomain}{registry}"),
            network: Network::of_registry(registry, options),
            authenticator: Authenticator::new(keyring),
            api: Mutex::default(),
            warned: Mutex::default(),
            pace: Pace::default(),
            chunk_size: Mutex::default(),
            expected_mounts: Mutex::default(),
            refuses_mounts: AtomicBool::default(),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.network.timeout
    }

    pub fn warn_once(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            progress::warn(warning);
        }
    }

    /// The URL of `endpoint`, such as `manifests/latest`, in a repository.
    pub fn url(&self, repository: &Repository, endpoint: &str) -> Result<Url> {
        let mut url = self.api()?;
        url.set_path(&format!("/v2/{}/{endpoint}", repository.path));
        Ok(url)
    }

    /// Sends a request until it is answered. Every status but 401 is the caller's to judge.
    pub fn send(&self, request: &Request, access: &Access) -> Result<Reply> {
        retry(|| self.attempt(request, access))
    }

    /// One of the attempts of [`send`](Self::send).
    pub fn attempt(&self, request: &Request, access: &Access) -> Attempt<Reply> {
        let advised = |fault| match fault {
            Fault::Permanent(cause) => Fault::Permanent(self.advise(cause, access)),
            transient => transient,
        };
        let reply = self.pace.run(request, || self.authorized(request, access)).map_err(advised)?;
        self.repeat_warnings(&reply);
        reply.unless_busy()
    }

    /// Fails unless the status is one of success.
    pub fn accepted(&self, reply: Reply, access: &Access) -> Result<Reply> {
        reply.success().map_err(|failure| self.advise(failure, access))
    }

    pub fn advise(&self, error: Error, access: &Access) -> Error {
        match error.kind() {
            ErrorKind::Unauthorized => self.authenticator.advise(error, &access.repository),
            _ => error,
        }
    }

    fn authorized(&self, request: &Request, access: &Access) -> Attempt<Reply> {
        // An upload may be handed to another host, which has no claim on our credentials.
        let origin = self.api()?.origin();
        if request.url.origin() != origin {
            return self.network.follow(request, None);
        }

        let first = self.authenticator.header(&self.network, access, None)?;
        let mut reply = self.network.follow(request, first.as_deref())?;
        // ECR answers a password that has expired with 403.
        let is_denied = reply.status() == 401 || reply.status() == 403 && first.is_some();
        if is_denied && reply.url.origin() == origin {
            self.authenticator.learn(&reply);
            let renewed = self.authenticator.header(&self.network, access, first.as_deref())?;
            if renewed.is_some() && (reply.status() == 401 || renewed != first) {
                reply.discard();
                reply = self.network.follow(request, renewed.as_deref())?;
            }
        }
        if reply.status() == 401 { Err(reply.into_error().into()) } else { Ok(reply) }
    }

    fn api(&self) -> Result<Url> {
        let mut api = lock(&self.api);
        match &*api {
            Some((found, at)) if found.is_ok() || at.elapsed() < UNREACHABLE_FOR => found.clone(),
            _ => api.insert((self.discover(), Instant::now())).0.clone(),
        }
    }

    /// Finds out where the API is, and how it wants to be authenticated.
    fn discover(&self) -> Result<Url> {
        let (asked, reply) = retry(|| {
            let (asked, reply) = self.greet().map_err(suggest_checking)?;
            Ok((asked, reply.unless_busy()?))
        })?;
        if !matches!(reply.status(), 200 | 401 | 403) {
            let failure = reply.into_error().with_kind(ErrorKind::Registry);
            return Err(failure.context(format_args!("{} is not a registry", self.authority)));
        }

        self.authenticator.learn(&reply);
        let upgraded = reply.url.scheme() == "https" && reply.url.host() == asked.host();
        let api = if upgraded { reply.url.clone() } else { asked };
        reply.discard();
        Ok(api)
    }

    /// Tries TLS and plain HTTP, where both are allowed. A TLS port answers plain HTTP with 400.
    fn greet(&self) -> Result<(Url, Reply)> {
        let (first, second) = match &self.network {
            Network { loopback: true, .. } => ("http", "https"),
            Network { insecure: true, .. } => ("https", "http"),
            _ => return self.ping("https"),
        };
        match self.ping(first) {
            Ok((asked, reply)) if reply.status() != 400 => Ok((asked, reply)),
            Err(silence) if silence.kind() == ErrorKind::Timeout && first == "http" => Err(silence),
            _ => self.ping(second),
        }
    }

    /// Repeated just once: a registry that has never answered is more likely misspelt than busy.
    fn ping(&self, scheme: &str) -> Result<(Url, Reply)> {
        let authority = &self.authority;
        let url = Url::parse(&format!("{scheme}://{authority}/v2/"))
            .map_err(|fault| error!(Usage, "{authority} is not a registry").caused_by(fault))?;
        let ask = || self.network.follow(&Request::new(Method::GET, url.clone()), None);
        match ask().or_else(|_| ask()) {
            Ok(reply) => Ok((url, reply)),
            Err(Fault::Transient { cause, .. } | Fault::Permanent(cause)) => Err(cause),
        }
    }

    /// Registries announce deprecations as `Warning: 299 - "text"`.
    fn repeat_warnings(&self, reply: &Reply) {
        for text in reply.headers("warning").filter_map(|value| value.strip_prefix("299 - ")) {
            self.warn_once(format!("{} says {text}", self.authority));
        }
    }
}

fn suggest_checking(failure: Error) -> Error {
    match failure.fix() {
        Some(_) => failure,
        None => failure.help("check the registry's name and port, and HTTPS_PROXY if you need one"),
    }
}
