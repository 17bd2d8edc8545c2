//! Reading a blob from a registry, picking up where a cut connection left off.

use std::io::{self, Read};
use std::sync::Arc;

use ureq::http::Method;

use super::Registries;
use super::auth::Access;
use super::host::Host;
use super::message::{Reply, Request, unread};
use super::retry::{Attempt, Fault, retry};
use crate::oci::image::{Descriptor, Repository};
use crate::support::digest::VerifyingReader;
use crate::support::error::Result;

impl Registries {
    /// A blob's bytes, checked, straight from the registry.
    pub(super) fn download(
        &self,
        repository: &Repository,
        descriptor: &Descriptor,
    ) -> Result<impl Read + Send + use<>> {
        let Descriptor { digest, size, .. } = *descriptor;
        let host = self.host(repository)?;
        let url = host.url(repository, &format!("blobs/{digest}"))?;
        let access = Access::pull(repository);
        let download = Download { host, access, url, size, offset: 0, body: None };
        Ok(VerifyingReader::new(download, digest, size))
    }
}

struct Download {
    host: Arc<Host>,
    access: Access,
    url: url::Url,
    size: u64,
    offset: u64,
    body: Option<Box<dyn Read + Send>>,
}

impl Download {
    fn read_once(&mut self, buffer: &mut [u8]) -> Attempt<usize> {
        let mut body = match self.body.take() {
            Some(body) => body,
            None => self.request_rest()?,
        };
        let count = match body.read(buffer) {
            Ok(0) if self.offset < self.size && !buffer.is_empty() => {
                return Err(self.interrupted(io::ErrorKind::UnexpectedEof.into()));
            }
            Ok(count) => count,
            Err(_) if self.offset >= self.size => return Ok(0),
            Err(cause) => return Err(self.interrupted(cause)),
        };
        self.body = Some(body);
        self.offset += count as u64;
        Ok(count)
    }

    fn request_rest(&self) -> Attempt<Box<dyn Read + Send>> {
        let mut request = Request::new(Method::GET, self.url.clone());
        if self.offset > 0 {
            request = request.header("range", format!("bytes={}-", self.offset));
        }
        let reply = self.host.accepted(self.host.attempt(&request, &self.access)?, &self.access)?;

        // A registry may ignore the range, and send what we have already.
        let repeated = self.offset.saturating_sub(start_of(&reply));
        let mut body = reply.into_reader();
        io::copy(&mut body.by_ref().take(repeated), &mut io::sink())
            .map_err(|cause| self.interrupted(cause))?;
        Ok(body)
    }

    fn interrupted(&self, cause: io::Error) -> Fault {
        let Self { url, offset, size, .. } = self;
        unread(&format!("GET {url} stopped at byte {offset} of {size}"), cause, self.host.timeout())
    }
}

impl Read for Download {
    /// Each read has its own attempts, so a download that keeps advancing is never given up.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(retry(|| self.read_once(buffer))?)
    }
}

fn start_of(reply: &Reply) -> u64 {
    let stated = || reply.header("content-range")?.strip_prefix("bytes ")?.split('-').next();
    stated().filter(|_| reply.status() == 206).and_then(|start| start.parse().ok()).unwrap_or(0)
}
