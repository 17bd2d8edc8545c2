//! A file that is pinned by its digest: downloading it, and unpacking it as a tar or a zip.
//!
//! Others' archives hold anything. Each is rewritten as a plain tar, with root for the owner and 755
//! or 644 for the mode, and is refused if a name would lie outside its folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;

use tar::EntryType;
use url::Url;

use super::fetcher::Fetcher;
use crate::oci::layer::{Pack, decompress};
use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::store::{Store, StoredBlob};

const MAX_LINK: u64 = 4096;

/// The pins whose files the cache lacks.
pub fn missing<'p>(fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
    let mut missing = Vec::new();
    for pin in pins {
        missing.extend(fetcher.store().blob(&pin.digest()?).is_none().then_some(pin));
    }
    Ok(missing)
}

/// Fails unless the file has the digest `pinned`.
pub fn download(
    fetcher: Fetcher,
    url: &Url,
    authorization: Option<&str>,
    pinned: Digest,
) -> Result<StoredBlob> {
    let blob = fetcher.transports.registries.download_file(url, authorization)?;
    if blob.digest != pinned {
        return Err(error!(
            DigestMismatch,
            "{} has the digest {}, not {pinned}",
            public(url),
            blob.digest
        )
        .help(
            "if the new file is the right one, correct its `sha256`, or run `ohpack lock --update`",
        ));
    }
    Ok(blob)
}

/// Without credentials, and without the query, which may be a signature.
pub fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The archive's entries, less the first `strip` folders of each name.
pub fn unpack(store: &Store, blob: &StoredBlob, strip: usize) -> Result<Pack> {
    let key = Digest::of_json(&("archive-1", blob.digest, strip));
    if let Some(pack) = Pack::cached(store, &key) {
        return Ok(pack);
    }
    pack(store, &key, blob.size, strip, |plain| copy(blob, plain))
}

/// Files under `key` all that `fill` copies out of a file of this `size`.
pub fn pack(
    store: &Store,
    key: &Digest,
    size: u64,
    strip: usize,
    fill: impl FnOnce(&mut PlainTar) -> Result<()> + Send,
) -> Result<Pack> {
    let (reader, writer) = io::pipe()?;
    let rewrite = move || {
        let builder = tar::Builder::new(io::BufWriter::new(writer));
        let mut plain = PlainTar { builder, strip, links: HashSet::new() };
        fill(&mut plain)?;
        Ok(plain.builder.into_inner()?.flush()?)
    };
    std::thread::scope(|scope| {
        let rewriter = scope.spawn(rewrite);
        let finished = || rewriter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // The pack is filed only at the end of the stream, which a bad name turns into an error.
        Pack::from_tar(store, key, reader.chain(End(Some(finished))), size)
    })
}

/// Reads as nothing, or as the failure of its function.
struct End<F>(Option<F>);

impl<F: FnOnce() -> Result<()>> Read for End<F> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(()), |finish| finish())?;
        Ok(0)
    }
}

fn copy(blob: &StoredBlob, plain: &mut PlainTar) -> Result<()> {
    let mut file = fs_err::File::open(&blob.path)?;
    let mut magic = Vec::new();
    (&mut file).take(2).read_to_end(&mut magic)?;
    file.rewind()?;

    let copied = match &magic[..] {
        b"PK" => copy_zip(file, plain),
        _ => plain.copy_tar(tar::Archive::new(decompress(file)?)),
    };
    copied.map_err(|fault| match fault.kind() {
        ErrorKind::Io | ErrorKind::Image => not_an_archive(fault),
        _ => fault,
    })
}

/// The cause may quote the file's bytes, so it goes only to the log.
fn not_an_archive(cause: impl std::error::Error) -> Error {
    tracing::debug!("{}", cause.to_string().escape_debug());
    error!(Source, "it is not a whole zip, nor a tar that is plain, gzip, xz or zstd")
        .help("`unpack = false` takes a download as it is")
}

