//! The tags of layouts that hold many images, without reading the index again for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::layout::{self, INDEX_FILE};
use crate::oci::image::{Blob, Descriptor, Index};
use crate::support::store::Stamp;
use crate::support::workers::lock;

/// A smaller index is read each time, so that thousands of layouts cost no memory.
const WORTH_KEEPING: u64 = 4 << 10;

/// `None` where a name leads to several images.
type Tags = HashMap<String, Option<Descriptor>>;

#[derive(Clone, Default)]
pub struct LayoutTags(Arc<Mutex<HashMap<PathBuf, (Stamp, Tags)>>>);

impl LayoutTags {
    /// The one image that has this tag or `@digest`. [`layout::open`] says why there is none.
    pub fn find(&self, path: &Path, tag: &str) -> Option<Blob> {
        let metadata = path.join(INDEX_FILE).metadata().ok()?;
        let pick =
            |tags: &Tags| Some(layout::blob(path, tags.get(&layout::spelling(tag))?.clone()?));
        if metadata.len() < WORTH_KEEPING {
            return pick(&read(path)?);
        }

        let (mut kept, stamp) = (lock(&self.0), Stamp::of(&metadata));
        if kept.get(path).is_none_or(|(was, _)| *was != stamp) {
            kept.insert(path.to_owned(), (stamp, read(path)?));
        }
        pick(&kept[path].1)
    }
}

fn read(path: &Path) -> Option<Tags> {
    let index = Index::parse(&std::fs::read(path.join(INDEX_FILE)).ok()?, &INDEX_FILE).ok()?;
    let mut tags = Tags::new();
    for entry in &index.manifests {
        let names = layout::names(entry).into_iter().map(|name| layout::spelling(name));
        for name in names.chain([format!("@{}", entry.digest)]) {
            let held = tags.entry(name).or_insert_with(|| Some(entry.bare()));
            held.take_if(|held| held.digest != entry.digest);
        }
    }
    Some(tags)
}
