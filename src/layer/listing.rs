//! Reading the entries of a tar, and the list of them that stands in for a layer.

use std::io::{self, BufReader, Read};

use serde::{Deserialize, Serialize};
use tar::EntryType;

use crate::error::Result;
use crate::path::{ImagePath, lossless};
use crate::tree::Attributes;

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

/// One entry of a tar, as it stands there: a whiteout is a file like any other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub path: ImagePath,
    pub kind: Kind,
    pub size: u64,
    pub attributes: Attributes,
}

/// A layer's entries, in their order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<Listed>,
}

impl Listing {
    pub fn read(tar: impl Read) -> Result<Self> {
        let mut entries = Vec::new();
        read_entries(tar, |listed, _| {
            entries.push(listed);
            Ok(())
        })?;
        Ok(Self { entries })
    }
}

/// Calls `visit` with each entry of an uncompressed tar and a reader of its contents. The stream
/// is read to its very end, which is where a digest is checked.
pub fn read_entries(
    tar: impl Read,
    mut visit: impl FnMut(Listed, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(256 << 10, tar));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if let Some(listed) = describe(&mut entry)? {
            visit(listed, &mut entry)?;
        }
    }
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

fn describe(entry: &mut tar::Entry<impl Read>) -> io::Result<Option<Listed>> {
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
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
    for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
        if let Some(name) = extension.key().ok().and_then(|key| key.strip_prefix("SCHILY.xattr.")) {
            attributes.xattrs.push((name.to_owned(), extension.value_bytes().to_vec()));
        }
    }

    let size = if kind == Kind::File { entry.size() } else { 0 };
    Ok(Some(Listed { path: ImagePath::new(entry.path_bytes()), kind, size, attributes }))
}
