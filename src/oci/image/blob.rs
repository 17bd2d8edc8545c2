//! Blobs and layers: a descriptor, and the place where its bytes can be had.

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::{Descriptor, Repository, media};
use crate::oci::layer::{self, Compression, WrittenLayer};
use crate::support::digest::{Digest, VerifyingReader};
use crate::support::error::{Result, error};
use crate::support::store::StoredBlob;
use crate::support::text;

/// The largest manifest, index or config that is read into memory.
const MAX_DOCUMENT: u64 = 32 << 20;

/// Somewhere that blobs live. [`Blob`] checks the bytes, so a source need not.
pub trait BlobSource: Send + Sync {
    fn open(&self, descriptor: &Descriptor) -> Result<Box<dyn Read + Send>>;

    /// False if the blob is known to be absent, as in an archive of one platform of an index.
    fn holds(&self, _descriptor: &Descriptor) -> bool {
        true
    }

    /// The repository, for a source in a registry. A push mounts from it instead of uploading.
    fn repository(&self) -> Option<&Repository> {
        None
    }
}

#[derive(Clone)]
pub struct Blob {
    pub descriptor: Descriptor,
    source: Arc<dyn BlobSource>,
    local: Option<LocalCopy>,
}

/// A copy that has been checked already.
#[derive(Clone)]
enum LocalCopy {
    Memory(Arc<[u8]>),
    Cache(Arc<Path>),
}

/// The source of a blob that was made here, and so has no siblings.
struct NoSource;

impl BlobSource for NoSource {
    fn open(&self, descriptor: &Descriptor) -> Result<Box<dyn Read + Send>> {
        Err(error!(NotFound, "blob {} is missing", descriptor.digest))
    }
}

impl Blob {
    pub fn new(descriptor: Descriptor, source: Arc<dyn BlobSource>) -> Self {
        Self { descriptor, source, local: None }
    }

    /// A blob of `source` whose bytes were fetched before its digest was known.
    pub fn fetched(media_type: &str, bytes: Vec<u8>, source: Arc<dyn BlobSource>) -> Self {
        let descriptor = Descriptor::new(media_type, Digest::of(&bytes), bytes.len() as u64);
        Self { descriptor, source, local: Some(LocalCopy::Memory(bytes.into())) }
    }

    pub fn in_memory(media_type: &str, bytes: Vec<u8>) -> Self {
        Self::fetched(media_type, bytes, Arc::new(NoSource))
    }

    pub fn in_cache(media_type: &str, stored: &StoredBlob) -> Self {
        let descriptor = Descriptor::new(media_type, stored.digest, stored.size);
        Self::new(descriptor, Arc::new(NoSource)).with_cached_copy(stored)
    }

    pub fn with_cached_copy(self, stored: &StoredBlob) -> Self {
        Self { local: Some(LocalCopy::Cache(stored.path.as_path().into())), ..self }
    }

    /// Another blob from the same place.
    pub fn sibling(&self, descriptor: Descriptor) -> Self {
        Self::new(descriptor, self.source.clone())
    }

    pub fn is_present(&self) -> bool {
        self.local.is_some() || self.source.holds(&self.descriptor)
    }

    pub fn repository(&self) -> Option<&Repository> {
        self.source.repository()
    }

    /// A file of the cache with exactly these bytes, which can be copied without a second check.
    pub fn cached_file(&self) -> Option<&Path> {
        match &self.local {
            Some(LocalCopy::Cache(path)) => Some(path),
            _ => None,
        }
    }

    /// The bytes. Reading them to the end fails unless they match the descriptor.
    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        let Descriptor { digest, size, .. } = self.descriptor;
        Ok(match &self.local {
            Some(LocalCopy::Memory(bytes)) => Box::new(Cursor::new(bytes.clone())),
            Some(LocalCopy::Cache(path)) => Box::new(fs_err::File::open(&**path)?),
            None => {
                Box::new(VerifyingReader::new(self.source.open(&self.descriptor)?, digest, size))
            }
        })
    }

    /// The bytes of a manifest, index or config.
    pub fn read(&self) -> Result<Vec<u8>> {
        let Descriptor { digest, size, .. } = self.descriptor;
        if size > MAX_DOCUMENT {
            let (size, limit) = (text::size(size), text::size(MAX_DOCUMENT));
            return Err(error!(Limit, "document {digest} is {size}, and the limit is {limit}"));
        }
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// [`read`](Self::read)s the bytes and keeps them, so that they are fetched only once.
    pub fn loaded(self) -> Result<(Self, Arc<[u8]>)> {
        let bytes: Arc<[u8]> = self.read()?.into();
        Ok((Self { local: Some(LocalCopy::Memory(bytes.clone())), ..self }, bytes))
    }
}

#[derive(Clone)]
pub struct Layer {
    pub blob: Blob,
    /// The digest of the uncompressed tar.
    pub diff_id: Digest,
}

impl Layer {
    pub fn digest(&self) -> Digest {
        self.blob.descriptor.digest
    }

    /// The uncompressed tar.
    pub fn tar(&self) -> Result<Box<dyn Read + Send>> {
        Ok(layer::decompress(self.blob.open()?)?)
    }
}

impl From<&WrittenLayer> for Layer {
    fn from(written: &WrittenLayer) -> Self {
        let media_type = match written.compression {
            Compression::Gzip => media::LAYER_GZIP,
            Compression::Zstd => media::LAYER_ZSTD,
        };
        Self { blob: Blob::in_cache(media_type, &written.blob), diff_id: written.diff_id }
    }
}