fn copy_zip(file: fs_err::File, plain: &mut PlainTar) -> Result<()> {
    let mut zip = zip::ZipArchive::new(io::BufReader::new(file)).map_err(not_an_archive)?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).map_err(not_an_archive)?;
        // Windows' tools write backslashes.
        let name: Vec<u8> =
            entry.name_raw().iter().map(|&it| if it == b'\\' { b'/' } else { it }).collect();
        if name.ends_with(b"/") {
            plain.directory(&name)?;
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry.take(MAX_LINK).read_to_end(&mut target)?;
            plain.link(&name, EntryType::Symlink, &target)?;
        } else {
            plain.file(&name, entry.unix_mode().unwrap_or(0), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

pub struct PlainTar {
    builder: tar::Builder<io::BufWriter<io::PipeWriter>>,
    strip: usize,
    /// The symlinks so far, through which nothing may be written.
    links: HashSet<ImagePath>,
}

impl PlainTar {
    pub fn copy_tar(&mut self, mut tar: tar::Archive<impl Read>) -> Result<()> {
        for entry in tar.entries()? {
            let mut entry = entry?;
            let (name, target) =
                (entry.path_bytes().to_vec(), entry.link_name_bytes().unwrap_or_default().to_vec());
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.file(&name, entry.header().mode()?, entry.size(), &mut entry)?;
                }
                EntryType::Directory => self.directory(&name)?,
                kind @ (EntryType::Symlink | EntryType::Link) => self.link(&name, kind, &target)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn file(&mut self, name: &[u8], mode: u32, size: u64, contents: &mut dyn Read) -> Result<()> {
        let Some(path) = self.place(name)? else { return Ok(()) };
        let mut header = header(EntryType::Regular, if mode & 0o111 == 0 { 0o644 } else { 0o755 });
        header.set_size(size);
        Ok(self.builder.append_data(
            &mut header,
            OsStr::from_bytes(path.relative()),
            contents.take(size),
        )?)
    }

    fn directory(&mut self, name: &[u8]) -> Result<()> {
        let Some(path) = self.place(name)? else { return Ok(()) };
        let name = OsStr::from_bytes(path.relative());
        Ok(self.builder.append_data(&mut header(EntryType::Directory, 0o755), name, io::empty())?)
    }

    fn link(&mut self, name: &[u8], kind: EntryType, target: &[u8]) -> Result<()> {
        let Some(path) = self.place(name)? else { return Ok(()) };
        let target = match kind {
            EntryType::Link => {
                self.place(target)?.ok_or_else(|| escapes(target))?.relative().to_vec()
            }
            _ => target.to_vec(),
        };
        self.links.extend((kind == EntryType::Symlink).then(|| path.clone()));
        let (name, target) = (OsStr::from_bytes(path.relative()), OsStr::from_bytes(&target));
        Ok(self.builder.append_link(&mut header(kind, 0o777), name, target)?)
    }

    /// `None` for a name that is stripped whole.
    fn place(&self, name: &[u8]) -> Result<Option<ImagePath>> {
        if name.starts_with(b"/") || name.split(|&byte| byte == b'/').any(|part| part == b"..") {
            return Err(escapes(name));
        }
        let whole = ImagePath::new(name);
        let path =
            whole.components().skip(self.strip).fold(ImagePath::root(), |path, it| path.join(it));
        if path.ancestors().any(|above| self.links.contains(&above)) {
            return Err(escapes(name));
        }
        if path.name().starts_with(b".wh.") {
            return Err(error!(
                Source,
                "it holds {path}, whose name would delete a file in a layer"
            ));
        }
        Ok(Some(path).filter(|path| !path.is_root()))
    }
}

fn escapes(name: &[u8]) -> Error {
    error!(Source, "it would write outside its folder, at {}", name.escape_ascii())
        .help("do not trust this archive; get one whose names stay inside")
}

fn header(kind: EntryType, mode: u32) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}
