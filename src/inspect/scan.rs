//! One pass over each layer gathers all that any report needs, and the cache keeps it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::compare::Facts;
use super::installed::{Database, Installed};
use crate::oci::image::{Image, Layer};
use crate::oci::layer::{Kind, Listed, Listing, Merged, MergedEntry, Position};
use crate::support::digest::{Digest, HashingWriter, VerifyingReader};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::record::Record;
use crate::support::store::{Store, UnpackLimits};

const FINDINGS: &str = "findings-1";

/// The largest package database or record that is read into memory.
pub const MAX_DOCUMENT: u64 = 64 << 20;

pub struct LayerScan {
    pub listing: Listing,
    pub findings: Findings,
}

/// What the contents of a layer's files say, by the index of their entry.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub digests: Vec<Option<Digest>>,
    pub databases: BTreeMap<usize, Vec<Installed>>,
    /// Files that stand where a toolbox keeps its records, as yet unparsed.
    pub records: BTreeMap<usize, String>,
}

impl LayerScan {
    fn of(layer: &Layer, store: &Store, on_read: &(dyn Fn(u64) + Sync)) -> Result<Self> {
        let key = layer.digest();
        if let (Some(listing), Some(findings)) =
            rayon::join(|| layer.cached_listing(store), || store.record(FINDINGS, &key))
            && !lacks_device_numbers(&listing)
        {
            on_read(layer.blob.descriptor.size);
            return Ok(Self { listing, findings });
        }

        let mut findings = Findings::default();
        let mut buffer = vec![0; 64 << 10];
        let listing = layer
            .list(store, on_read, |listed, contents| findings.add(listed, contents, &mut buffer))?;
        store.put_record(FINDINGS, &key, &findings)?;
        Ok(Self { listing, findings })
    }
}

impl Findings {
    fn add(&mut self, listed: &Listed, contents: &mut dyn Read, buffer: &mut [u8]) -> Result<()> {
        if listed.kind != Kind::File {
            self.digests.push(None);
            return Ok(());
        }

        let database = Database::at(&listed.path);
        if listed.size > MAX_DOCUMENT || (database.is_none() && !is_record(&listed.path)) {
            self.digests.push(Some(digest_of(contents, buffer)?));
            return Ok(());
        }

        let mut bytes = Vec::new();
        contents.read_to_end(&mut bytes)?;
        let (index, text) = (self.digests.len(), String::from_utf8_lossy(&bytes));
        match database {
            Some(database) => drop(self.databases.insert(index, database.packages(&text))),
            None => drop(self.records.insert(index, text.into_owned())),
        }
        self.digests.push(Some(Digest::of(&bytes)));
        Ok(())
    }
}

/// An older ohpack did not record them, so such a layer is read once more.
fn lacks_device_numbers(listing: &Listing) -> bool {
    listing.entries.iter().any(|listed| listed.kind.is_device() && listed.device.is_none())
}

fn is_record(path: &ImagePath) -> bool {
    path.name().ends_with(b".json") && path.parent() == Record::directory(&path.parent().parent())
}

/// Most files are tiny, and a buffer for each would cost more than hashing them.
fn digest_of(contents: &mut dyn Read, buffer: &mut [u8]) -> io::Result<Digest> {
    let mut hasher = HashingWriter::new(io::sink());
    loop {
        match contents.read(buffer)? {
            0 => return Ok(hasher.finish().1),
            count => io::Write::write_all(&mut hasher, &buffer[..count])?,
        }
    }
}

/// A layer has several once an image has been squashed.
pub type Records = Vec<(Position, Record)>;

/// A record that cannot be read is passed over, so that the rest of the image can be seen.
fn parse_records(layers: &[LayerScan]) -> Records {
    let mut records = Records::new();
    for (layer, scan) in layers.iter().enumerate() {
        for (&index, text) in &scan.findings.records {
            match Record::parse(text.as_bytes(), &scan.listing.entries[index].path) {
                Ok(record) => records.push((Position { layer, index }, record)),
                Err(fault) => progress::warn(fault.describe()),
            }
        }
    }
    records
}

