//! Reading the entries of a tar, and the list of them that stands in for a layer.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::OPAQUE_WHITEOUT;
use super::limits::{Allowance, MAX_DEPTH, MAX_HEADERS, MAX_NAME, USUAL_DEPTH};
use crate::support::error::{Error, Result, error};
use crate::support::path::{ImagePath, lossless};
use crate::support::store::UnpackLimits;
use crate::support::text;
use crate::support::tree::{Attributes, WHITEOUT};

const RECORD: u64 = 512;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Directory,
    File,
    Symlink(#[serde(with = "lossless")] Vec<u8>),
    HardLink(ImagePath),
    CharDevice,
    BlockDevice,
    Fifo,
}

impl Kind {
    pub fn is_device(&self) -> bool {
        matches!(self, Self::CharDevice | Self::BlockDevice)
    }
}

/// One entry of a tar, as it stands there: a whiteout is a file like any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub path: ImagePath,
    pub kind: Kind,
    pub size: u64,
    pub attributes: Attributes,
    /// A device's major and minor number. Listings that an older ohpack cached have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<(u32, u32)>,
}

/// What an entry removes from the layers below it.
pub enum Whiteout {
    Path(ImagePath),
    ContentsOf(ImagePath),
}

impl Whiteout {
    /// `None` for a name that hides nothing.
    pub fn named(marker: &ImagePath) -> Option<Self> {
        match marker.name().strip_prefix(WHITEOUT)? {
            _ if marker.name() == OPAQUE_WHITEOUT => Some(Self::ContentsOf(marker.parent())),
            b"" | b"." | b".." => None,
            name => Some(Self::Path(marker.parent().join(name))),
        }
    }
}

/// A layer's entries, in their order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<Listed>,
}

/// Calls `visit` with each entry of an uncompressed tar and a reader of its contents. The stream
/// is read to its very end, which is where a digest is checked.
pub fn read_entries(
    tar: impl Read,
    limits: UnpackLimits,
    mut visit: impl FnMut(Listed, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let cursor = Cursor::default();
    let stream = Stream { tar: BufReader::with_capacity(64 << 10, tar), cursor: &cursor };
    let mut archive = tar::Archive::new(stream);
    let mut allowance = Allowance::entries(limits);

    for entry in archive.entries()? {
        let mut entry = match entry {
            Ok(entry) => entry,
            Err(_) if cursor.lacks_only_padding() => break,
            Err(fault) => return Err(malformed(fault)),
        };
        allowance.spend(1)?;

        cursor.headers_start.set(None);
        let listed = describe(&mut entry)?;
        let mut contents = Contents { left: entry.size(), entry };
        if let Some(listed) = listed {
            let depth = listed.path.components().count();
            if depth > MAX_DEPTH {
                return Err(error!(Limit, "a path lies more than {MAX_DEPTH} directories deep"));
            }
            allowance.spend(depth.saturating_sub(USUAL_DEPTH) as u64)?;
            visit(listed, &mut contents)?;
        }
        io::copy(&mut contents, &mut io::sink())?;
        cursor.headers_start.set(Some(cursor.position.get()));
    }

    io::copy(&mut archive.into_inner().tar, &mut io::sink())?;
    Ok(())
}

/// [`read_entries`] for a tar out of a blob of `size`. A file that is larger than such a blob may
/// hold is refused by its header: a sparse one's holes are in no stream that could be metered.
pub fn read_entries_of_blob(
    tar: impl Read,
    size: u64,
    limits: UnpackLimits,
    mut visit: impl FnMut(Listed, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut allowance = Allowance::expansion(size, limits);
    read_entries(tar, limits, |listed, contents| {
        allowance.spend(listed.size)?;
        visit(listed, contents)
    })
}

/// Keeps an error of ours, or of the operating system. Any other is the parser's.
fn malformed(fault: io::Error) -> Error {
    if fault.kind() != io::ErrorKind::Other {
        return fault.into();
    }
    fault.downcast::<Error>().unwrap_or_else(|fault| {
        let cause: String = fault.to_string().chars().take(80).collect();
        error!(Image, "it is not a whole tar archive: {cause}")
    })
}

/// How far the parser has read.
struct Cursor {
    position: Cell<u64>,
    /// Where the last entry's contents ended; `None` while within an entry's.
    headers_start: Cell<Option<u64>>,
    ended: Cell<bool>,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { position: 0.into(), headers_start: Some(0).into(), ended: false.into() }
    }
}

impl Cursor {
    /// `umoci insert` ends a tar with the last byte of its last file, and runtimes accept that.
    fn lacks_only_padding(&self) -> bool {
        let padded = self.headers_start.get().map(|start| start.next_multiple_of(RECORD));
        self.ended.get() && Some(self.position.get()) < padded
    }
}

/// The parser holds an entry's headers in memory, so their size is bounded here.
struct Stream<'a, R> {
    tar: R,
    cursor: &'a Cursor,
}

