//! Getting a file from a mirror, by the host's own proxies, logins and certificates for apt.

mod agent;
mod proxy;

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Url;

use super::host::{Host, Login};
use crate::source::settings::AptSettings;
use crate::support::digest::{self, Digest, HashingWriter};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::redact::without_credentials;
use crate::support::store::{Store, StoredBlob};
use crate::support::{progress, workers};
use agent::{Agent, basic};

/// Some mirrors read `+` as a space.
const IN_FILE_NAMES: &AsciiSet = &CONTROLS.add(b'%').add(b'+').add(b'#').add(b'?');

const MAX_REDIRECTS: usize = 10;

/// Doubled after each failure.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// How long a mirror is given. Where there is another, that is the better bet.
#[derive(Clone, Copy)]
pub struct Patience {
    retries: u32,
    /// In place of the host's limit on silence.
    timeout: Option<Duration>,
}

impl Patience {
    pub const FULL: Self = Self { retries: 3, timeout: None };
    pub const SOME: Self = Self { retries: 1, timeout: None };
    pub const NONE: Self = Self { retries: 0, timeout: Some(Duration::from_secs(8)) };
}

/// An error of kind `Source` is the mirror's. Any other, such as a full disk, is the host's.
pub struct Client<'a> {
    pub store: &'a Store,
    host: &'a Host,
    settings: &'a AptSettings,
    logins: Vec<Login>,
    patience: Patience,
    /// By origin.
    agents: Mutex<HashMap<String, Arc<Agent>>>,
}

enum Fault {
    Transient(Error),
    Permanent(Error),
}

impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        Self::Permanent(cause)
    }
}

impl<'a> Client<'a> {
    pub fn new(
        store: &'a Store,
        host: &'a Host,
        settings: &'a AptSettings,
        patience: Patience,
    ) -> Self {
        Self { store, host, settings, logins: host.logins(), patience, agents: Mutex::default() }
    }

    /// `None` if there is no such file.
    pub fn bytes(&self, url: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let bytes = self.get(url, |body| {
            let mut bytes = Vec::new();
            body.take(limit + 1).read_to_end(&mut bytes)?;
            Ok(bytes)
        })?;
        if bytes.as_ref().is_some_and(|bytes| bytes.len() as u64 > limit) {
            let url = without_credentials(url);
            return Err(error!(Source, "{url} is longer than the {limit} bytes that it may have"));
        }
        Ok(bytes)
    }

    /// Puts the file at `path` below `mirror` in the cache, if it has that digest.
    pub fn package(&self, mirror: &str, path: &str, expected: &Digest) -> Result<StoredBlob> {
        let url = format!("{mirror}{}", utf8_percent_encode(path, IN_FILE_NAMES));
        let written = self.get(&url, |body| {
            let mut writer = HashingWriter::new(self.store.writer()?);
            digest::copy(body, &mut writer)?;
            Ok(writer.finish())
        })?;

        let url = without_credentials(&url);
        match written {
            Some((writer, digest)) if digest == *expected => writer.finish(),
            Some((_, digest)) => Err(error!(Source, "{url} has the hash {digest}, not {expected}")),
            None => Err(error!(Source, "{url} is not there (404)")),
        }
    }

    fn get<T>(&self, url: &str, read: impl Fn(&mut dyn Read) -> Result<T>) -> Result<Option<T>> {
        let label = without_credentials(url);
        let url = Url::parse(url).map_err(|_| error!(Source, "{label} is not a URL"))?;
        let attempt = || {
            let Some(body) = self.open(&url)? else { return Ok(None) };
            read(&mut Body(body)).map(Some).map_err(|fault| match fault.kind() {
                ErrorKind::Source => Fault::Transient(fault),
                _ => Fault::Permanent(fault),
            })
        };

        let mut failures = 0;
        loop {
            match attempt() {
                Ok(found) => return Ok(found),
                Err(Fault::Transient(fault)) if failures < self.patience.retries => {
                    tracing::debug!("{label}: {fault}; trying again");
                    std::thread::sleep(FIRST_WAIT * (1 << failures));
                    failures += 1;
                }
                Err(Fault::Transient(it) | Fault::Permanent(it)) => return Err(it.context(label)),
            }
        }
    }

