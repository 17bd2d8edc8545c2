//! Many files of one web server, over connections that are kept.

use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use ureq::http::Method;
use url::{Position, Url};

use super::Registries;
use super::message::Request;
use super::network::Network;
use super::retry::{Fault, retry};
use crate::support::error::{ErrorKind, Result, error};
use crate::support::text::unescape_url;

pub struct Site {
    /// Without credentials.
    pub root: Url,
    authorization: Option<String>,
    network: Network,
}

/// What a server said of a file, by which it can tell later that the file is unchanged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

impl Registries {
    /// The user has named `url`, so it may be plain HTTP. `ca_file` stands in for `--ca-file`.
    pub fn site(&self, url: &Url, ca_file: Option<&Path>) -> Site {
        let pair =
            unescape_url(&format!("{}:{}", url.username(), url.password().unwrap_or_default()));
        let authorization =
            (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        let mut root = url.clone();
        let _ = (root.set_username(""), root.set_password(None));

        let mut options = self.0.options.clone();
        options.ca_file = options.ca_file.or(ca_file.map(Path::to_owned));
        let mut network = Network::new(&url[Position::BeforeHost..Position::AfterPort], &options);
        network.allows_plain = url.scheme() == "http";
        Site { root, authorization, network }
    }
}

impl Site {
    /// Gives the file to `read`, anew after each transient fault. `None` if it is as it was `seen`.
    pub fn get<T>(
        &self,
        url: &Url,
        seen: &Validators,
        read: impl Fn(&mut dyn Read) -> io::Result<T>,
    ) -> Result<Option<(T, Validators)>> {
        let mut request = Request::new(Method::GET, url.clone());
        let conditions =
            [("if-none-match", &seen.etag), ("if-modified-since", &seen.last_modified)];
        request.headers.extend(conditions.into_iter().filter_map(|(n, it)| Some((n, it.clone()?))));
        let at_home = url.origin() == self.root.origin();
        let authorization = self.authorization.as_deref().filter(|_| at_home);

        let fetched = retry(|| {
            let reply = self.network.follow(&request, authorization)?.unless_busy()?;
            if reply.status() == 304 && !request.headers.is_empty() {
                return Ok(None);
            }
            let reply = reply.success()?;
            let header = |name| reply.header(name).map(str::to_owned);
            let now = Validators { etag: header("etag"), last_modified: header("last-modified") };

            match read(&mut reply.into_reader()) {
                Ok(value) => Ok(Some((value, now))),
                Err(fault) if fault.kind() == io::ErrorKind::StorageFull => {
                    Err(Fault::Permanent(fault.into()))
                }
                Err(fault) => {
                    Err(Fault::transient(error!(Source, "{}", request.label()).caused_by(fault)))
                }
            }
        });
        fetched.map_err(|fault| match fault.kind() {
            ErrorKind::Registry => fault.with_kind(ErrorKind::Source),
            _ => fault,
        })
    }
}
