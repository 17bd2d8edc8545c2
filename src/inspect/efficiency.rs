//! Wasted bytes and efficiency, by dive's definitions, so that a threshold set for it still holds.
//!
//! Each time a layer names a path that has nothing below it there, the path is counted with its
//! size. A whiteout counts as the directory it removes, or as nothing if it removes a file. Paths
//! are taken as written, and opaque whiteouts are not seen.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::oci::layer::{Kind, Listing, Whiteout};
use crate::support::path::ImagePath;

const OPAQUE_FAMILY: &[u8] = b".wh..wh.";

pub struct Efficiency {
    /// The smallest count of every path, over all its counts.
    pub score: f64,
    /// The paths counted more than once, largest first.
    pub wasted: Vec<Wasted>,
}

#[derive(Clone, Serialize)]
pub struct Wasted {
    pub path: ImagePath,
    pub count: u64,
    /// All the counts together, the one that survives included.
    pub size: u64,
}

#[derive(Clone, Copy, Default)]
struct Node {
    size: u64,
    /// False for a directory that has no entry of its own.
    is_directory: bool,
}

type Nodes = BTreeMap<ImagePath, Node>;

struct Tally {
    count: u64,
    total: u64,
    least: u64,
}

impl Efficiency {
    pub fn of<'a>(layers: impl ExactSizeIterator<Item = &'a Listing>) -> Self {
        let mut tallies: HashMap<ImagePath, Tally> = HashMap::new();
        let mut below = Nodes::new();

        let last = layers.len().saturating_sub(1);
        for (number, listing) in layers.enumerate() {
            let nodes = nodes(listing);
            for (path, size) in counts(&nodes, &below) {
                let tally =
                    tallies.entry(path).or_insert(Tally { count: 0, total: 0, least: size });
                tally.count += 1;
                tally.total += size;
                tally.least = tally.least.min(size);
            }
            if number < last {
                stack(&mut below, nodes);
            }
        }
        Self::from_tallies(tallies)
    }

    fn from_tallies(tallies: HashMap<ImagePath, Tally>) -> Self {
        let least: u64 = tallies.values().map(|tally| tally.least).sum();
        let total: u64 = tallies.values().map(|tally| tally.total).sum();
        let score = if total == 0 { 1.0 } else { least as f64 / total as f64 };

        let repeated = tallies.into_iter().filter(|(_, tally)| tally.count > 1 && tally.total > 0);
        let mut wasted: Vec<Wasted> = repeated
            .map(|(path, tally)| Wasted { path, count: tally.count, size: tally.total })
            .collect();
        wasted.sort_by(|a, b| b.size.cmp(&a.size).then_with(|| a.path.cmp(&b.path)));
        Self { score, wasted }
    }
}

fn nodes(listing: &Listing) -> Nodes {
    let mut nodes = Nodes::new();
    // Most entries have the parent of the one before, which saves a search.
    let mut last_found = None;
    for listed in listing.entries.iter().filter(|listed| !listed.path.is_root()) {
        for parent in listed.path.ancestors() {
            if last_found.as_ref() == Some(&parent) || nodes.contains_key(&parent) {
                last_found = Some(parent);
                break;
            }
            nodes.insert(parent, Node::default());
        }
        if !listed.path.name().starts_with(OPAQUE_FAMILY) {
            let node = Node { size: listed.size, is_directory: listed.kind == Kind::Directory };
            nodes.insert(listed.path.clone(), node);
        }
    }
    nodes
}

fn counts(nodes: &Nodes, below: &Nodes) -> impl Iterator<Item = (ImagePath, u64)> {
    let following = nodes.keys().skip(1).map(Some).chain([None]);
    let leaves = nodes.iter().zip(following);
    let leaves = leaves.filter(|((path, _), next)| !next.is_some_and(|it| it.starts_with(path)));

    leaves.map(|((path, node), _)| match Whiteout::named(path) {
        Some(Whiteout::Path(hidden)) if below.get(&hidden).is_some_and(|it| it.is_directory) => {
            let size = subtree(below, &hidden).map(|(_, node)| node.size).sum();
            (hidden, size)
        }
        Some(Whiteout::Path(hidden)) => (hidden, 0),
        _ => (path.clone(), node.size),
    })
}

fn stack(below: &mut Nodes, upper: Nodes) {
    for (path, node) in upper {
        let Some(Whiteout::Path(hidden)) = Whiteout::named(&path) else {
            below.insert(path, node);
            continue;
        };
        let removed: Vec<ImagePath> = subtree(below, &hidden).map(|(it, _)| it.clone()).collect();
        for path in &removed {
            below.remove(path);
        }
    }
}

fn subtree<'a>(
    nodes: &'a Nodes,
    top: &'a ImagePath,
) -> impl Iterator<Item = (&'a ImagePath, &'a Node)> {
    nodes.range::<ImagePath, _>(top..).take_while(move |(path, _)| path.starts_with(top))
}
