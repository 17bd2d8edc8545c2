//! Getting one blob into a repository: by a mount, or in one streamed request.
//!
//! Registries disagree on the size of chunks and on how to answer them, and all take a blob whole.

use std::io::Read;

use ureq::http::Method;
use url::Url;

use super::auth::Access;
use super::host::Host;
use super::message::{OpenBody, Reply, Request};
use super::pull::SMALL_BLOB;
use super::retry::{Attempt, Fault, retry};
use crate::oci::image::{Descriptor, Repository};
use crate::support::error::{ErrorKind, Result};
use crate::support::progress::Task;
use crate::support::text;

pub enum Mount {
    Done,
    /// The registry may have opened an upload session instead.
    Refused(Option<Url>),
}

pub struct Destination<'a> {
    host: &'a Host,
    pub repository: &'a Repository,
    access: Access,
}

impl<'a> Destination<'a> {
    pub fn new(host: &'a Host, repository: &'a Repository) -> Self {
        Self { host, repository, access: Access::push(repository) }
    }

    pub fn mount(&self, blob: &Descriptor, from_path: &str) -> Result<Mount> {
        let mut url = self.uploads()?;
        url.set_query(Some(&format!("mount={}&from={from_path}", blob.digest)));

        let access = Access::mount(self.repository, from_path);
        // If the fault is not the mount's alone, the upload will meet it too.
        let Ok(reply) = self.host.send(&Request::new(Method::POST, url), &access) else {
            return Ok(Mount::Refused(None));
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
        // Each attempt looks first: the one before may have lost nothing but its answer.
        retry(|| {
            if self.holds(blob)? {
                session.take().into_iter().for_each(|session| self.cancel(session));
                return Ok(());
            }
            let session = session.take().map_or_else(|| self.start(), Ok)?;
            self.finish(blob, session, open)
        })
    }

    fn holds(&self, blob: &Descriptor) -> Attempt<bool> {
        let url = self.host.url(self.repository, &format!("blobs/{}", blob.digest))?;
        Ok(self.host.attempt(&Request::new(Method::HEAD, url), &self.access)?.status() == 200)
    }

    fn start(&self) -> Attempt<Url> {
        let reply =
            self.host.attempt(&Request::new(Method::POST, self.uploads()?), &self.access)?;
        let reply = self.host.accepted(reply, &self.access)?;
        let session = reply.location()?;
        reply.discard();
        Ok(session)
    }

    fn finish(&self, blob: &Descriptor, mut session: Url, open: OpenBody) -> Attempt<()> {
        let Descriptor { digest, size, .. } = *blob;
        let state = session.query().map(|query| format!("{query}&")).unwrap_or_default();
        session.set_query(Some(&format!("{state}digest={digest}")));

        let label = format!("uploading {}", digest.short());
        let task = (size > SMALL_BLOB).then(|| Task::bytes(label, size));
        let tracked = || match &task {
            Some(task) => Ok(Box::new(task.track(open()?)) as Box<dyn Read>),
            None => open(),
        };
        let request =
            Request::new(Method::PUT, session).body("application/octet-stream", size, &tracked);
        let reply = self.host.attempt(&request, &self.access)?;

        // The registry has lost the session, as after a restart.
        if matches!(reply.status(), 404 | 416) {
            return Err(Fault::transient(reply.into_error().with_kind(ErrorKind::Registry)));
        }
        self.host.accepted(reply, &self.access)?.discard();
        drop(request);
        task.into_iter().for_each(|task| task.finish(text::size(size)));
        Ok(())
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
