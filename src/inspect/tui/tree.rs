//! The files as they stand after one layer, with that layer's changes marked.

use std::collections::HashSet;

use crate::inspect::ScannedImage;
use crate::inspect::compare::{Aspect, Change, side_by_side};
use crate::oci::layer::{Kind, MergedEntry};
use crate::support::path::ImagePath;

/// The directories that hold changes start open, as deep as this many rows allow.
const ROWS_AT_FIRST: usize = 100;

pub struct Node {
    pub path: ImagePath,
    /// For a removed path, what used to be there.
    pub entry: MergedEntry,
    pub change: Option<Change>,
    pub depth: usize,
    /// With all that is below it. A hard link to an earlier file takes no room.
    pub size: u64,
    pub is_open: bool,
    parent: Option<usize>,
}

impl Node {
    pub fn is_directory(&self) -> bool {
        self.entry.kind == Kind::Directory
    }

    fn starts_open(&self) -> bool {
        matches!(self.change, Some(Change::Added | Change::Changed))
    }
}

#[derive(Clone, Default)]
pub struct Filter {
    pub search: String,
    pub changes_only: bool,
}

pub struct FileTree {
    nodes: Vec<Node>,
    /// The nodes that are on show.
    rows: Vec<usize>,
    pub cursor: usize,
}

impl FileTree {
    pub fn after(scanned: &ScannedImage, layer: usize) -> Self {
        let before = scanned.stack(layer);
        let mut after = before.clone();
        if let Some(scan) = scanned.layers.get(layer) {
            after.apply(&scan.listing);
        }

        let mut nodes = Vec::new();
        let mut seen = HashSet::new();
        let mut above: Vec<usize> = Vec::new();
        for (path, old, new) in side_by_side(&before, &after) {
            let Some(entry) = new.or(old).cloned() else { continue };
            let depth = path.components().count() - 1;
            above.truncate(depth);
            let (parent, change) = (above.last().copied(), change(scanned, old, new));
            above.push(nodes.len());

            let is_repeat = entry.size > 0 && !seen.insert((entry.source, new.is_some()));
            let (path, size) = (path.clone(), if is_repeat { 0 } else { entry.size });
            nodes.push(Node { path, entry, change, depth, size, is_open: false, parent });
        }

        let mut tree = Self { nodes, rows: Vec::new(), cursor: 0 };
        tree.pass_upwards();
        tree.open_changes();
        tree
    }

    /// A directory takes on the sizes and changes of what it holds.
    fn pass_upwards(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let Node { parent: Some(parent), change, size, .. } = self.nodes[index] else {
                continue;
            };
            let parent = &mut self.nodes[parent];
            if change != Some(Change::Removed) || parent.change == change {
                parent.size += size;
            }
            parent.change = parent.change.or(change.map(|_| Change::Changed));
        }
    }

    fn open_changes(&mut self) {
        let mut rows = 0;
        for depth in 0.. {
            let is_revealed = |node: &&Node| {
                node.depth == depth && node.parent.is_none_or(|it| self.nodes[it].starts_open())
            };
            let revealed = self.nodes.iter().filter(is_revealed).count();
            rows += revealed;
            if revealed == 0 || rows > ROWS_AT_FIRST {
                return;
            }
            for node in self.nodes.iter_mut().filter(|node| node.depth + 1 == depth) {
                node.is_open = node.starts_open();
            }
        }
    }

    /// Works out which rows are on show. A search opens every directory that holds a match.
    pub fn apply(&mut self, filter: &Filter) {
        let selected = self.selected().map(|node| node.path.clone());
        let passes = self.passing(filter);

        let mut shows_contents = vec![false; self.nodes.len()];
        self.rows.clear();
        for (index, node) in self.nodes.iter().enumerate() {
            if passes[index] && node.parent.is_none_or(|parent| shows_contents[parent]) {
                shows_contents[index] = node.is_open || !filter.search.is_empty();
                self.rows.push(index);
            }
        }
        self.select(&selected.unwrap_or(ImagePath::root()));
    }

    fn passing(&self, filter: &Filter) -> Vec<bool> {
        let search = filter.search.to_lowercase();
        let mut passes = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            passes[index] |=
                (node.change.is_some() || !filter.changes_only) && matches(node, &search);
            if let Some(parent) = node.parent {
                passes[parent] |= passes[index];
            }
        }
        passes
    }

    /// Goes to `path`, or to the row that is next after where it would be.
    pub fn select(&mut self, path: &ImagePath) {
        self.cursor = self.rows.partition_point(|&index| self.nodes[index].path < *path);
        self.move_by(0);
    }

    /// Goes to the first match from row `start` on, and round to the top.
    pub fn select_match(&mut self, search: &str, start: usize) {
        let search = search.to_lowercase();
        let mut onwards = (start..self.rows.len()).chain(0..start.min(self.rows.len()));
        let found = onwards.find(|&row| matches(&self.nodes[self.rows[row]], &search));
        self.cursor = found.unwrap_or(self.cursor);
    }

    pub fn move_by(&mut self, rows: isize) {
        self.cursor =
            self.cursor.saturating_add_signed(rows).min(self.rows.len().saturating_sub(1));
    }

    pub fn set_open(&mut self, is_open: bool, filter: &Filter) {
        if let Some(&index) = self.rows.get(self.cursor) {
            self.nodes[index].is_open = is_open;
            self.apply(filter);
        }
    }

    /// Opens the directories above the selection, so that it stays on show when a search ends.
    pub fn reveal_selected(&mut self) {
        let mut above = self.selected().and_then(|node| node.parent);
        while let Some(index) = above {
            self.nodes[index].is_open = true;
            above = self.nodes[index].parent;
        }
    }

    pub fn selected(&self) -> Option<&Node> {
        self.rows.get(self.cursor).map(|&index| &self.nodes[index])
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn rows_from(&self, first: usize) -> impl Iterator<Item = &Node> {
        self.rows[first..].iter().map(|&index| &self.nodes[index])
    }
}

/// A file that is written again counts as changed, even with the same bytes: they take room twice.
fn change(
    scanned: &ScannedImage,
    old: Option<&MergedEntry>,
    new: Option<&MergedEntry>,
) -> Option<Change> {
    let is_same = old.zip(new).is_some_and(|(old, new)| {
        let differences = || scanned.facts(old).differences(scanned.facts(new));
        old.layer == new.layer
            || (new.kind == Kind::Directory && matches!(differences()[..], [] | [Aspect::Time]))
    });
    (!is_same).then(|| Change::between(&old, &new))
}

fn matches(node: &Node, lowercase: &str) -> bool {
    lowercase.is_empty()
        || String::from_utf8_lossy(node.path.as_bytes()).to_lowercase().contains(lowercase)
}
