//! Getting pinned packages into the cache, from whichever mirror has them. It needs no index.

use std::collections::HashSet;
use std::sync::Mutex;

use super::archive::{Archive, distinct};
use super::network::{Client, is_mirrors, warn_of_failure};
use super::repository::Repository;
use crate::recipe::lock::Pin;
use crate::support::error::{Error, Result};
use crate::support::progress::Task;
use crate::support::{text, workers};

/// Waiting for a package takes no core, so several go at once.
const CONNECTIONS: usize = 8;

struct Downloader<'a> {
    client: &'a Client<'a>,
    archive: &'a Archive,
    repositories: &'a [Repository],
    /// Mirrors that could not give a package that another could. They are tried last.
    failed: Mutex<HashSet<String>>,
}

pub fn download(
    client: &Client,
    archive: &Archive,
    repositories: &[Repository],
    pins: &[&Pin],
) -> Result<()> {
    let downloader = Downloader { client, archive, repositories, failed: Mutex::default() };
    let task = Task::items("downloading", pins.len());
    let sizes = workers::try_map(pins, CONNECTIONS, |pin| {
        let size = downloader.search(pin);
        task.advance(1);
        size
    })?;
    task.finish(format_args!("{} packages, {}", pins.len(), text::size(sizes.iter().sum())));
    Ok(())
}

impl Downloader<'_> {
    /// Returns the package's size.
    fn search(&self, pin: &Pin) -> Result<u64> {
        let (path, kinds) = self.kinds(pin)?;
        let mut mirrors = kinds.concat();
        let failed = workers::lock(&self.failed).clone();
        mirrors.sort_by_key(|mirror| failed.contains(mirror));

        let mut faults: Vec<(String, Error)> = Vec::new();
        for place in distinct(mirrors.into_iter().chain(self.archive.snapshots.clone())) {
            match self.client.package(&place, path, &pin.digest()?) {
                Ok(blob) => {
                    faults.iter().for_each(|(it, fault)| self.demote(it, fault, &place, &kinds));
                    return Ok(blob.size);
                }
                Err(fault) if is_mirrors(&fault) => faults.push((place, fault)),
                Err(fault) => return Err(fault),
            }
        }

        let (_, first) = faults.remove(0);
        let fault =
            first.context(format_args!("{} {} cannot be downloaded", pin.name, pin.version));
        Err(match fault.fix() {
            Some(_) => fault,
            None => fault.help(
                "if the mirror has dropped it, run `ohpack lock --update`, or name an archive that \
                 keeps old packages with `snapshot` under [apt] or OHPACK_APT_SNAPSHOT",
            ),
        })
    }

    /// It is no failure to lack what only a snapshot, or only the other kind of mirror, has.
    fn demote(&self, mirror: &String, fault: &Error, better: &String, kinds: &[Vec<String>]) {
        let are_alike = kinds.iter().any(|kind| kind.contains(mirror) && kind.contains(better));
        if are_alike && workers::lock(&self.failed).insert(mirror.clone()) {
            warn_of_failure(mirror, fault, better);
        }
    }

    /// A package's path, and the mirrors of each kind that may have it, likeliest first.
    fn kinds<'p>(&self, pin: &'p Pin) -> Result<(&'p str, Vec<Vec<String>>)> {
        let mut own = self.repositories.iter().filter_map(|it| Some((it, it.path_of(pin)?)));
        if let Some((repository, path)) = own.next() {
            return Ok((path, vec![repository.mirrors()?]));
        }

        let path = pin.path.as_deref().unwrap_or_default();
        let mut kinds = vec![self.archive.mirrors.clone(), self.archive.security_mirrors()];
        if path.starts_with("pool/updates/") {
            kinds.reverse();
        }
        Ok((path, kinds))
    }
}
