//! Packages by their path and hash, into the cache. No index is read for that.

use std::io::{self, BufReader, Read};
use std::path::Path;

use rattler_package_streaming::{ExtractError, read, seek};
use url::Url;

use super::channel::{Channel, DOWNLOADS_AT_ONCE, Mirror};
use super::repodata::Repodata;
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::source::archive;
use crate::source::fetcher::Fetcher;
use crate::support::digest::{self, Digest, HashingWriter};
use crate::support::error::{Context, Error, ErrorKind, Result, error};
use crate::support::progress::Task;
use crate::support::store::Store;
use crate::support::workers;

/// Version 0.1.0 filed a package under its own digest, with each hard link as a copy. That gives
/// another layer, so it serves only where nothing can be downloaded.
pub fn cached(fetcher: Fetcher, pin: &Pin) -> Result<Option<Pack>> {
    let (store, digest) = (fetcher.store(), pin.digest()?);
    let released = || fetcher.offline.then(|| Pack::cached(store, &digest)).flatten();
    Ok(Pack::cached(store, &key(digest)).or_else(released))
}

pub fn download(fetcher: Fetcher, channel: &Channel, pins: &[&Pin]) -> Result<()> {
    let (store, task) = (fetcher.store(), Task::items("conda downloads", pins.len()));
    workers::try_map(pins, DOWNLOADS_AT_ONCE, |pin| {
        let work = store.scratch()?;
        let (file, path) = (work.join("package"), path(pin)?);
        let size = channel.with_mirror(|mirror| fetch(mirror, store, pin, &file))?;
        unpack(store, pin, &file, size).context(|| path)?;
        task.advance(1);
        Ok::<_, Error>(())
    })?;
    task.finish(format_args!("{} packages", pins.len()));
    Ok(())
}

fn key(digest: Digest) -> Digest {
    Digest::of_json(&("conda-2", digest))
}

fn path(pin: &Pin) -> Result<&str> {
    pin.path.as_deref().ok_or_else(|| {
        error!(Drift, "the lock has no path for {}", pin.name).help("run `ohpack lock --update`")
    })
}

/// Returns the size.
fn fetch(mirror: &Mirror, store: &Store, pin: &Pin, to: &Path) -> Result<u64> {
    let save = |reader: &mut dyn Read| {
        let mut writer = HashingWriter::new(fs_err::File::create(to)?);
        let size = digest::copy(reader, &mut writer)?;
        Ok((size, writer.finish().1))
    };
    let (path, pinned) = (path(pin)?, pin.digest()?);
    let update = format!("run `ohpack lock --update-package {}`", pin.name);

    let url = mirror.url(&format!("./{path}"))?;
    let (size, digest) = mirror.get(&url, save).or_else(|fault| {
        if fault.kind() != ErrorKind::NotFound {
            return Err(fault);
        }
        match listed_url(mirror, store, path).filter(|listed| *listed != url) {
            Some(elsewhere) => mirror.get(&elsewhere, save),
            None => Err(fault.help(format!("if the channel has deleted it, {update}"))),
        }
    })?;
    if digest != pinned {
        return Err(error!(DigestMismatch, "{path} has the digest {digest}, and its pin {pinned}")
            .help(format!("if the channel has replaced it, {update}")));
    }
    Ok(size)
}

/// For the few channels whose index says that their packages are elsewhere.
fn listed_url(mirror: &Mirror, store: &Store, path: &str) -> Option<Url> {
    let (subdir, file) = path.split_once('/')?;
    Repodata::open(mirror, store, subdir).ok()?.package_url(file).ok()
}

fn unpack(store: &Store, pin: &Pin, file: &Path, size: u64) -> Result<Pack> {
    let is_bz2 = path(pin)?.ends_with(".tar.bz2");
    let open = || io::Result::Ok(BufReader::new(fs_err::File::open(file)?));
    let damaged = |fault: ExtractError| error!(Source, "it is no conda package").caused_by(fault);

    archive::pack(store, &key(pin.digest()?), size, 0, |plain| {
        if is_bz2 {
            return plain.copy_tar(read::stream_tar_bz2(open()?));
        }
        plain.copy_tar(seek::stream_conda_info(open()?).map_err(damaged)?)?;
        plain.copy_tar(seek::stream_conda_content(open()?).map_err(damaged)?)
    })
}
