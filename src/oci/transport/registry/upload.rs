//! Getting one blob into a repository: by a mount, or in one streamed request.
//!
//! Registries disagree on the size of chunks and on how to answer them, and all take a blob whole.
//! So chunks are used only after a 413.

use std::io::Read;

use ureq::http::Method;
use url::Url;

use super::auth::Access;
use super::chunks;
use super::host::Host;
use super::locations::SMALL_BLOB;
use super::message::{OpenBody, Reply, Request};
use super::refusals;
use super::retry::{Attempt, Fault, retry};
use crate::oci::image::{Descriptor, Repository};
use crate::support::error::{ErrorKind, Result};
use crate::support::progress::Task;
use crate::support::text;
use crate::support::workers::lock;

pub enum Mount {
    Done,
    /// The registry may have opened an upload session instead.
    Refused(Option<Url>),
}

pub struct Destination<'a> {
    pub host: &'a Host,
    pub repository: &'a Repository,
    access: Access,
    expects_new: bool,
}

impl<'a> Destination<'a> {
    pub fn with(host: &'a Host, repository: &'a Repository, access: Access) -> Self {
        Self { host, repository, access, expects_new: false }
    }

    /// For blobs that are unlikely to be there. A small one is then sent without asking.
    pub fn of_new_blobs(self) -> Self {
        Self { expects_new: true, ..self }
    }

    pub fn mount(&self, blob: &Descriptor, from_path: &str) -> Result<Mount> {
        let mut url = self.uploads()?;
        url.set_query(Some(&format!("mount={}&from={from_path}", blob.digest)));

        let access = Access::mount(self.repository, from_path);
        let reply = match self.host.send(&Request::new(Method::POST, url), &access) {
            Ok(reply) => reply,
            // An upload would ask still more of a registry that is overloaded.
            Err(fault) if matches!(fault.kind(), ErrorKind::Quota | ErrorKind::Timeout) => {
                return Err(fault);
            }
            // If the fault is not the mount's alone, the upload will meet it too.
            Err(_) => return Ok(Mount::Refused(None)),
        };
        let mount = match reply.status() {
            201 => Mount::Done,
            202 => Mount::Refused(reply.location().ok()),
            _ => Mount::Refused(None),
        };
        reply.discard();
        Ok(mount)
    }

    /// Uploads a blob unless it is there, through `session` if one is open.
    pub fn upload(
        &self,
        blob: &Descriptor,
        mut session: Option<Url>,
        open: OpenBody,
    ) -> Result<()> {
        let is_worth_asking = !self.expects_new || blob.size > SMALL_BLOB;
        let mut is_repeat = false;
        retry(|| {
            // The attempt before may have lost nothing but its answer.
            if (is_worth_asking || is_repeat) && self.holds(blob)? {
                session.take().into_iter().for_each(|session| self.cancel(session));
                return Ok(());
            }
            let session = session.take().map_or_else(|| self.start(), Ok)?;
            self.finish(blob, session, open, std::mem::replace(&mut is_repeat, true))
        })
    }

    /// Fails as an upload would, and leaves nothing behind.
    pub fn try_upload(&self) -> Result<()> {
        retry(|| self.start()).map(|session| self.cancel(session))
    }

    pub fn has(&self, blob: &Descriptor) -> Result<bool> {
        retry(|| self.holds(blob))
    }

    /// Only a 404 says that the blob is absent.
    fn holds(&self, blob: &Descriptor) -> Attempt<bool> {
        let url = self.host.url(self.repository, &format!("blobs/{}", blob.digest))?;
        let reply = self.host.attempt(&Request::new(Method::HEAD, url.clone()), &self.access)?;
        match reply.status() {
            404 => Ok(false),
            // The registry has sent us to its storage, by a link that is signed only for a GET.
            403 if reply.url.origin() != url.origin() => Ok(true),
            _ => Ok(self.host.accepted(reply, &self.access).map(|_| true)?),
        }
    }

    fn start(&self) -> Attempt<Url> {
        let reply =
            self.host.attempt(&Request::new(Method::POST, self.uploads()?), &self.access)?;
        let reply = self.host.accepted(reply, &self.access);
        let reply = reply.map_err(|failure| refusals::of_upload(failure, self.repository))?;
        let session = reply.location()?;
        reply.discard();
        Ok(session)
    }

    fn finish(&self, blob: &Descriptor, session: Url, open: OpenBody, asks: bool) -> Attempt<()> {
        let Descriptor { digest, size, .. } = *blob;
        let label = format!("uploading {}", digest.short());
        let task = (size > SMALL_BLOB).then(|| Task::bytes(label, size));
        let tracked = || match &task {
            Some(task) => Ok(Box::new(task.track(open()?)) as Box<dyn Read>),
            None => open(),
        };

        let reply = loop {
            if lock(&self.host.chunk_size).is_some_and(|limit| size > limit) {
                let end = chunks::send(self.host, &self.access, session, tracked()?)?;
                break self.close(blob, end, (0, &|| Ok(Box::new(std::io::empty()))), false)?;
            }
            match self.close(blob, session.clone(), (size, &tracked), asks)? {
                reply if reply.status() == 413 => {
                    chunks::shrink(self.host, size, reply.into_error())?
                }
                reply => break reply,
            }
        };
        if matches!(reply.status(), 404 | 416) {
            return Err(Fault::lost_session(reply.into_error()));
        }
        self.host.accepted(reply, &self.access)?.discard();
        task.into_iter().for_each(|task| task.finish(text::size(size)));
        Ok(())
    }

    /// The request that ends an upload, with the rest of its bytes.
    fn close(
        &self,
        blob: &Descriptor,
        mut session: Url,
        (length, open): (u64, OpenBody),
        asks: bool,
    ) -> Attempt<Reply> {
        let state = session.query().map(|query| format!("{query}&")).unwrap_or_default();
        session.set_query(Some(&format!("{state}digest={}", blob.digest)));
        let request =
            Request::new(Method::PUT, session).body("application/octet-stream", length, open);
        self.host.attempt(&request.asking_first(asks), &self.access)
    }

    /// A session that is not cancelled expires, so failure does not matter.
    fn cancel(&self, session: Url) {
        let request = Request::new(Method::DELETE, session);
        let _ = self.host.attempt(&request, &self.access).map(Reply::discard);
    }

    fn uploads(&self) -> Result<Url> {
        self.host.url(self.repository, "blobs/uploads/")
    }
}
