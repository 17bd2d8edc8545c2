//! Plain files from the web, through the proxies and certificates that registries go through.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ureq::http::Method;
use url::{Position, Url};

use super::Registries;
use super::message::Request;
use super::network::Network;
use super::retry::{Fault, retry};
use crate::support::error::{ErrorKind, Result, error};
use crate::support::progress::Task;
use crate::support::store::StoredBlob;
use crate::support::text::unescape_url;

impl Registries {
    /// Downloads a file into the cache. Credentials in `url` go before `authorization`.
    pub fn download_file(&self, url: &Url, authorization: Option<&str>) -> Result<StoredBlob> {
        let pair =
            unescape_url(&format!("{}:{}", url.username(), url.password().unwrap_or_default()));
        let basic = (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        let mut bare = url.clone();
        let _ = (bare.set_username(""), bare.set_password(None));

        let network =
            Network::new(&url[Position::BeforeHost..Position::AfterPort], &self.0.options);
        let request = Request::new(Method::GET, bare);
        let downloaded = retry(|| {
            let reply = network.follow(&request, basic.as_deref().or(authorization))?;
            let reply = reply.unless_busy()?.success()?;
            let size = reply.header("content-length").and_then(|it| it.parse().ok());
            let task =
                Task::bytes(url.path().rsplit('/').next().unwrap_or_default(), size.unwrap_or(0));

            let mut reader = task.track(reply.into_reader());
            let mut writer = self.0.store.writer()?;
            match std::io::copy(&mut reader, &mut writer) {
                Ok(_) => Ok(writer.finish()?),
                Err(fault) if fault.kind() == std::io::ErrorKind::StorageFull => {
                    Err(Fault::Permanent(fault.into()))
                }
                Err(fault) => {
                    Err(Fault::transient(error!(Source, "{}", request.label()).caused_by(fault)))
                }
            }
        });
        downloaded.map_err(|fault| match fault.kind() {
            ErrorKind::Registry => fault.with_kind(ErrorKind::Source),
            _ => fault,
        })
    }
}
