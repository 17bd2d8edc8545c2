//! Sending a blob in parts, to a registry whose proxy answers a large body with 413.

use std::io::{Cursor, Read};
use std::sync::Arc;

use ureq::http::Method;
use url::Url;

use super::auth::Access;
use super::host::Host;
use super::message::Request;
use super::retry::{Attempt, Fault};
use crate::support::error::{Error, ErrorKind};
use crate::support::workers::lock;
use crate::support::{progress, text};

/// A chunk is held in memory.
const LARGEST: u64 = 16 << 20;
const SMALLEST: u64 = 16 << 10;

/// Makes the host's chunks smaller than a body that it has just refused.
pub fn shrink(host: &Host, refused: u64, cause: Error) -> Attempt<()> {
    if refused <= SMALLEST {
        let help = "raise the body limit of the proxy in front of the registry";
        let doing = format!("even {} is too large", text::size(refused));
        return Err(cause.context(doing).with_kind(ErrorKind::Limit).help(help).into());
    }

    let mut limit = lock(&host.chunk_size);
    if limit.is_none() {
        progress::note(format_args!("{cause}; sending blobs in chunks"));
    }
    *limit = Some((refused.next_power_of_two() / 2).min(limit.unwrap_or(LARGEST)));
    Ok(())
}

/// Sends all of `blob`, and returns where the upload is to be closed.
pub fn send(host: &Host, access: &Access, mut session: Url, mut blob: impl Read) -> Attempt<Url> {
    let (mut offset, mut held, mut accepted) = (0, Vec::new(), 0);
    loop {
        let limit = lock(&host.chunk_size).unwrap_or(LARGEST);
        let lacking = limit.saturating_sub(held.len() as u64);
        blob.by_ref().take(lacking).read_to_end(&mut held).map_err(Error::from)?;
        if held.is_empty() {
            return Ok(session);
        }

        let size = limit.min(held.len() as u64);
        let chunk: Arc<[u8]> = held[..size as usize].into();
        let open = || Ok(Box::new(Cursor::new(chunk.clone())) as Box<dyn Read>);
        let request = Request::new(Method::PATCH, session.clone())
            .header("content-range", format!("{offset}-{}", offset + size - 1))
            .body("application/octet-stream", size, &open)
            .asking_first(size > accepted);
        let reply = host.attempt(&request, access)?;

        match reply.status() {
            413 => shrink(host, size, reply.into_error())?,
            404 | 416 => return Err(Fault::lost_session(reply.into_error())),
            _ => {
                let reply = host.accepted(reply, access)?;
                session = reply.location().unwrap_or(session);
                reply.discard();
                held.drain(..size as usize);
                (offset, accepted) = (offset + size, size);
            }
        }
    }
}
