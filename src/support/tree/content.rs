//! A file's bytes, left where they are, with the patches to apply on the way out.

use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use crate::support::error::{Result, error};
use crate::support::store::{Stamp, StoredBlob};

const CHUNK: u64 = 256 << 10;

/// Bytes that overwrite as many others, so nothing in the file moves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Patch {
    pub fn new(offset: usize, bytes: impl AsRef<[u8]>) -> Self {
        Self { offset: offset as u64, bytes: bytes.as_ref().to_vec() }
    }
}

/// Equal values hold equal bytes, and hashing one reads no file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Content {
    place: Place,
    size: u64,
    patches: Vec<Patch>,
}

#[derive(Clone, Debug)]
enum Place {
    Memory(Arc<[u8]>),
    Stored { blob: Arc<StoredBlob>, offset: u64 },
    Host { path: Arc<Path>, stamp: Stamp },
}

impl Content {
    pub fn stored(blob: &Arc<StoredBlob>, offset: u64, size: u64) -> Self {
        Self { place: Place::Stored { blob: blob.clone(), offset }, size, patches: Vec::new() }
    }

    pub fn on_host(path: &Path, metadata: &std::fs::Metadata) -> Self {
        let stamp = Stamp::of(metadata);
        stamp.settle();
        let place = Place::Host { path: path.into(), stamp };
        Self { place, size: metadata.len(), patches: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn patched(mut self, patches: impl IntoIterator<Item = Patch>) -> Self {
        self.patches.extend(patches);
        self
    }

    /// Whether two names for this content are two links to one file at the source.
    pub fn can_be_hard_linked(&self) -> bool {
        self.size > 0 && !matches!(self.place, Place::Memory(_))
    }

    /// The text of a file that the build made itself.
    pub fn text_in_memory(&self) -> Option<&str> {
        match &self.place {
            Place::Memory(bytes) if self.patches.is_empty() => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        Ok(self == other || (self.size == other.size && *self.bytes()? == *other.bytes()?))
    }

    /// Up to `limit` bytes from the start.
    pub fn head(&self, limit: u64) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.copy_start(limit.min(self.size), &mut head)?;
        Ok(head)
    }

    /// All the bytes. A large file in the cache is mapped, so only what is looked at is read.
    pub fn bytes(&self) -> Result<Bytes> {
        match &self.place {
            Place::Stored { blob, offset } if self.size > CHUNK => self.map(blob, *offset),
            _ => self.head(self.size).map(Bytes::Owned),
        }
    }

    #[expect(unsafe_code)]
    fn map(&self, blob: &StoredBlob, offset: u64) -> Result<Bytes> {
        let file = fs_err::File::open(&blob.path)?;
        let mut options = MmapOptions::new();
        // SAFETY: a blob is never written once it has its name, and the mapping is private.
        let mut map = unsafe { options.offset(offset).len(self.size as usize).map_copy(&file) }?;
        self.apply_patches(0, &mut map);
        Ok(Bytes::Mapped(map.make_read_only()?))
    }

    pub fn copy_to(&self, writer: &mut impl Write) -> Result<()> {
        self.copy_start(self.size, writer)
    }

    fn copy_start(&self, length: u64, writer: &mut impl Write) -> Result<()> {
        match &self.place {
            Place::Memory(bytes) => self.copy_chunks(length, writer, |chunk, at| {
                chunk.copy_from_slice(&bytes[at as usize..][..chunk.len()]);
                Ok(())
            }),
            Place::Stored { blob, offset } => {
                let file = fs_err::File::open(&blob.path)?.into_file();
                self.copy_chunks(length, writer, |chunk, at| file.read_exact_at(chunk, offset + at))
            }
            Place::Host { path, stamp } => {
                let file = fs_err::File::open(&**path)?.into_file();
                let copied =
                    self.copy_chunks(length, writer, |chunk, at| file.read_exact_at(chunk, at));
                if !stamp.still_holds(&file.metadata()?) {
                    return Err(error!(Io, "{} changed during the build", path.display())
                        .help("build again once nothing is writing to it"));
                }
                copied
            }
        }
    }

    fn copy_chunks(
        &self,
        length: u64,
        writer: &mut impl Write,
        read_at: impl Fn(&mut [u8], u64) -> io::Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![0; length.min(CHUNK) as usize];
        for at in (0..length).step_by(CHUNK as usize) {
            let chunk = &mut buffer[..(length - at).min(CHUNK) as usize];
            read_at(chunk, at)?;
            self.apply_patches(at, chunk);
            writer.write_all(chunk)?;
        }
        Ok(())
    }

    fn apply_patches(&self, chunk_offset: u64, chunk: &mut [u8]) {
        let chunk_end = chunk_offset + chunk.len() as u64;
        for Patch { offset, bytes } in &self.patches {
            let start = chunk_offset.max(*offset);
            let end = chunk_end.min(offset + bytes.len() as u64);
            if start < end {
                let overlap = &bytes[(start - offset) as usize..(end - offset) as usize];
                chunk[(start - chunk_offset) as usize..][..overlap.len()].copy_from_slice(overlap);
            }
        }
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, place: Place::Memory(bytes.into()), patches: Vec::new() }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

/// What identifies the bytes: never a path, which differs between links to one file.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Memory(&'a [u8]),
    Stored(crate::support::digest::Digest, u64),
    Host(&'a Stamp),
}

impl Place {
    fn identity(&self) -> Identity<'_> {
        match self {
            Self::Memory(bytes) => Identity::Memory(bytes),
            Self::Stored { blob, offset } => Identity::Stored(blob.digest, *offset),
            Self::Host { stamp, .. } => Identity::Host(stamp),
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

pub enum Bytes {
    Owned(Vec<u8>),
    Mapped(Mmap),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_may_straddle_two_chunks() {
        let patch = Patch { offset: CHUNK - 2, bytes: b"abcd".to_vec() };
        let content = Content::from(vec![0; 2 * CHUNK as usize]).patched([patch]);
        assert_eq!(&content.bytes().unwrap()[CHUNK as usize - 3..][..6], b"\0abcd\0");
    }

    #[test]
    fn a_new_hard_link_is_no_change_but_a_write_is() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        std::fs::write(&path, "one").unwrap();
        let content = Content::on_host(&path, &path.metadata().unwrap());

        std::fs::hard_link(&path, directory.path().join("link")).unwrap();
        assert_eq!(content.head(3).unwrap(), b"one");

        std::fs::write(&path, "two").unwrap();
        assert!(content.head(3).unwrap_err().to_string().contains("changed during the build"));
    }
}
