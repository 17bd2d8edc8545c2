//! The files in an image. A layer is read once: what it holds is cached under its digest.

use std::io::Read;

use rayon::prelude::*;

use super::{Image, Layer};
use crate::error::{Context, Result};
use crate::layer::{Listing, Merged, Pack, decompress, read_entries};
use crate::path::ImagePath;
use crate::progress::Task;
use crate::store::Store;

const LISTINGS: &str = "listings-1";

impl Layer {
    pub fn listing(&self, store: &Store) -> Result<Listing> {
        if let Some(listing) = store.record(LISTINGS, &self.digest()) {
            return Ok(listing);
        }
        let listing = self.read_tar(|tar| Listing::read(tar))?;
        store.put_record(LISTINGS, &self.digest(), &listing)?;
        Ok(listing)
    }

    /// The layer's files, unpacked into the cache.
    pub fn pack(&self, store: &Store) -> Result<Pack> {
        match Pack::cached(store, &self.digest()) {
            Some(pack) => Ok(pack),
            None => self.read_tar(|tar| Pack::from_tar(store, &self.digest(), tar)),
        }
    }

    /// Hands the uncompressed tar to `consume`, with progress, and names the blob in any error.
    pub fn read_tar<T>(&self, consume: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let label = format!("reading layer {}", self.digest().short());
        let task = Task::bytes(label, self.blob.descriptor.size);
        let read = || consume(&mut decompress(task.track(self.blob.open()?))?);
        read().context(|| format!("layer {}", self.digest()))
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

    /// The contents of the small file that `path` leads to, if there is one.
    pub fn read_file(&self, merged: &Merged, path: &ImagePath) -> Result<Option<Vec<u8>>> {
        let Some(source) = merged.follow(path).and_then(|(_, entry)| entry.source) else {
            return Ok(None);
        };

        let mut bytes = Vec::new();
        let mut index = 0;
        self.layers[source.layer].read_tar(|tar| {
            read_entries(tar, |_, contents| {
                if index == source.index {
                    contents.read_to_end(&mut bytes)?;
                }
                index += 1;
                Ok(())
            })
        })?;
        Ok(Some(bytes))
    }
}
