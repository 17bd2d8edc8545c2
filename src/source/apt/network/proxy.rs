//! Which proxy apt would use for a mirror, and speaking to it as apt does.

use std::process::Command;

use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use url::Url;

use crate::oci::transport::registry::bypasses_proxy;
use crate::source::apt::host::Config;
use crate::source::settings::AptSettings;
use crate::support::error::{Result, error};
use crate::support::program;

/// What `apt.conf` says of this host, or its script does; or of all hosts; or else the environment.
pub fn choose(url: &Url, config: &Config, settings: &AptSettings) -> Result<Option<Url>> {
    if bypasses_proxy(url, &settings.no_proxy) {
        return Ok(None);
    }
    let of_host = setting(config, url, &format!("Proxy::{}", url.host_str().unwrap_or_default()));
    let for_https = settings.https_proxy.clone().filter(|_| url.scheme() == "https");
    let chosen = (of_host.map(str::to_owned))
        .or_else(|| detect(url, config))
        .or_else(|| setting(config, url, "Proxy").map(str::to_owned))
        .or(for_https)
        .or_else(|| settings.http_proxy.clone());
    let Some(text) = chosen.filter(|it| !["DIRECT", "false"].contains(&&**it)) else {
        return Ok(None);
    };

    let whole = if text.contains("://") { text } else { format!("http://{text}") };
    let proxy =
        Url::parse(&whole).ok().filter(|it| ["http", "https", "socks5h"].contains(&it.scheme()));
    proxy.map(Some).ok_or_else(|| {
        error!(Config, "the proxy is not an http, https or socks5h URL").help(
            "correct Acquire::http::Proxy in apt.conf, or http_proxy; no_proxy lists exceptions",
        )
    })
}

/// One of `Acquire::https` falls back on that of `Acquire::http`.
pub fn setting<'a>(config: &'a Config, url: &Url, name: &str) -> Option<&'a str> {
    [url.scheme(), "http"]
        .iter()
        .find_map(|scheme| config.get(&format!("Acquire::{scheme}::{name}")))
}

fn detect(url: &Url, config: &Config) -> Option<String> {
    let key = |name| config.get(&format!("Acquire::{}::{name}", url.scheme()));
    let script = key("Proxy-Auto-Detect").or_else(|| key("ProxyAutoDetect"))?;
    let said = program::output(Command::new(script).arg(url.origin().ascii_serialization()), "");
    let said = said.inspect_err(|fault| tracing::debug!("no proxy was detected: {fault}")).ok()?;
    said.split_whitespace().next().map(str::to_owned)
}

/// ureq only tunnels, which caches such as apt-cacher-ng and Squid refuse for plain HTTP. They
/// want `GET http://HOST/PATH`, so we ask for the path `/http://HOST/PATH` and drop its first slash.
#[derive(Debug)]
pub struct Forwarding;

#[derive(Debug)]
pub struct Forwarded<T>(T);

impl<T: Transport> Connector<T> for Forwarding {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        chained: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(Forwarded))
    }
}

impl<T: Transport> Transport for Forwarded<T> {
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let output = &mut self.0.buffers().output()[..amount];
        if !output.starts_with(b"GET /http://") {
            return self.0.transmit_output(amount, timeout);
        }
        output.copy_within("GET /".len().., "GET ".len());
        self.0.transmit_output(amount - 1, timeout)
    }

    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_setting_wins() {
        let settings = AptSettings {
            http_proxy: Some("plain.test:1".into()),
            https_proxy: Some("http://secure.test".into()),
            no_proxy: "near.test".into(),
            ..AptSettings::default()
        };
        let all =
            r#"Acquire::http::Proxy "http://all.test"; Acquire::http::Proxy::b.test "DIRECT";"#;
        for (url, config, expected) in [
            ("http://a.test", "", Some("plain.test")),
            ("https://a.test", "", Some("secure.test")),
            ("https://a.test", all, Some("all.test")),
            ("http://b.test", all, None),
            ("http://a.near.test", all, None),
            ("http://a.test", "Acquire::http::Proxy-Auto-Detect echo;", Some("a.test")),
        ] {
            let proxy = choose(&url.parse().unwrap(), &Config::parse(config), &settings).unwrap();
            assert_eq!(proxy.as_ref().and_then(Url::host_str), expected, "{url} {config}");
        }
    }
}
