//! Requests that can be sent more than once, and replies that can explain a failure.

use std::io::{self, Read};
use std::time::Duration;

use serde::Deserialize;
use ureq::http::{Method, Response};
use url::Url;

use super::retry::{Attempt, Fault, parse_retry_after};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::text;

/// More than any error or token needs.
pub const SMALL_BODY: u64 = 1 << 20;

pub type OpenBody<'a> = &'a dyn Fn() -> Result<Box<dyn Read>>;

#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    /// The length, and a way to read the body from its start.
    pub body: Option<(u64, OpenBody<'a>)>,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: Vec::new(), body: None }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn body(mut self, media_type: &str, length: u64, open: OpenBody<'a>) -> Self {
        self.body = Some((length, open));
        self.header("content-type", media_type)
    }

    /// A proxy that refuses a large body may hang up before its answer can be read. Asking costs a
    /// round trip, and lets it answer before the body is sent.
    pub fn asking_first(self, asks: bool) -> Self {
        let is_large = self.body.is_some_and(|(length, _)| length > SMALL_BODY);
        if asks && is_large { self.header("expect", "100-continue") } else { self }
    }

    /// Leaves out the query, which may be a signature.
    pub fn label(&self) -> String {
        let path = crate::support::redact::without_token(self.url.path());
        format!("{} {}{path}", self.method, self.url.origin().ascii_serialization())
    }
}

pub struct Reply {
    pub label: String,
    pub url: Url,
    pub response: Response<ureq::Body>,
    /// How long its body may stall.
    pub timeout: Duration,
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.response.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next()
    }

    /// The digest that the registry states, unless it is absent or of another algorithm.
    pub fn digest(&self) -> Option<Digest> {
        self.header("docker-content-digest")?.parse().ok()
    }

    pub fn location(&self) -> Result<Url> {
        self.header("location").and_then(|location| self.url.join(location).ok()).ok_or_else(|| {
            error!(Registry, "{} was answered {} with no Location", self.label, self.status())
        })
    }

    /// Turns a status that is worth another attempt into a fault.
    pub fn unless_busy(self) -> Attempt<Self> {
        if !matches!(self.status(), 408 | 429 | 500 | 502..=504) {
            return Ok(self);
        }
        let wait = self.header("retry-after").and_then(parse_retry_after);
        Err(Fault::Transient { cause: self.into_error(), wait })
    }

    pub fn success(self) -> Result<Self> {
        if self.response.status().is_success() { Ok(self) } else { Err(self.into_error()) }
    }

    pub fn into_reader(self) -> Box<dyn Read + Send> {
        Box::new(self.response.into_body().into_reader())
    }

    pub fn bytes(self, limit: u64) -> Attempt<Vec<u8>> {
        let (label, timeout) = (self.label.clone(), self.timeout);
        let mut bytes = Vec::new();
        if let Err(cause) = self.into_reader().take(limit + 1).read_to_end(&mut bytes) {
            return Err(unread(&label, cause, timeout));
        }
        if bytes.len() as u64 > limit {
            let limit = text::size(limit);
            return Err(error!(Limit, "the answer to {label} is larger than {limit}").into());
        }
        Ok(bytes)
    }

    /// Reads the body, which lets the connection serve the next request.
    pub fn discard(self) {
        let _ = self.bytes(SMALL_BODY);
    }

    /// The status, in the registry's own words where it has any.
    pub fn into_error(self) -> Error {
        let (label, status) = (self.label.clone(), self.response.status());
        let reasons = self.bytes(SMALL_BODY).ok().and_then(|body| reasons(&body));
        let reasons = reasons.map(|reasons| format!(": {reasons}")).unwrap_or_default();

        let kind = match status.as_u16() {
            401 | 403 => ErrorKind::Unauthorized,
            404 => ErrorKind::NotFound,
            _ => ErrorKind::Registry,
        };
        Error::new(kind, format!("{label} was answered {status}{reasons}"))
            .detail("status", status.as_u16())
    }
}

/// For a body that could not be read to its end.
pub fn unread(what: &str, cause: io::Error, timeout: Duration) -> Fault {
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(ureq::Error::Timeout(_)) => stalled(what, timeout),
        _ => Fault::transient(error!(Registry, "{what}").caused_by(cause)),
    }
}

pub fn stalled(what: &str, timeout: Duration) -> Fault {
    let failure = error!(Timeout, "{what}: the server was silent for {} s", timeout.as_secs());
    Fault::transient(failure.help("try again; for a slow registry, raise --registry-timeout"))
}

fn reasons(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Errors {
        errors: Vec<Reason>,
    }

    #[derive(Deserialize)]
    struct Reason {
        code: String,
        #[serde(default)]
        message: String,
    }

    let Errors { errors } = serde_json::from_slice(body).ok()?;
    let mut said: Vec<String> =
        errors.iter().map(|Reason { code, message }| format!("{message} ({code})")).collect();
    said.dedup();
    Some(text::list(said)).filter(|said| !said.is_empty())
}
