//! The index of one of a channel's subdirs, read one package's name at a time.
//!
//! A channel with shards gives each name's records alone. Any other's `repodata.json` is cut into
//! the same pieces once, in the cache, so a solve parses only the records that it can reach.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Arc;

use rattler_conda_types::{PackageRecord, RepoDataRecord, Shard, ShardedRepodata};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;

use super::channel::{self, Mirror};
use crate::oci::layer::decompress;
use crate::oci::transport::Validators;
use crate::support::digest::Digest;
use crate::support::error::{Context, Error, Result, error};
use crate::support::store::{Store, StoredBlob};
use crate::support::tree::Content;

const INDEXES: &str = "conda-indexes-1";
const SHARDED: &str = "repodata_shards.msgpack.zst";
/// In the order in which they are asked for.
const FILES: [&str; 3] = [SHARDED, "repodata.json.zst", "repodata.json"];

pub struct Repodata<'a> {
    mirror: &'a Mirror,
    store: &'a Store,
    subdir: &'a str,
    /// Of the subdir.
    url: Url,
    index: Index,
    pieces: Option<Arc<StoredBlob>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// Where the packages are, if not beside the index.
    base_url: String,
    shards_url: String,
    shards: HashMap<String, Digest>,
    /// The blob of pieces, and the offset and size of each name's.
    blob: Option<Digest>,
    pieces: HashMap<String, (u64, u64)>,
}

/// What was last seen at one URL.
type Seen = (Validators, Digest, Index);

#[derive(Deserialize)]
struct Whole<'a> {
    #[serde(default)]
    info: serde_json::Value,
    #[serde(default, borrow)]
    packages: BTreeMap<String, &'a RawValue>,
    #[serde(default, borrow, rename = "packages.conda")]
    conda_packages: BTreeMap<String, &'a RawValue>,
}

impl<'a> Repodata<'a> {
    /// Asks the mirror whether the cache's copy still holds.
    pub fn open(mirror: &'a Mirror, store: &'a Store, subdir: &'a str) -> Result<Self> {
        let url = mirror.url(&format!("{subdir}/"))?;
        let mut found = refresh(mirror, store, &channel::join(&url, FILES[0])?);
        for file in &FILES[1..] {
            if found.as_ref().is_err_and(channel::is_absent) {
                found = refresh(mirror, store, &channel::join(&url, file)?);
            }
        }
        let index = found?;
        let pieces = index.blob.and_then(|digest| store.blob(&digest)).map(Arc::new);
        Ok(Self { mirror, store, subdir, url, index, pieces })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.index.shards.keys().chain(self.index.pieces.keys()).map(String::as_str)
    }

    pub fn package_url(&self, file: &str) -> Result<Url> {
        self.below(&self.index.base_url, file)
    }

    pub fn records(&self, name: &str) -> Result<Vec<RepoDataRecord>> {
        let listed = match (self.index.shards.get(name), self.index.pieces.get(name)) {
            (Some(digest), _) => self.shard(digest),
            (_, Some(&(offset, size))) => self.piece(offset, size),
            _ => Ok(Vec::new()),
        };
        let record = |(file, mut package_record): (String, PackageRecord)| {
            package_record.subdir = self.subdir.to_owned();
            // The solver tells records apart by this, and may print it: so no mirror's secrets.
            let url = Url::parse(&format!("file:///{}/{file}", self.subdir)).ok()?;
            Some(RepoDataRecord {
                package_record,
                identifier: file.parse().ok()?,
                url,
                channel: None,
            })
        };
        let listed = listed.context(|| format!("the index of {name} in {}", self.subdir))?;
        Ok(listed.into_iter().filter_map(record).collect())
    }

    fn shard(&self, digest: &Digest) -> Result<Vec<(String, PackageRecord)>> {
        let bytes = match self.store.blob(digest) {
            Some(blob) => fs_err::read(blob.path)?,
            None => {
                let file = format!("{}.msgpack.zst", digest.hex());
                let url = self.below(&self.index.shards_url, &file)?;
                let bytes = self.mirror.get(&url, channel::whole)?;
                if self.store.put(&bytes[..])?.digest != *digest {
                    return Err(error!(DigestMismatch, "its shard is not the one that is listed")
                        .help("try again later, or use another mirror"));
                }
                bytes
            }
        };
        let shard: Shard = rmp_serde::from_slice(&plain(&bytes)?).map_err(malformed)?;
        let records = shard.packages.into_iter().chain(shard.conda_packages);
        Ok(records.map(|(file, record)| (file.to_file_name(), record)).collect())
    }