impl<R: Read> Read for Stream<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Cursor { position, headers_start, ended } = self.cursor;
        if headers_start.get().is_some_and(|start| position.get() - start > MAX_HEADERS) {
            let limit = text::size(MAX_HEADERS);
            return Err(error!(Limit, "an entry has more than {limit} of headers").into());
        }
        let count = self.tar.read(buffer)?;
        position.set(position.get() + count as u64);
        ended.set(count == 0 && !buffer.is_empty());
        Ok(count)
    }
}

/// An entry's contents, which fail if they end early.
struct Contents<'a, R: Read> {
    entry: tar::Entry<'a, R>,
    left: u64,
}

impl<R: Read> Read for Contents<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.entry.read(buffer)?;
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            let path = ImagePath::new(self.entry.path_bytes());
            return Err(error!(Image, "it is cut short, in the middle of {path}").into());
        }
        self.left -= count as u64;
        Ok(count)
    }
}

fn describe(entry: &mut tar::Entry<impl Read>) -> Result<Option<Listed>> {
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    if target.len().max(entry.path_bytes().len()) > MAX_NAME {
        return Err(error!(Limit, "an entry has a name of more than {MAX_NAME} bytes"));
    }

    let path = ImagePath::new(entry.path_bytes());
    let kind = match entry.header().entry_type() {
        EntryType::Directory => Kind::Directory,
        EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Directory,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File,
        EntryType::Symlink => Kind::Symlink(target),
        EntryType::Link => Kind::HardLink(ImagePath::new(target)),
        EntryType::Char => Kind::CharDevice,
        EntryType::Block => Kind::BlockDevice,
        EntryType::Fifo => Kind::Fifo,
        _ => return Ok(None),
    };

    // Some writers leave numeric fields blank, which runtimes read as zero.
    let header = entry.header();
    let mut attributes = Attributes {
        mode: header.mode().unwrap_or(0) & 0o7777,
        uid: header.uid().unwrap_or(0) as u32,
        gid: header.gid().unwrap_or(0) as u32,
        mtime: header.mtime().ok(),
        xattrs: Vec::new(),
    };
    let number = |field: io::Result<Option<u32>>| field.ok().flatten().unwrap_or(0);
    let device =
        kind.is_device().then(|| (number(header.device_major()), number(header.device_minor())));

    for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
        let key = extension.key().unwrap_or_default();
        if let Some(name) = key.strip_prefix("SCHILY.xattr.") {
            attributes.xattrs.push((name.to_owned(), extension.value_bytes().to_vec()));
        } else if key.starts_with("GNU.sparse.") {
            return Err(error!(Unsupported, "{path} is a sparse file in PAX form")
                .help("write the layer without `tar --sparse`"));
        }
    }

    let size = if kind == Kind::File { entry.size() } else { 0 };
    Ok(Some(Listed { path, kind, size, attributes, device }))
}
