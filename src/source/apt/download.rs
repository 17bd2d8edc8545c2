//! Getting pinned packages into the cache, from whichever mirror has them.

use std::collections::HashSet;
use std::sync::Mutex;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::archive::distinct;
use super::client::{Client, warn_of_failure};
use crate::recipe::lock::Pin;
use crate::support::error::{Error, Result, error};
use crate::support::progress::Task;
use crate::support::redact::without_credentials;
use crate::support::{text, workers};

/// Some mirrors read `+` as a space.
const IN_FILE_NAMES: &AsciiSet = &CONTROLS.add(b'%').add(b'+');

/// Packages to one connection. Waiting for them takes no core, so several go at once.
const BATCH: usize = 16;
const CONNECTIONS: usize = 4;

struct Downloader<'a> {
    client: &'a Client<'a>,
    /// Mirrors that could not give a package that another could. They are tried last.
    failed: Mutex<HashSet<String>>,
}

pub fn download(client: &Client, pins: &[&Pin]) -> Result<()> {
    let downloader = Downloader { client, failed: Mutex::default() };
    let task = Task::items("downloading", pins.len());
    let batches: Vec<&[&Pin]> = pins.chunks(BATCH).collect();
    let sizes = workers::try_map(&batches, CONNECTIONS, |batch| {
        let size = downloader.fetch_batch(batch);
        task.advance(batch.len() as u64);
        size
    })?;
    task.finish(format_args!("{} packages, {}", pins.len(), text::size(sizes.iter().sum())));
    Ok(())
}

impl Downloader<'_> {
    /// Returns the size of them all.
    fn fetch_batch(&self, batch: &[&Pin]) -> Result<u64> {
        let likeliest: Vec<_> =
            batch.iter().map(|&pin| (pin, self.places(pin).remove(0))).collect();
        // One at a time, each package can be looked for elsewhere, and be named if it is lost.
        self.fetch(&likeliest).or_else(|_| batch.iter().map(|pin| self.search(pin)).sum())
    }

    fn search(&self, pin: &Pin) -> Result<u64> {
        let mut faults: Vec<(String, Error)> = Vec::new();
        for place in self.places(pin) {
            match self.fetch(&[(pin, place.clone())]) {
                Ok(size) => {
                    faults.iter().for_each(|(mirror, fault)| self.demote(mirror, fault, &place));
                    return Ok(size);
                }
                // It is the host's, such as a full disk, and no mirror's.
                Err(fault) if fault.fix().is_some() => return Err(fault),
                Err(fault) => faults.push((place, fault)),
            }
        }

        let (_, first) = faults.remove(0);
        Err(first.context(format_args!("{} {} cannot be downloaded", pin.name, pin.version)).help(
            "if the mirror has dropped it, run `ohpack lock --update`, or name an archive that keeps \
             old packages with `snapshot` under [apt] or OHPACK_APT_SNAPSHOT",
        ))
    }

    /// It is no failure to lack what only a snapshot, or only the other kind of mirror, has.
    fn demote(&self, mirror: &String, fault: &Error, better: &String) {
        let archive = &self.client.archive;
        let mut kinds = [archive.mirrors.clone(), archive.security_mirrors()].into_iter();
        let are_alike = kinds.any(|kind| kind.contains(mirror) && kind.contains(better));
        if are_alike && workers::lock(&self.failed).insert(mirror.clone()) {
            warn_of_failure(mirror, fault, better);
        }
    }

    /// Where a package may be, likeliest first.
    fn places(&self, pin: &Pin) -> Vec<String> {
        let archive = &self.client.archive;
        let mut kinds = [archive.mirrors.clone(), archive.security_mirrors()];
        if path(pin).starts_with("pool/updates/") {
            kinds.reverse();
        }
        let mut mirrors = kinds.concat();
        let failed = workers::lock(&self.failed);
        mirrors.sort_by_key(|mirror| failed.contains(mirror));
        distinct(mirrors.into_iter().chain(archive.snapshots.clone()))
    }

    /// Each package from the place beside it. Returns the size of them all.
    fn fetch(&self, wanted: &[(&Pin, String)]) -> Result<u64> {
        let directory = self.client.store.scratch()?;
        let file = |index: usize| directory.join(index.to_string());

        let mut files = Vec::new();
        for (index, (pin, place)) in wanted.iter().enumerate() {
            let mirror = without_credentials(place).replacen("file://", "copy:", 1);
            let url = format!("{mirror}{}", utf8_percent_encode(path(pin), IN_FILE_NAMES));
            files.push((url, file(index), pin.digest()?));
        }
        self.client.download_files(&files)?;

        let keep = |(index, (pin, _)): (usize, &(&Pin, String))| {
            let blob = self.client.store.put(fs_err::File::open(file(index))?)?;
            if blob.digest != pin.digest()? {
                let (name, digest) = (&pin.name, blob.digest);
                return Err(error!(
                    DigestMismatch,
                    "{name} has the digest {digest}, not its pin's"
                ));
            }
            Ok(blob.size)
        };
        wanted.iter().enumerate().map(keep).sum()
    }
}

fn path(pin: &Pin) -> &str {
    pin.path.as_deref().unwrap_or_default()
}
