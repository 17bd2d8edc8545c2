//! Connections to one origin, set up by `Acquire::http` and `Acquire::https` of `apt.conf`.

use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ureq::config::IpFamily;
use ureq::http::Response;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use url::{Position, Url};

use super::proxy::{Forwarding, setting};
use crate::oci::crypto;
use crate::oci::transport::registry::read_certificates;
use crate::source::apt::host::Config;
use crate::support::error::{Result, error};
use crate::support::text::unescape_url;

/// apt's own.
const TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS: usize = 16;

pub struct Agent {
    inner: ureq::Agent,
    /// The proxy that is asked for each whole URL. HTTPS goes through a tunnel instead.
    forwarder: Option<Url>,
}

impl Agent {
    pub fn new(
        url: &Url,
        proxy: Option<Url>,
        config: &Config,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let of_host = || setting(config, url, "Timeout")?.parse().ok().filter(|it| *it > 0);
        let timeout = Some(timeout.or(of_host().map(Duration::from_secs)).unwrap_or(TIMEOUT));
        let family = match ["4", "6"].map(|it| config.flag(&format!("Acquire::ForceIPv{it}"))) {
            [Some(true), _] => IpFamily::Ipv4Only,
            [_, Some(true)] => IpFamily::Ipv6Only,
            _ => IpFamily::Any,
        };
        let needs_tls = proxy.iter().chain([url]).any(|it| it.scheme() == "https");
        let is_socks = proxy.as_ref().is_some_and(|it| it.scheme().starts_with("socks"));
        let (forwarder, tunnel) =
            if url.scheme() == "http" && !is_socks { (proxy, None) } else { (None, proxy) };
        let tunnel = tunnel.map(|proxy| ureq::Proxy::new(proxy.as_str())).transpose();
        let name = concat!("ohpack/", env!("CARGO_PKG_VERSION"));

        let settings = ureq::Agent::config_builder()
            .user_agent(setting(config, url, "User-Agent").unwrap_or(name))
            .tls_config(if needs_tls { tls(url, config)? } else { TlsConfig::default() })
            .proxy(tunnel.map_err(|_| error!(Config, "the proxy's address is malformed"))?)
            .ip_family(family)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout)
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .build();
        let inner = match forwarder {
            Some(_) => {
                let connector = DefaultConnector::new().chain(Forwarding);
                ureq::Agent::with_parts(settings, connector, DefaultResolver::default())
            }
            None => settings.new_agent(),
        };
        Ok(Self { inner, forwarder })
    }

    /// Asks once, and follows no redirect.
    pub fn get(&self, url: &Url, authorization: Option<String>) -> Result<Response<ureq::Body>> {
        let origin = |url: &Url| url.origin().ascii_serialization();
        let bare = format!("{}{}", origin(url), &url[Position::BeforePath..Position::AfterQuery]);
        let mut request = match &self.forwarder {
            None => self.inner.get(&bare),
            Some(proxy) => {
                let request = self.inner.get(format!("{}/{bare}", origin(proxy)));
                let request =
                    request.header("host", &url[Position::BeforeHost..Position::AfterPort]);
                login_in(proxy)
                    .into_iter()
                    .fold(request, |it, login| it.header("proxy-authorization", login))
            }
        };
        if let Some(value) = authorization {
            request = request.header("authorization", value);
        }

        let started = Instant::now();
        let reply = request.call();
        let status = reply.as_ref().map_or("no answer".into(), |it| it.status().to_string());
        let took = started.elapsed().as_millis();
        tracing::debug!("GET {}{}: {status} in {took} ms", origin(url), url.path());
        reply.map_err(|cause| match &self.forwarder {
            Some(proxy) => error!(Source, "through the proxy {}", origin(proxy)).caused_by(cause),
            None => error!(Source, "").caused_by(cause),
        })
    }
}

fn tls(url: &Url, config: &Config) -> Result<TlsConfig> {
    let host = url.host_str().unwrap_or_default();
    let keys =
        |name| [format!("Acquire::https::{host}::{name}"), format!("Acquire::https::{name}")];
    let file = |name| keys(name).iter().find_map(|key| config.get(key)).map(Path::new);

    let roots = match file("CaInfo") {
        Some(path) => read_certificates(path)?,
        None => {
            let system = rustls_native_certs::load_native_certs().certs;
            system.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
        }
    };
    let identity = |certificate: &Path| {
        let path = file("SslKey").unwrap_or(certificate);
        let key = PrivateKey::from_pem(&fs_err::read(path)?)
            .map_err(|_| error!(Config, "{} holds no private key in PEM form", path.display()))?;
        Result::<_>::Ok(ClientCert::new_with_certs(&read_certificates(certificate)?, key))
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crypto::provider())
        .root_certs(RootCerts::from(roots))
        .client_cert(file("SslCert").map(identity).transpose()?)
        .disable_verification(
            keys("Verify-Peer").iter().find_map(|it| config.flag(it)) == Some(false),
        )
        .build())
}

/// The header's value for the user and password in a URL.
pub fn login_in(url: &Url) -> Option<String> {
    let [user, password] = [url.username(), url.password().unwrap_or_default()].map(unescape_url);
    (!user.is_empty() || !password.is_empty()).then(|| basic(&user, &password))
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}
