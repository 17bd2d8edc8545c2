//! Finding, listing and taking out files, in the merged tree or in one layer.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::ScannedImage;
use crate::oci::layer::{Extracted, Extraction, Kind, Listed, Merged, MergedEntry, Whiteout};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::text;
use crate::support::tree::Attributes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileType {
    File,
    Directory,
    Symlink,
    CharDevice,
    BlockDevice,
    Fifo,
    /// These three are seen only in a single layer.
    HardLink,
    Whiteout,
    OpaqueWhiteout,
}

/// One line of a listing.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub path: ImagePath,
    #[serde(rename = "type")]
    pub file_type: FileType,
    pub size: u64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// Where a link points, or what a whiteout hides.
    pub target: Option<String>,
    pub mtime: Option<u64>,
    pub layer: usize,
    pub digest: Option<Digest>,
    /// A device's major and minor number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<(u32, u32)>,
}

impl Row {
    fn new(path: ImagePath, kind: &Kind, attributes: &Attributes, layer: usize) -> Self {
        let (file_type, target) = match kind {
            Kind::File => (FileType::File, None),
            Kind::Directory => (FileType::Directory, None),
            Kind::Symlink(to) => (FileType::Symlink, Some(String::from_utf8_lossy(to).into())),
            Kind::HardLink(first) => (FileType::HardLink, Some(first.to_string())),
            Kind::CharDevice => (FileType::CharDevice, None),
            Kind::BlockDevice => (FileType::BlockDevice, None),
            Kind::Fifo => (FileType::Fifo, None),
        };
        let Attributes { mode, uid, gid, mtime, .. } = *attributes;
        Self {
            path,
            file_type,
            size: 0,
            mode,
            uid,
            gid,
            target,
            mtime,
            layer,
            digest: None,
            device: None,
        }
    }

    fn as_written(listed: &Listed, layer: usize, digest: Option<Digest>) -> Self {
        let row = Self::new(listed.path.clone(), &listed.kind, &listed.attributes, layer);
        let (file_type, hidden) = match Whiteout::named(&listed.path) {
            Some(Whiteout::Path(path)) => (FileType::Whiteout, path),
            Some(Whiteout::ContentsOf(directory)) => (FileType::OpaqueWhiteout, directory),
            None => return Self { size: listed.size, digest, device: listed.device, ..row },
        };
        Self { file_type, target: Some(hidden.to_string()), ..row }
    }

    /// The type and mode as `ls -l` spells them.
    pub fn permissions(&self) -> String {
        let mut letters = String::from(match self.file_type {
            FileType::File => '-',
            FileType::Directory => 'd',
            FileType::Symlink => 'l',
            FileType::CharDevice => 'c',
            FileType::BlockDevice => 'b',
            FileType::Fifo => 'p',
            FileType::HardLink => 'h',
            FileType::Whiteout | FileType::OpaqueWhiteout => 'w',
        });
        for (shift, special, letter) in [(6, 0o4000, 's'), (3, 0o2000, 's'), (0, 0o1000, 't')] {
            let bits = self.mode >> shift;
            letters.push(if bits & 4 != 0 { 'r' } else { '-' });
            letters.push(if bits & 2 != 0 { 'w' } else { '-' });
            letters.push(match (self.mode & special != 0, bits & 1 != 0) {
                (true, true) => letter,
                (true, false) => letter.to_ascii_uppercase(),
                (false, true) => 'x',
                (false, false) => '-',
            });
        }
        letters
    }
}

impl ScannedImage {
    pub fn row(&self, path: &ImagePath, entry: &MergedEntry) -> Row {
        let row = Row::new(path.clone(), &entry.kind, &entry.attributes, entry.layer);
        Row { size: entry.size, digest: self.digest(entry), device: self.device(entry), ..row }
    }

    /// What a directory holds, or the one entry at `path`. With `layer`, that layer's own entries.
    pub fn list(&self, path: &ImagePath, layer: Option<usize>, deep: bool) -> Result<Rows> {
        let (top, mut rows) = match layer {
            Some(layer) => (path.clone(), self.rows_of_layer(path, layer)?),
            None => self.merged_rows(path)?,
        };
        let depth = top.components().count() + 1;
        rows.retain(|row| deep || row.path.components().count() <= depth);
        Ok(Rows { top, rows })
    }