/// An image whose layers have all been read.
pub struct ScannedImage {
    pub image: Image,
    pub layers: Vec<LayerScan>,
    pub merged: Merged,
    pub(super) limits: UnpackLimits,
    records: OnceLock<Records>,
}

impl ScannedImage {
    pub fn new(image: Image, store: &Store) -> Result<Self> {
        Self::watched(image, store, &|_| ())
    }

    /// `on_read` hears of every number of compressed bytes that has been dealt with.
    pub fn watched(image: Image, store: &Store, on_read: &(dyn Fn(u64) + Sync)) -> Result<Self> {
        let scans = image.layers.par_iter().map(|layer| LayerScan::of(layer, store, on_read));
        let layers: Vec<LayerScan> = scans.collect::<Result<_>>()?;

        let mut scanned = Self {
            image,
            layers,
            merged: Merged::default(),
            limits: store.limits,
            records: OnceLock::new(),
        };
        scanned.merged = scanned.stack(scanned.layers.len());
        Ok(scanned)
    }

    /// What the lowest `count` layers add up to.
    pub fn stack(&self, count: usize) -> Merged {
        let mut merged = Merged::default();
        self.layers[..count].iter().for_each(|layer| merged.apply(&layer.listing));
        merged
    }

    /// Checks a layer's number that a user gave.
    pub fn layer(&self, number: usize) -> Result<&LayerScan> {
        self.layers.get(number).ok_or_else(|| {
            let count = self.layers.len();
            error!(NotFound, "there is no layer {number}: the image has {count}, counted from 0")
                .help("`ohpack inspect` lists them")
        })
    }

    pub fn records(&self) -> &Records {
        self.records.get_or_init(|| parse_records(&self.layers))
    }

    pub fn listed(&self, source: Position) -> &Listed {
        &self.layers[source.layer].listing.entries[source.index]
    }

    /// The digest of a file's contents.
    pub fn digest(&self, entry: &MergedEntry) -> Option<Digest> {
        entry.source.and_then(|source| self.layers[source.layer].findings.digests[source.index])
    }

    pub fn device(&self, entry: &MergedEntry) -> Option<(u32, u32)> {
        self.listed(entry.source?).device
    }

    pub fn facts<'a>(&self, entry: &'a MergedEntry) -> Facts<'a> {
        let MergedEntry { kind, attributes, .. } = entry;
        Facts { kind, attributes, digest: self.digest(entry), device: self.device(entry) }
    }

    /// Hands one file's contents to `consume`, and reads no further into its layer.
    pub fn read<T>(
        &self,
        entry: &MergedEntry,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let (Some(source), Some(digest), 1..) = (entry.source, self.digest(entry), entry.size)
        else {
            return consume(&mut io::empty());
        };

        let layer = &self.image.layers[source.layer];
        let (mut consume, mut consumed) = (Some(consume), None);
        let mut indices = 0..;
        let mut visit = |_, contents: &mut dyn Read| {
            let Some(consume) = consume.take_if(|_| indices.next() == Some(source.index)) else {
                return Ok(());
            };
            let checked = &mut VerifyingReader::new(contents, digest, entry.size);
            consumed = Some(consume(checked).map_err(as_damage)?);
            Err(error!(Interrupted, "the file has been read"))
        };

        let limits = self.limits;
        let stopped =
            layer.read_tar(limits, |tar| layer.visit_entries(tar, limits, &mut visit)).err();
        let changed = || error!(Image, "layer {} has changed since it was read", layer.digest());
        consumed.ok_or_else(|| stopped.unwrap_or_else(changed))
    }
}

/// A file with the wrong contents is a symptom, and its blob the cause.
fn as_damage(fault: Error) -> Error {
    match fault.kind() {
        ErrorKind::DigestMismatch => fault.with_kind(ErrorKind::Image),
        _ => fault,
    }
}
