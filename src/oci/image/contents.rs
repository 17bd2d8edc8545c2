//! The files in an image. A layer is read once: what it holds is cached under its digest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::thread;

use rayon::prelude::*;

use super::{Image, Layer};
use crate::oci::layer::{
    Allowance, Extracted, Extraction, Listed, Listing, Merged, Pack, Position, ReadAhead,
    decompress, read_entries, read_entries_of_blob,
};
use crate::support::digest::{self, Digest};
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::store::{Store, UnpackLimits};

const LISTINGS: &str = "listings-1";
const SMALL_FILES: &str = "small-files-1";

/// A smaller blob is read before threads could be started for it.
const WORTH_THREADS: u64 = 1 << 20;

impl Layer {
    pub fn listing(&self, store: &Store) -> Result<Listing> {
        match self.cached_listing(store) {
            Some(listing) => Ok(listing),
            None => self.list(store, &|_| (), |_, _| Ok(())),
        }
    }

    pub fn cached_listing(&self, store: &Store) -> Option<Listing> {
        store.record(LISTINGS, &self.digest())
    }

    /// Reads the listing afresh and caches it. `visit` sees each entry on the way, and `on_read`
    /// each number of the blob's bytes.
    pub fn list(
        &self,
        store: &Store,
        on_read: &(dyn Fn(u64) + Sync),
        mut visit: impl FnMut(&Listed, &mut dyn Read) -> Result<()>,
    ) -> Result<Listing> {
        let mut listing = Listing::default();
        self.read_watched(store.limits, on_read, |tar| {
            self.visit_entries(tar, store.limits, |listed, contents| {
                visit(&listed, contents)?;
                listing.entries.push(listed);
                Ok(())
            })
        })?;
        store.put_record(LISTINGS, &self.digest(), &listing)?;
        Ok(listing)
    }

    /// The layer's files, unpacked into the cache.
    pub fn pack(&self, store: &Store) -> Result<Pack> {
        match Pack::cached(store, &self.digest()) {
            Some(pack) => Ok(pack),
            None => self.read_tar(store.limits, |tar| {
                Pack::from_tar(store, &self.digest(), tar, self.blob.descriptor.size)
            }),
        }
    }

    /// [`read_entries`], which refuses an oversized file by its header, before it is inflated.
    pub fn visit_entries(
        &self,
        tar: impl Read,
        limits: UnpackLimits,
        visit: impl FnMut(Listed, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        read_entries_of_blob(tar, self.blob.descriptor.size, limits, visit)
    }

    /// Hands the uncompressed tar to `consume`, with progress, and names the blob in any error.
    pub fn read_tar<T>(
        &self,
        limits: UnpackLimits,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        self.read_watched(limits, &|_| (), consume)
    }

    fn read_watched<T>(
        &self,
        limits: UnpackLimits,
        on_read: &(dyn Fn(u64) + Sync),
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let size = self.blob.descriptor.size;
        let task = Task::bytes(format_args!("reading layer {}", self.digest().short()), size);

        let outcome = thread::scope(|scope| {
            let blob = Watched { reader: task.track(self.blob.open()?), on_read };
            let allowance = Allowance::expansion(size, limits);
            if size < WORTH_THREADS {
                return consume(&mut allowance.meter(decompress(blob)?));
            }
            let tar = decompress(ReadAhead::spawn(scope, blob)?)?;
            consume(&mut allowance.meter(ReadAhead::spawn(scope, tar)?))
        });
        outcome.map_err(|fault| self.explain(fault))
    }

    /// Damage trips the decoder long before the digest is checked, so the digest is asked first.
    fn explain(&self, fault: Error) -> Error {
        let check = || Ok(digest::copy(&mut self.blob.open()?, &mut io::sink())?);
        let checked: Option<Result<u64>> = (fault.kind() == ErrorKind::Image).then(check);
        let fault = match checked {
            Some(Err(cause)) if cause.kind() == ErrorKind::DigestMismatch => cause,
            _ => fault,
        };

        let digest = self.digest();
        if fault.to_string().contains(&digest.hex()) {
            return fault;
        }
        fault.context(format_args!("layer {digest}")).detail("blob", digest)
    }
}

struct Watched<'a, R> {
    reader: R,
    on_read: &'a (dyn Fn(u64) + Sync),
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&count| (self.on_read)(count as u64))
    }
}

impl Image {
    pub fn merged(&self, store: &Store) -> Result<Merged> {
        let listings: Vec<Listing> =
            self.layers.par_iter().map(|layer| layer.listing(store)).collect::<Result<_>>()?;
        let mut merged = Merged::default();
        listings.iter().for_each(|listing| merged.apply(listing));
        Ok(merged)
    }

    /// The contents of the small file that each of `paths` leads to, if there is one. They are
    /// cached, since reaching them means reading a whole layer.
    pub fn read_files<const N: usize>(
        &self,
        merged: &Merged,
        paths: [&ImagePath; N],
        store: &Store,
    ) -> Result<[Option<Vec<u8>>; N]> {
        let key = |at: Position| Digest::of_json(&(self.layers[at.layer].digest(), at.index));
        let sources = paths.map(|path| merged.follow(path).and_then(|(_, entry)| entry.source));
        let cached = sources.iter().flatten().filter_map(|&source| {
            store.record_bytes(SMALL_FILES, &key(source)).map(|bytes| (source, bytes))
        });
        let mut found: BTreeMap<Position, Vec<u8>> = cached.collect();

        let absent = sources.into_iter().flatten().filter(|source| !found.contains_key(source));
        let read = self.read_each(absent, store.limits, |source, contents| {
            let mut bytes = Vec::new();
            contents.read_to_end(&mut bytes)?;
            Ok((source, bytes))
        })?;
        // Only now has each layer been checked against its digest.
        for (source, bytes) in read {
            store.put_record_bytes(SMALL_FILES, &key(source), &bytes)?;
            found.insert(source, bytes);
        }
        Ok(sources.map(|source| found.get(&source?).cloned()))
    }

    /// Calls `read` with the contents of each of `wanted`, in one pass over their layers.
    pub fn read_each<T: Send>(
        &self,
        wanted: impl IntoIterator<Item = Position>,
        limits: UnpackLimits,
        read: impl Fn(Position, &mut dyn Read) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut by_layer: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for Position { layer, index } in wanted {
            by_layer.entry(layer).or_default().insert(index);
        }

        let read_layer = |(layer, indices): (usize, BTreeSet<usize>)| {
            let mut results = Vec::new();
            let mut index = 0;
            self.layers[layer].read_tar(limits, |tar| {
                read_entries(tar, limits, |_, contents| {
                    if indices.contains(&index) {
                        results.push(read(Position { layer, index }, contents)?);
                    }
                    index += 1;
                    Ok(())
                })
            })?;
            Ok(results)
        };
        let results: Vec<Vec<T>> =
            by_layer.into_par_iter().map(read_layer).collect::<Result<_>>()?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Gives an extraction of this image's files their contents, and finishes it.
    pub fn complete(&self, extraction: Extraction, limits: UnpackLimits) -> Result<Extracted> {
        self.read_each(extraction.wanted(), limits, |source, contents| {
            extraction.write(source, contents)
        })?;
        extraction.finish()
    }
}
