//! One HTTP exchange on behalf of a registry: certificates, proxies, and where plain HTTP may go.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustls::AlertDescription::{BadCertificate, CertificateRequired, HandshakeFailure, UnknownCA};
use ureq::http::Method;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, SendBody};
use url::{Host, Url};

use super::RegistryOptions;
use super::message::{Reply, Request, SMALL_BODY, stalled};
use super::retry::{Attempt, Fault};
use super::trust::Trust;
use crate::oci::crypto;
use crate::support::error::{Error, Result, error};
use crate::support::workers::lock;

/// A registry may be silent for minutes while it checks and moves a large upload, and so may a
/// caching proxy while it fetches a file. Those get this many times the time-out.
const PATIENCE: u32 = 10;

const MAX_REDIRECTS: usize = 10;
const IDLE_CONNECTIONS: usize = 128;
const BUFFER_SIZE: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Route {
    /// Needs no certificates, and so does not wait for them to be read.
    Plain,
    Tls,
    Proxied,
}

pub struct Network {
    registry: String,
    options: RegistryOptions,
    pub insecure: bool,
    /// Plain HTTP may be used, though certificates are checked.
    pub allows_plain: bool,
    pub loopback: bool,
    /// How long the server may be silent.
    pub timeout: Duration,
    agents: Mutex<HashMap<(Route, Duration), Agent>>,
}

impl Network {
    pub fn new(registry: &str, options: &RegistryOptions) -> Self {
        Self {
            registry: registry.to_owned(),
            options: options.clone(),
            insecure: options.is_insecure(registry),
            allows_plain: false,
            loopback: Url::parse(&format!("https://{registry}")).is_ok_and(|url| is_loopback(&url)),
            timeout: options.timeout * PATIENCE,
            agents: Mutex::default(),
        }
    }

    /// For a registry's API, which answers at once.
    pub fn of_registry(registry: &str, options: &RegistryOptions) -> Self {
        Self { timeout: options.timeout, ..Self::new(registry, options) }
    }