    /// One malformed record does not take the others with it.
    fn piece(&self, offset: u64, size: u64) -> Result<Vec<(String, PackageRecord)>> {
        let blob = crate::source::pinned::downloaded(self.pieces.as_ref(), "it")?;
        let text = zstd::decode_all(&Content::stored(blob, offset, size).bytes()?[..])?;
        let listed: Vec<(String, &RawValue)> = serde_json::from_slice(&text).map_err(malformed)?;
        let parse = |(file, raw): (String, &RawValue)| {
            let record = serde_json::from_str(raw.get());
            let record = record.inspect_err(|fault| tracing::debug!("{file} is left out: {fault}"));
            Some((file, record.ok()?))
        };
        Ok(listed.into_iter().filter_map(parse).collect())
    }

    fn below(&self, folder: &str, file: &str) -> Result<Url> {
        let slash = if folder.is_empty() || folder.ends_with('/') { "" } else { "/" };
        channel::join(&channel::join(&self.url, &format!("{folder}{slash}"))?, &format!("./{file}"))
    }
}

fn refresh(mirror: &Mirror, store: &Store, url: &Url) -> Result<Index> {
    let key = Digest::of(url.as_str());
    let is_whole = |(.., index): &Seen| index.blob.is_none_or(|it| store.blob(&it).is_some());
    let seen = store.record::<Seen>(INDEXES, &key).filter(is_whole);
    let validators = seen.as_ref().map(|it| it.0.clone()).unwrap_or_default();

    let Some((bytes, validators)) = mirror.get_changed(url, &validators, channel::whole)? else {
        return Ok(seen.map(|it| it.2).unwrap_or_default());
    };
    let digest = Digest::of(&bytes);
    let index = match seen.filter(|it| it.1 == digest) {
        Some((.., index)) => Ok(index),
        None if url.path().ends_with(SHARDED) => plain(&bytes).and_then(|it| list_shards(&it)),
        None => plain(&bytes).and_then(|it| cut(&it, store)),
    };
    let index = index.context(|| format!("the index of {}", mirror.name()))?;
    store.put_record(INDEXES, &key, &(validators, digest, &index))?;
    Ok(index)
}

fn list_shards(bytes: &[u8]) -> Result<Index> {
    let ShardedRepodata { info, shards } = rmp_serde::from_slice(bytes).map_err(malformed)?;
    let mut index =
        Index { base_url: info.base_url, shards_url: info.shards_base_url, ..Index::default() };
    for (name, hash) in shards {
        index.shards.insert(name, Digest::from_hex(&hex::encode(hash))?);
    }
    Ok(index)
}

fn cut(json: &[u8], store: &Store) -> Result<Index> {
    let whole: Whole = serde_json::from_slice(json).map_err(malformed)?;
    let mut by_name: BTreeMap<&str, Vec<(&String, &RawValue)>> = BTreeMap::new();
    for (file, record) in whole.packages.iter().chain(&whole.conda_packages) {
        let name = file.rsplitn(3, '-').last().unwrap_or_default();
        by_name.entry(name).or_default().push((file, record));
    }

    let base_url = whole.info["base_url"].as_str().unwrap_or_default().to_owned();
    let mut index = Index { base_url, ..Index::default() };
    let (mut writer, mut compressor) = (store.writer()?, zstd::bulk::Compressor::new(1)?);
    for (name, records) in by_name {
        let piece = compressor.compress(&serde_json::to_vec(&records).map_err(malformed)?)?;
        index.pieces.insert(name.to_lowercase(), (writer.written(), piece.len() as u64));
        writer.write_all(&piece)?;
    }
    Ok(Index { blob: Some(writer.finish()?.digest), ..index })
}

fn plain(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(channel::whole(&mut decompress(bytes)?)?)
}

fn malformed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    error!(Source, "it is malformed").caused_by(cause).help("check that this is a conda channel")
}