    fn open(&self, url: &Url) -> Result<Option<Box<dyn Read>>, Fault> {
        if ["file", "copy"].contains(&url.scheme()) {
            return match std::fs::File::open(crate::support::text::unescape_url(url.path())) {
                Ok(file) => Ok(Some(Box::new(file))),
                Err(fault) if fault.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(fault) => Err(error!(Source, "{fault}").into()),
            };
        }

        let mut hop = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = self.authorization(url, &hop);
            let reply = self.agent(&hop)?.get(&hop, authorization).map_err(Fault::Transient)?;
            let (status, location) = (reply.status(), reply.headers().get("location"));
            let refusal = || error!(Source, "the answer was {status}");
            match status.as_u16() {
                200 => return Ok(Some(Box::new(reply.into_body().into_reader()))),
                404 | 410 => return Ok(None),
                301..=303 | 307 | 308 => {
                    let next = location.and_then(|it| hop.join(it.to_str().ok()?).ok());
                    let is_safe = |it: &Url| it.scheme() == "https" || it.scheme() == hop.scheme();
                    let unsafe_hop = || error!(Source, "it is redirected to a less safe address");
                    hop = Some(next.ok_or_else(refusal)?).filter(is_safe).ok_or_else(unsafe_hop)?;
                }
                408 | 429 | 500.. => return Err(Fault::Transient(refusal())),
                401 => {
                    let help = "put the login in the mirror's URL, or in apt's auth.conf";
                    return Err(refusal().help(help).into());
                }
                _ => return Err(refusal().into()),
            }
        }
        Err(error!(Source, "it is redirected more than {MAX_REDIRECTS} times").into())
    }

    /// A login in `url` follows no redirect to another origin.
    fn authorization(&self, url: &Url, hop: &Url) -> Option<String> {
        let own = agent::login_in(url).filter(|_| url.origin() == hop.origin());
        let of_host = || self.logins.iter().find(|login| login.is_for(hop));
        own.or_else(|| of_host().map(|login| basic(&login.user, &login.password)))
    }

    fn agent(&self, url: &Url) -> Result<Arc<Agent>> {
        if !["http", "https"].contains(&url.scheme()) {
            return Err(error!(Source, "{}: is not supported", url.scheme())
                .help("set `mirror` under [apt] to a directory, or to an http or https URL"));
        }
        let (mut agents, origin) =
            (workers::lock(&self.agents), url.origin().ascii_serialization());
        if let Some(agent) = agents.get(&origin) {
            return Ok(agent.clone());
        }
        let proxy = proxy::choose(url, &self.host.config, self.settings)?;
        let agent = Agent::new(url, proxy, &self.host.config, self.patience.timeout)?;
        Ok(agents.entry(origin).or_insert(agent.into()).clone())
    }
}

/// Marks a failure to read as the mirror's.
struct Body(Box<dyn Read>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|fault| match fault.kind() {
            io::ErrorKind::Interrupted => fault,
            _ => error!(Source, "{fault}").into(),
        })
    }
}

/// Whether another mirror could do better.
pub fn is_mirrors(fault: &Error) -> bool {
    fault.kind() == ErrorKind::Source
}

/// Says in one line that `next` takes the place of `mirror`, and why.
pub fn warn_of_failure(mirror: &str, fault: &Error, next: &str) {
    let (mirror, next) = (without_credentials(mirror), without_credentials(next));
    let cause = fault.to_string().replace(&format!(" at {mirror}"), "").replace(&mirror, "");
    progress::warn(format_args!("the mirror {mirror} failed ({cause}); using {next}"));
}
