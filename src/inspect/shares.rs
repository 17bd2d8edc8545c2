//! What an image's size is made of: by the toolbox's packages, and by folder.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::{Installed, ScannedImage};
use crate::oci::layer::MergedEntry;
use crate::support::path::ImagePath;

/// A folder is listed once it holds this fraction of the bytes.
const FOLDER_SHARE: u64 = 50;

#[derive(Serialize)]
pub struct PackageShare {
    #[serde(flatten)]
    pub package: Installed,
    pub size: u64,
}

/// Its size leaves out the listed folders below it, so no byte counts twice.
#[derive(Serialize)]
pub struct FolderShare {
    pub path: ImagePath,
    pub size: u64,
}

/// The largest first.
pub fn by_package(scanned: &ScannedImage, top: usize) -> Vec<PackageShare> {
    let mut sizes: BTreeMap<Installed, u64> = BTreeMap::new();
    for (path, entry) in distinct_files(scanned) {
        if let Some((_, Some(package))) = scanned.recorded(path, entry) {
            *sizes.entry(package).or_default() += entry.size;
        }
    }
    let mut shares = Vec::from_iter(sizes);
    shares.sort_by_key(|(_, size)| Reverse(*size));
    shares.into_iter().take(top).map(|(package, size)| PackageShare { package, size }).collect()
}

/// The largest first.
pub fn by_folder(scanned: &ScannedImage, top: usize) -> Vec<FolderShare> {
    let mut unlisted: BTreeMap<ImagePath, u64> = BTreeMap::new();
    for (path, entry) in distinct_files(scanned) {
        *unlisted.entry(path.parent()).or_default() += entry.size;
    }
    let least = unlisted.values().sum::<u64>() / FOLDER_SHARE;

    // A folder sorts before its contents, so the last has nothing more to come.
    let mut shares = Vec::new();
    while let Some((path, size)) = unlisted.pop_last() {
        match size >= least || path.is_root() {
            true => shares.push(FolderShare { path, size }),
            false => *unlisted.entry(path.parent()).or_default() += size,
        }
    }
    shares.sort_by_key(|share| Reverse(share.size));
    shares.truncate(top);
    shares
}

/// Each file of the merged tree under its first name.
pub fn distinct_files(scanned: &ScannedImage) -> impl Iterator<Item = (&ImagePath, &MergedEntry)> {
    let mut seen = HashSet::new();
    scanned.merged.iter().filter(move |(_, it)| it.size > 0 && seen.insert(it.source))
}