    pub fn trust(&self) -> Trust<'_> {
        Trust { registry: &self.registry, options: &self.options }
    }

    /// Follows redirects. `authorization` goes to the request's own origin, and nowhere else.
    pub fn follow(&self, request: &Request, authorization: Option<&str>) -> Attempt<Reply> {
        let mut hop = request.clone();
        for _ in 0..=MAX_REDIRECTS {
            let at_home = hop.url.origin() == request.url.origin();
            let reply = self.exchange(&hop, authorization.filter(|_| at_home))?;
            if !matches!(reply.status(), 301..=303 | 307 | 308) {
                return Ok(reply);
            }
            hop.url = reply.location()?;
            reply.discard();
        }
        let label = request.label();
        Err(error!(Registry, "{label} was redirected more than {MAX_REDIRECTS} times").into())
    }

    /// Sends `request` once, and follows no redirect.
    pub fn exchange(&self, request: &Request, authorization: Option<&str>) -> Attempt<Reply> {
        let label = request.label();
        // The empty body is the one that closes an upload in chunks.
        let is_slow = request.body.is_some_and(|(length, _)| length > SMALL_BODY || length == 0);
        let timeout = if is_slow { self.options.timeout * PATIENCE } else { self.timeout };
        let agent = self.agent(self.route(&request.url)?, timeout)?;

        let mut builder =
            ureq::http::Request::builder().method(&request.method).uri(request.url.as_str());
        let headers = request.headers.iter().map(|(name, value)| (*name, value.as_str()));
        for (name, value) in headers.chain(authorization.map(|value| ("authorization", value))) {
            builder = builder.header(name, value);
        }

        let body = match request.body {
            Some((length, open)) => {
                builder = builder.header("content-length", length);
                SendBody::from_owned_reader(open()?)
            }
            None if request.method == Method::POST => {
                builder = builder.header("content-length", 0);
                SendBody::from_owned_reader(io::empty())
            }
            None => SendBody::none(),
        };

        let started = Instant::now();
        let sent = builder.body(body).map_err(ureq::Error::from).and_then(|sent| agent.run(sent));
        let status = sent.as_ref().map_or("no answer".into(), |it| it.status().to_string());
        tracing::debug!("{label}: {status} in {} ms", started.elapsed().as_millis());

        let response = sent.map_err(|cause| self.explain(cause, &label, timeout))?;
        Ok(Reply { label, url: request.url.clone(), response, timeout })
    }

    fn route(&self, url: &Url) -> Result<Route> {
        let stays_here = self.loopback && is_loopback(url);
        if url.scheme() != "https" && !self.insecure && !self.allows_plain && !stays_here {
            let (registry, origin) = (&self.registry, url.origin().ascii_serialization());
            return Err(error!(Registry, "{registry} sent us to {origin}, which is not HTTPS")
                .help(format!("pass --insecure-registry {registry} to allow that")));
        }

        let RegistryOptions { proxy, no_proxy, .. } = &self.options;
        Ok(match url.scheme() {
            _ if proxy.is_some() && !bypasses_proxy(url, no_proxy) => Route::Proxied,
            "https" => Route::Tls,
            _ => Route::Plain,
        })
    }

    fn agent(&self, route: Route, timeout: Duration) -> Result<Agent> {
        let mut agents = lock(&self.agents);
        if let Some(agent) = agents.get(&(route, timeout)) {
            return Ok(agent.clone());
        }

        let (roots, client) = match route {
            Route::Plain => (Vec::new(), None),
            _ => (self.trust().roots()?, self.trust().client()?),
        };
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(crypto::provider())
            .root_certs(RootCerts::from(roots))
            .client_cert(client)
            .disable_verification(self.insecure);
        let config = Agent::config_builder()
            .user_agent(concat!("ohpack/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .proxy(self.options.proxy.clone().filter(|_| route == Route::Proxied))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(self.options.timeout))
            .timeout_per_read(Some(timeout))
            .timeout_per_write(Some(timeout))
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .input_buffer_size(2 * BUFFER_SIZE)
            .output_buffer_size(BUFFER_SIZE);
        Ok(agents.entry((route, timeout)).or_insert(config.build().new_agent()).clone())
    }

    fn explain(&self, cause: ureq::Error, label: &str, timeout: Duration) -> Fault {
        let failure = error!(Registry, "{label}");
        match cause {
            ureq::Error::Io(cause) => match cause.downcast::<rustls::Error>() {
                Ok(cause) => self.explain(cause.into(), label, timeout),
                // What reading the body failed with.
                Err(cause) if cause.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
                    Fault::Permanent(cause.into())
                }
                Err(cause) => Fault::transient(failure.caused_by(cause)),
            },
            ureq::Error::Rustls(cause) => {
                let opt_out = format!("--insecure-registry {}", self.registry);
                let help = match cause {
                    rustls::Error::InvalidCertificate(_) => {
                        format!("pass the registry's CA with --ca-file FILE, or {opt_out}")
                    }
                    rustls::Error::AlertReceived(
                        CertificateRequired | BadCertificate | UnknownCA | HandshakeFailure,
                    ) => "the registry may want a certificate from us: \
                          pass --client-cert FILE and --client-key FILE"
                        .to_owned(),
                    _ => format!("if the registry speaks plain HTTP, pass {opt_out}"),
                };
                error!(Registry, "{label}: TLS failed").caused_by(cause).help(help).into()
            }
            ureq::Error::Timeout(ureq::Timeout::Connect) => stalled(label, self.options.timeout),
            ureq::Error::Timeout(_) => stalled(label, timeout),
            ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => {
                Fault::transient(failure.caused_by(cause))
            }
            ureq::Error::ConnectProxyFailed(_) => {
                failure.caused_by(cause).help("check HTTPS_PROXY and NO_PROXY").into()
            }
            _ => failure.caused_by(cause).into(),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Loopback, a name and its subdomains, `HOST:PORT`, and patterns such as `*.test` and `10.*`.
pub fn bypasses_proxy(url: &Url, no_proxy: &str) -> bool {
    let name = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let spellings = [format!(".{name}"), format!(".{name}:{port}")];

    let covers = |entry: &str| {
        if entry.ends_with(['*', '.']) {
            return name.starts_with(entry.trim_end_matches('*'));
        }
        let suffix = match entry.strip_prefix('*') {
            Some(rest) => rest.to_owned(),
            None => format!(".{}", entry.trim_start_matches('.')),
        };
        spellings.iter().any(|host| host.ends_with(&suffix))
    };
    is_loopback(url) || no_proxy.to_lowercase().split(',').map(str::trim).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_listed_domains_bypass_the_proxy() {
        let bypasses =
            |url: &str| bypasses_proxy(&url.parse().unwrap(), "corp.test, .lab.test,one.test:5000");
        for url in ["http://[::1]:1", "https://a.corp.test", "http://one.test:5000"] {
            assert!(bypasses(url), "{url}");
        }
        for url in ["https://notcorp.test", "https://one.test", "https://localhost.test"] {
            assert!(!bypasses(url), "{url}");
        }
    }

    #[test]
    fn a_pattern_may_be_open_at_either_end() {
        let bypasses = |list| bypasses_proxy(&"https://a.corp.test".parse().unwrap(), list);
        for list in ["*", "*.corp.test", "*rp.test", "a.*", "A.corp."] {
            assert!(bypasses(list), "{list}");
        }
        for list in ["", ",", "b.*", "*.lab.test"] {
            assert!(!bypasses(list), "{list}");
        }
    }
}
