//! The file in each prefix layer that says which packages it holds, and why each file is there.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Package, Tree};

pub const RECORD_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub layer: String,
    pub packages: Vec<Package>,
    /// A path without an entry is covered by the nearest directory above it that has one.
    pub files: BTreeMap<ImagePath, FileRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    /// An index into `packages`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<usize>,
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Change>,
}

/// Why a file is in the prefix. Following `by` from file to file ends at a line of the recipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    /// `line` is in words, such as `tool chromium: package chromium-headless-shell`.
    Requested { line: String },
    /// `DT_NEEDED`.
    Needed { by: ImagePath },
    /// `dlopen`, known from a note or a tool definition.
    Loaded { by: ImagePath },
    /// The loader of a program, or the interpreter of a script.
    Interpreter { by: ImagePath },
    /// A path compiled into `by`, or written in it.
    Named { by: ImagePath, path: String },
    /// The target of the symlink `by`.
    Linked { by: ImagePath },
    /// Part of the same package as `by`, or its licence.
    Companion { by: ImagePath },
}

impl Reason {
    pub fn requested(line: impl Into<String>) -> Self {
        Self::Requested { line: line.into() }
    }

    /// The file that brought this one in.
    pub fn by(&self) -> Option<&ImagePath> {
        match self {
            Self::Requested { .. } => None,
            Self::Needed { by }
            | Self::Loaded { by }
            | Self::Interpreter { by }
            | Self::Named { by, .. }
            | Self::Linked { by }
            | Self::Companion { by } => Some(by),
        }
    }
}

impl Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Requested { line } => write!(formatter, "asked for by {line}"),
            Self::Needed { by } => write!(formatter, "needed by {by}"),
            Self::Loaded { by } => write!(formatter, "loaded by {by}"),
            Self::Interpreter { by } => write!(formatter, "runs {by}"),
            Self::Named { by, path } => write!(formatter, "named by {by} as {path}"),
            Self::Linked { by } => write!(formatter, "the target of {by}"),
            Self::Companion { by } => write!(formatter, "comes with {by}"),
        }
    }
}

/// One way in which a file differs from its package's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    /// Such as `interpreter`, `run path` or `data path`.
    pub what: String,
    pub from: String,
    pub to: String,
}

impl Change {
    /// The `what` of a file that is known not to load.
    pub const UNRESOLVED: &str = "unresolved";
}

/// A file's reason and changes, before they are filed in a [`Record`].
#[derive(Clone, Debug)]
pub struct Note {
    pub reason: Reason,
    pub changes: Vec<Change>,
}

impl From<Reason> for Note {
    fn from(reason: Reason) -> Self {
        Self { reason, changes: Vec::new() }
    }
}

impl Record {
    /// Where a prefix keeps its records, one `NAME.json` for each layer.
    pub fn directory(prefix: &ImagePath) -> ImagePath {
        prefix.join(".ohpack")
    }

    pub fn parse(bytes: &[u8], path: &ImagePath) -> Result<Self> {
        super::versioned::parse(bytes, RECORD_VERSION, path)
    }

    /// The records in a tree that holds a prefix.
    pub fn all_in(tree: &Tree, prefix: &ImagePath) -> Result<Vec<Self>> {
        let files = tree.under(&Self::directory(prefix));
        let contents = files.filter_map(|(path, entry)| Some((path, entry.content()?)));
        contents.map(|(path, content)| Self::parse(&content.bytes()?, path)).collect()
    }

    /// Records the entries of `tree` that have a note, leaving out each that its directory covers.
    pub fn new(layer: &str, tree: &Tree, notes: &BTreeMap<ImagePath, Note>) -> Self {
        let files = tree.iter().filter(|(_, entry)| !entry.is_directory());
        let mut packages: Vec<&Package> =
            files.filter_map(|(_, entry)| entry.origin.package()).collect();
        packages.dedup();
        packages.sort();
        packages.dedup();

        let mut record = Self {
            version: RECORD_VERSION,
            layer: layer.to_owned(),
            packages: packages.iter().copied().cloned().collect(),
            files: BTreeMap::new(),
        };
        for (path, entry) in tree.iter() {
            let Some(Note { reason, changes }) = notes.get(path).cloned() else { continue };
            let package = entry.origin.package().and_then(|own| packages.binary_search(&own).ok());
            let file = FileRecord { package, reason, patches: changes };
            if record.lookup(path) != Some(&file) {
                record.files.insert(path.clone(), file);
            }
        }
        record
    }

    /// The entry that covers `path`, which must be in this record's layer.
    pub fn lookup(&self, path: &ImagePath) -> Option<&FileRecord> {
        self.files.get(path).or_else(|| path.ancestors().find_map(|above| self.files.get(&above)))
    }
}
