//! The merged tree in columns, which is a fraction of the size of one object for each file.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use crate::inspect::{Installed, ScannedImage};
use crate::oci::layer::MergedEntry;
use crate::support::path::ImagePath;
use crate::support::record::FileRecord;

/// Row 0 is the root, and a directory is directly followed by all that it holds.
#[derive(Default, Serialize)]
pub struct FileTable {
    name: Vec<String>,
    parent: Vec<usize>,
    size: Vec<u64>,
    layer: Vec<usize>,
    /// Indices into `stats` and `origins`.
    stat: Vec<usize>,
    origin: Vec<usize>,
    /// Permissions and owner, such as `-rwxr-xr-x 0:0`.
    stats: Interned<String>,
    origins: Interned<Origin>,
    /// The rows of symlinks, each with its target.
    targets: Vec<(usize, String)>,
    /// The rows that are hard links to an earlier one, and so take no room.
    repeats: Vec<usize>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
struct Origin {
    /// An index into the summary's packages.
    package: Option<usize>,
    reason: Option<String>,
    /// The row of the file that brought this one in.
    by: Option<usize>,
    patches: Vec<String>,
}

impl FileTable {
    pub fn of(scanned: &ScannedImage, packages: &BTreeSet<Installed>) -> Self {
        let packages: Vec<&Installed> = packages.iter().collect();
        let rows: HashMap<&ImagePath, usize> =
            scanned.merged.iter().map(|(path, _)| path).zip(1..).collect();

        let origin = |(file, package): (&FileRecord, Option<Installed>)| Origin {
            package: package.and_then(|package| packages.binary_search(&&package).ok()),
            reason: Some(file.reason.to_string()),
            by: file
                .reason
                .by()
                .and_then(|by| rows.get(&scanned.merged.locate_entry(by)?.0))
                .copied(),
            patches: file
                .patches
                .iter()
                .map(|it| format!("{}: {} → {}", it.what, it.from, it.to))
                .collect(),
        };

        let mut table = Self::default();
        table.push(scanned, &ImagePath::root(), &MergedEntry::implied(0), 0, Origin::default());
        let mut seen = HashSet::new();
        for (path, entry) in scanned.merged.iter() {
            if entry.size > 0 && !seen.insert(entry.source) {
                table.repeats.push(table.name.len());
            }
            let parent = rows.get(&path.parent()).copied().unwrap_or(0);
            let origin = scanned.recorded(path, entry).map(origin).unwrap_or_default();
            table.push(scanned, path, entry, parent, origin);
        }
        table
    }

    fn push(
        &mut self,
        scanned: &ScannedImage,
        path: &ImagePath,
        entry: &MergedEntry,
        parent: usize,
        origin: Origin,
    ) {
        let row = scanned.row(path, entry);
        self.stat.push(self.stats.index(format!("{} {}:{}", row.permissions(), row.uid, row.gid)));
        self.origin.push(self.origins.index(origin));
        self.targets.extend(row.target.map(|target| (self.name.len(), target)));
        self.name.push(String::from_utf8_lossy(path.name()).into_owned());
        self.parent.push(parent);
        self.size.push(row.size);
        self.layer.push(row.layer);
    }
}

/// Distinct values, in the order in which they were first seen.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Interned<T> {
    values: Vec<T>,
    #[serde(skip)]
    indices: HashMap<T, usize>,
}

impl<T: Clone + Eq + std::hash::Hash> Interned<T> {
    fn index(&mut self, value: T) -> usize {
        *self.indices.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}
