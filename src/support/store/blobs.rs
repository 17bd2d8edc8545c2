//! Blobs, named by their digest.
//!
//! A blob is sealed with the stamp it had when its bytes were last known to be right. One whose
//! stamp has moved, or that was sealed before the machine last started, is hashed again.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Stamp, Store};
use crate::support::digest::{self, Digest, HashingWriter};
use crate::support::error::Result;
use crate::support::progress;
use crate::support::staging::StagedFile;

pub(super) const SEALS: &str = "seals-1";

/// Nothing is synced to disk, so a power cut can leave a sealed blob without its bytes.
pub(super) static BOOT: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
});

#[derive(PartialEq, Serialize, Deserialize)]
struct Seal {
    stamp: Stamp,
    boot: String,
}

impl Seal {
    fn of(file: &File) -> io::Result<Self> {
        Ok(Self { stamp: Stamp::of(&file.metadata()?), boot: BOOT.clone() })
    }
}

/// A whole blob in the cache. It stays there while the [`Store`] that gave it is open.
#[derive(Clone, Debug)]
pub struct StoredBlob {
    pub digest: Digest,
    pub size: u64,
    pub path: PathBuf,
}

impl Store {
    /// The blob, if it is here and intact.
    pub fn blob(&self, digest: &Digest) -> Option<StoredBlob> {
        let path = self.hold_blob(digest).ok()?;
        let file = File::open(&path).ok()?;

        let seal = Seal::of(&file).ok()?;
        if self.record(SEALS, digest).as_ref() != Some(&seal) {
            if Digest::of_reader(&file).ok()? != *digest {
                progress::warn(format_args!("the cache's copy of {digest} was corrupt"));
                // Another command may have put a good copy there meanwhile.
                if path.metadata().is_ok_and(|now| Stamp::of(&now) == seal.stamp) {
                    let _ = std::fs::remove_file(&path);
                }
                return None;
            }
            // Unsealed, the blob is merely hashed again next time.
            let _ = self.put_record(SEALS, digest, &seal);
        }
        tracing::debug!("cache hit: blob {}", digest.short());
        Some(StoredBlob { digest: *digest, size: file.metadata().ok()?.len(), path })
    }

    fn hold_blob(&self, digest: &Digest) -> Result<PathBuf> {
        let name = format!("blobs/{}", digest.hex());
        self.lease.hold(&name).map(|()| self.root.join(name))
    }

    pub fn writer(&self) -> Result<BlobWriter<'_>> {
        let staged = StagedFile::within(&self.root.join("tmp"))?;
        let file = HashingWriter::new(BufWriter::with_capacity(128 << 10, staged));
        Ok(BlobWriter { store: self, file })
    }

    pub fn put(&self, mut reader: impl Read) -> Result<StoredBlob> {
        let mut writer = self.writer()?;
        digest::copy(&mut reader, &mut writer)?;
        writer.finish()
    }
}

/// A blob in the making. Only [`finish`](Self::finish) can give it a name.
pub struct BlobWriter<'a> {
    store: &'a Store,
    file: HashingWriter<BufWriter<StagedFile>>,
}

impl BlobWriter<'_> {
    pub fn written(&self) -> u64 {
        self.file.written()
    }

    pub fn finish(self) -> Result<StoredBlob> {
        let size = self.written();
        let (buffered, digest) = self.file.finish();
        let staged = buffered.into_inner().map_err(io::IntoInnerError::into_error)?;

        self.store.directory("blobs")?;
        let path = self.store.hold_blob(&digest)?;
        let file = staged.publish(&path)?;
        self.store.put_record(SEALS, &digest, &Seal::of(&file)?)?;
        Ok(StoredBlob { digest, size, path })
    }
}

impl Write for BlobWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
