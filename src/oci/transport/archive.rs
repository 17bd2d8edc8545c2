//! Images in a tar file, read in place, and an OCI layout written as one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::layout;
use crate::oci::image::{Artifact, Blob, BlobSource, Descriptor};
use crate::oci::layer::{Codec, decompress};
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::staging::StagedFile;
use crate::support::store::{Stamp, Store};

const INFLATED: &str = "inflated-archives-1";
const MAX_TABLE_OF_CONTENTS: u64 = 32 << 20;

pub struct Archive {
    members: HashMap<ImagePath, Member>,
    links: HashMap<ImagePath, Vec<u8>>,
}

/// One file of an archive. Reading it moves no cursor that others share.
#[derive(Clone)]
pub struct Member {
    file: Arc<File>,
    offset: u64,
    pub size: u64,
}

impl Read for Member {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size.min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        self.offset += count as u64;
        self.size -= count as u64;
        Ok(count)
    }
}

impl BlobSource for Member {
    fn open(&self, _: &Descriptor) -> Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.clone()))
    }
}

impl Archive {
    pub fn open(path: &Path, store: &Store) -> Result<Self> {
        if !path.exists() {
            return Err(error!(NotFound, "there is no such file"));
        }
        let file = Arc::new(seekable(fs_err::File::open(path)?.into_file(), store)?);
        Self::index(&file).map_err(|fault| match fault.kind() {
            ErrorKind::Io => error!(Image, "it is not a whole tar archive: {fault}"),
            _ => fault,
        })
    }

    fn index(file: &Arc<File>) -> Result<Self> {
        let length = file.metadata()?.len();
        let mut archive = Self { members: HashMap::new(), links: HashMap::new() };

        for entry in tar::Archive::new(&**file).entries_with_seek()? {
            let entry = entry?;
            let name = ImagePath::new(entry.path_bytes());
            let (offset, size) = (entry.raw_file_position(), entry.size());
            if offset.saturating_add(size) > length {
                return Err(error!(Image, "the archive is cut short, in the middle of {name}")
                    .help("save or download it again"));
            }

            match entry.link_name_bytes() {
                Some(target) if entry.header().entry_type().is_hard_link() => {
                    archive.links.insert(name, ImagePath::new(target).as_bytes().to_vec());
                }
                Some(target) => drop(archive.links.insert(name, target.into_owned())),
                None => {
                    drop(archive.members.insert(name, Member { file: file.clone(), offset, size }))
                }
            }
        }
        Ok(archive)
    }

    pub fn member(&self, name: &str) -> Option<Member> {
        let real = ImagePath::new(name).resolve(|link| self.links.get(link).cloned())?;
        self.members.get(&real).cloned()
    }

    /// A small member, such as a manifest.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(mut member) = self.member(name) else { return Ok(None) };
        if member.size > MAX_TABLE_OF_CONTENTS {
            return Err(error!(Limit, "{name} is over the limit of {MAX_TABLE_OF_CONTENTS} bytes"));
        }
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }
}

impl BlobSource for Archive {
    fn open(&self, descriptor: &Descriptor) -> Result<Box<dyn Read + Send>> {
        let digest = descriptor.digest;
        match self.member(&layout::blob_path(&digest)) {
            Some(member) => {
                layout::check_size(descriptor, member.size)?;
                Ok(Box::new(member))
            }
            None => {
                Err(error!(Image, "blob {digest} is missing from the archive")
                    .detail("blob", digest))
            }
        }
    }

    fn holds(&self, descriptor: &Descriptor) -> bool {
        self.member(&layout::blob_path(&descriptor.digest)).is_some()
    }
}

/// A compressed archive or a pipe is spooled into the cache.
fn seekable(file: File, store: &Store) -> Result<File> {
    let metadata = file.metadata()?;
    let mut head = [0; Codec::MAGIC_LENGTH as usize];
    if metadata.is_file() {
        let length = file.read_at(&mut head, 0)?;
        if Codec::sniff(&head[..length]) == Codec::Plain {
            return Ok(file);
        }
    }

    let key = Digest::of_json(&Stamp::of(&metadata));
    let known = store.record(INFLATED, &key).filter(|_| metadata.is_file());
    let inflated = match known.and_then(|digest| store.blob(&digest)) {
        Some(blob) => blob,
        None => store.put(decompress(file)?)?,
    };
    store.put_record(INFLATED, &key, &inflated.digest)?;
    Ok(fs_err::File::open(inflated.path)?.into_file())
}

pub fn write_oci(artifact: &Artifact, path: &Path, tags: &[String]) -> Result<()> {
    let mut staged = StagedFile::beside(path)?;
    write_layout(artifact.root(), &artifact.blobs(), tags, &[], &mut staged)?;
    staged.publish(path).map(drop)
}

/// Writes an OCI layout as a tar, with `extra` files beside its index.
pub fn write_layout(
    root: &Blob,
    blobs: &[&Blob],
    tags: &[String],
    extra: &[(&str, Vec<u8>)],
    output: impl Write,
) -> Result<()> {
    let index = layout::index_of(&root.descriptor, tags);
    let small = [(layout::MARKER.0, layout::MARKER.1.into()), (layout::INDEX_FILE, index)];

    let mut tar = tar::Builder::new(io::BufWriter::with_capacity(256 << 10, output));
    for directory in ["blobs/", "blobs/sha256/"] {
        tar.append_data(&mut header(tar::EntryType::Directory, 0), directory, io::empty())?;
    }
    for blob in blobs {
        append_blob(&mut tar, blob)?;
    }
    for (name, bytes) in small.iter().chain(extra) {
        tar.append_data(
            &mut header(tar::EntryType::Regular, bytes.len() as u64),
            name,
            &bytes[..],
        )?;
    }
    Ok(tar.into_inner()?.flush()?)
}

fn append_blob(tar: &mut tar::Builder<impl Write>, blob: &Blob) -> Result<()> {
    let Descriptor { digest, size, .. } = &blob.descriptor;
    let mut header = header(tar::EntryType::Regular, *size);
    Ok(tar.append_data(&mut header, layout::blob_path(digest), blob.open()?)?)
}

fn header(kind: tar::EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}