    fn merged_rows(&self, path: &ImagePath) -> Result<(ImagePath, Vec<Row>)> {
        let real = path.resolve(|link| self.merged.read_link(link));
        let is_directory = |real: &ImagePath| {
            real.is_root() || self.merged.get(real).is_some_and(|it| it.kind == Kind::Directory)
        };
        if let Some(real) = real.filter(is_directory) {
            let rows = self.merged.under(&real).map(|(path, entry)| self.row(path, entry));
            return Ok((real.clone(), rows.collect()));
        }
        let (real, entry) = find(&self.merged, path)?;
        Ok((real.clone(), vec![self.row(&real, entry)]))
    }

    fn rows_of_layer(&self, top: &ImagePath, layer: usize) -> Result<Vec<Row>> {
        let scan = self.layer(layer)?;
        let entries = scan.listing.entries.iter().zip(&scan.findings.digests);

        let mut rows = BTreeMap::new();
        for (listed, digest) in entries.filter(|(listed, _)| listed.path.starts_with(top)) {
            for parent in listed.path.ancestors().take_while(|parent| parent.starts_with(top)) {
                if rows.contains_key(&parent) {
                    break;
                }
                let implied = Attributes::with_mode(0o755);
                rows.insert(parent.clone(), Row::new(parent, &Kind::Directory, &implied, layer));
            }
            rows.insert(listed.path.clone(), Row::as_written(listed, layer, *digest));
        }

        if rows.is_empty() && !top.is_root() {
            return Err(error!(NotFound, "layer {layer} has no {top}").detail("path", top));
        }
        rows.retain(|path, row| path != top || row.file_type != FileType::Directory);
        Ok(rows.into_values().collect())
    }

    /// Forgets the layers above `layer`, to show the image as it was at that step.
    pub fn up_to(mut self, layer: Option<usize>) -> Result<Self> {
        if let Some(layer) = layer {
            self.layer(layer)?;
            self.merged = self.stack(layer + 1);
        }
        Ok(self)
    }

    /// The regular file that `path` leads to.
    pub fn file(&self, path: &ImagePath) -> Result<(ImagePath, &MergedEntry)> {
        match self.merged.follow(path) {
            Some(found) if found.1.kind == Kind::File => Ok(found),
            None if !path.is_root() => {
                let (link, _) = find(&self.merged, path)?;
                let target = self.merged.read_link(&link).unwrap_or_default();
                let target = String::from_utf8_lossy(&target);
                Err(error!(NotFound, "{path} is a symlink to {target}, which leads to no file"))
            }
            _ => Err(error!(Image, "{path} is not a regular file").help("`ohpack ls` lists it")),
        }
    }

    /// Writes `paths`, or everything if there are none, at their full names below `destination`.
    pub fn extract(&self, paths: &[ImagePath], destination: &Path) -> Result<Extracted> {
        let tops = paths.iter().map(|path| match path.is_root() {
            true => Ok(path.clone()),
            false => find(&self.merged, path).map(|(real, _)| real),
        });
        let tops: Vec<ImagePath> = tops.collect::<Result<_>>()?;

        let is_wanted = |path: &ImagePath| {
            tops.is_empty() || tops.iter().any(|top| path.starts_with(top) || top.starts_with(path))
        };
        let entries = self.merged.iter().filter(|(path, _)| is_wanted(path));
        self.image.complete(Extraction::begin(entries, destination)?, self.limits)
    }
}

/// A listing, and the real path that it starts from.
pub struct Rows {
    pub top: ImagePath,
    pub rows: Vec<Row>,
}

/// The entry at `path`, whose last component is not followed.
pub fn find<'a>(merged: &'a Merged, path: &ImagePath) -> Result<(ImagePath, &'a MergedEntry)> {
    merged.locate_entry(path).ok_or_else(|| absent(merged, path))
}

fn absent(merged: &Merged, path: &ImagePath) -> Error {
    let error = error!(NotFound, "the image has no {path}").detail("path", path);
    let parent = merged.follow(&path.parent()).map_or(path.parent(), |(real, _)| real);
    let siblings = merged.under(&parent).filter(|(other, _)| other.parent() == parent);
    let names = siblings.filter_map(|(other, _)| str::from_utf8(other.name()).ok());

    let namesake = merged.iter().map(|(other, _)| other).find(|other| other.name() == path.name());
    let similar = || text::nearest(&String::from_utf8_lossy(path.name()), names);
    match namesake.cloned().or_else(|| similar().map(|name| parent.join(name))) {
        Some(other) => error.help(format!("did you mean {other}?")),
        None => error.help("`ohpack ls -R` lists every path"),
    }
}
