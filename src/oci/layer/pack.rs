//! An archive unpacked into the cache: all its files end to end in one blob, and an index.
//!
//! One blob is far quicker to write than thousands of files, is checked like any other, and keeps
//! names and modes that the host's file system or user could not.

use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Kind, Listed, Listing, Merged, read_entries_of_blob};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::store::{Store, StoredBlob};
use crate::support::tree::{Attributes, Content, Entry, Node, Origin, Tree};

const PACKS: &str = "packs-1";

pub struct Pack {
    blob: Arc<StoredBlob>,
    index: Index,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    listing: Listing,
    /// Where each entry's contents start in the blob.
    offsets: Vec<u64>,
}

impl Pack {
    pub fn cached(store: &Store, key: &Digest) -> Option<Self> {
        let (blob, index): (Digest, Index) = store.record(PACKS, key)?;
        Some(Self { blob: Arc::new(store.blob(&blob)?), index })
    }

    /// Unpacks an uncompressed tar out of a blob of `size`, and files it under `key`.
    pub fn from_tar(store: &Store, key: &Digest, tar: impl Read, size: u64) -> Result<Self> {
        let mut writer = store.writer()?;
        let mut index = Index::default();
        read_entries_of_blob(tar, size, store.limits, |listed, contents| {
            index.offsets.push(writer.written());
            if std::io::copy(contents, &mut writer)? < listed.size {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
            index.listing.entries.push(listed);
            Ok(())
        })?;
        Self::publish(store, key, writer.finish()?, index)
    }

    /// Copies a tree into the cache, and files it under `key`.
    pub fn from_tree(store: &Store, key: &Digest, tree: &Tree) -> Result<Self> {
        let mut writer = store.writer()?;
        let mut index = Index::default();
        for (path, entry) in tree.iter() {
            index.offsets.push(writer.written());
            let kind = match &entry.node {
                Node::Directory => Kind::Directory,
                Node::Symlink(target) => Kind::Symlink(target.clone()),
                Node::File(content) => content.copy_to(&mut writer).map(|()| Kind::File)?,
            };
            let (path, attributes) = (path.clone(), entry.attributes.clone());
            index.listing.entries.push(Listed {
                path,
                kind,
                size: entry.size(),
                attributes,
                device: None,
            });
        }
        Self::publish(store, key, writer.finish()?, index)
    }

    fn publish(store: &Store, key: &Digest, blob: StoredBlob, index: Index) -> Result<Self> {
        store.put_record(PACKS, key, &(blob.digest, &index))?;
        Ok(Self { blob: Arc::new(blob), index })
    }

    /// The files that `packs` add up to when stacked as layers. Devices and pipes are
    /// left out, and times are dropped.
    pub fn stack(packs: &[Pack], origin: &Arc<Origin>) -> Vec<(ImagePath, Entry)> {
        let mut merged = Merged::default();
        packs.iter().for_each(|pack| merged.apply(&pack.index.listing));

        let entries = merged.iter().filter_map(|(path, found)| {
            let node = match (&found.kind, found.source) {
                (Kind::Directory, _) => Node::Directory,
                (Kind::Symlink(target), _) => Node::Symlink(target.clone()),
                (Kind::File, Some(source)) => {
                    let Pack { blob, index } = &packs[source.layer];
                    Node::File(Content::stored(blob, index.offsets[source.index], found.size))
                }
                _ => return None,
            };
            let attributes = Attributes { mtime: None, ..found.attributes.clone() };
            Some((path.clone(), Entry { node, attributes, origin: origin.clone() }))
        });
        entries.collect()
    }

    /// This pack's files, as [`stack`](Self::stack) gives them.
    pub fn entries(&self, origin: &Arc<Origin>) -> Vec<(ImagePath, Entry)> {
        Self::stack(std::slice::from_ref(self), origin)
    }
}
