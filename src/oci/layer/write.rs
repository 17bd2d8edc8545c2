//! Turning a tree into a layer in the cache, in one pass, unless it is there already.

use serde::{Deserialize, Serialize};

use super::compress::BlockCompressor;
use super::tar_writer::TarWriter;
use super::{Compression, OPAQUE_WHITEOUT};
use crate::support::digest::{Digest, HashingWriter};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::store::{Store, StoredBlob};
use crate::support::text;
use crate::support::tree::Tree;

/// Rename this bucket with any change to the bytes that a tree turns into.
const LAYERS: &str = "layers-1";

/// A layer this small is made faster than its line of progress is read.
const WORTH_MENTIONING: u64 = 1 << 20;

#[derive(Clone)]
pub struct LayerWriter {
    pub store: Store,
    pub compression: Compression,
    /// The time of every entry that has none of its own.
    pub mtime: u64,
}

pub struct WrittenLayer {
    pub blob: StoredBlob,
    pub diff_id: Digest,
    pub compression: Compression,
    pub cached: bool,
}

#[derive(Serialize, Deserialize)]
struct Made {
    blob: Digest,
    diff_id: Digest,
}

impl LayerWriter {
    /// For layers that only this machine's sandboxes and workspaces will see.
    pub fn for_local_use(store: &Store) -> Self {
        Self { store: store.clone(), compression: Compression::Gzip, mtime: 0 }
    }

    /// `opaque` names a directory whose contents in lower layers are to be hidden.
    pub fn write(
        &self,
        name: &str,
        tree: &Tree,
        opaque: Option<&ImagePath>,
    ) -> Result<WrittenLayer> {
        let compression = self.compression;
        let key = Digest::of_hash(&(compression, self.mtime, opaque, tree));
        if let Some(Made { blob, diff_id }) = self.store.record(LAYERS, &key)
            && let Some(written) = self.recall(&blob, diff_id)
        {
            return Ok(written);
        }

        let size = tree.size();
        let task = Task::bytes(format_args!("layer {name}"), size);
        let (blob, diff_id) = self.stream(tree, opaque, &task)?;
        self.store.put_record(LAYERS, &key, &Made { blob: blob.digest, diff_id })?;

        if size >= WORTH_MENTIONING {
            task.finish(format_args!("{} packed to {}", text::size(size), text::size(blob.size)));
        }
        Ok(WrittenLayer { blob, diff_id, compression, cached: false })
    }

    /// A layer that this writer made before, if its blob is still in the cache.
    pub fn recall(&self, blob: &Digest, diff_id: Digest) -> Option<WrittenLayer> {
        let blob = self.store.blob(blob)?;
        Some(WrittenLayer { blob, diff_id, compression: self.compression, cached: true })
    }

    fn stream(
        &self,
        tree: &Tree,
        opaque: Option<&ImagePath>,
        task: &Task,
    ) -> Result<(StoredBlob, Digest)> {
        let threads = rayon::current_num_threads();
        let compressor = BlockCompressor::new(self.store.writer()?, self.compression, threads);
        let mut tar = TarWriter::new(HashingWriter::new(compressor), self.mtime);

        for (path, entry) in tree.iter() {
            tar.append(path, entry)?;
            if Some(path) == opaque {
                tar.marker(&path.join(OPAQUE_WHITEOUT))?;
            }
            task.advance(entry.size());
        }

        let (compressor, diff_id) = tar.finish()?.finish();
        Ok((compressor.finish()?.finish()?, diff_id))
    }
}
