//! Cutting a large Python environment into layers that outlast a change to one of its packages.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::bundle::Part;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::tree::{Ecosystem, Entry};

/// A package this large gets a layer of its own, and so many do at most.
const LARGE: u64 = 16 << 20;
const MAX_LARGE: usize = 6;

/// The rest are dealt into groups by their names, which no change to another package can alter.
const GROUPS: [&str; 4] = ["a", "b", "c", "d"];

/// Every layer costs a request for each base of a fleet, so a small environment stays whole.
const WORTH_SPLITTING: u64 = 64 << 20;

pub fn by_package(part: Part) -> Result<Vec<Part>> {
    let mut sizes: BTreeMap<String, u64> = BTreeMap::new();
    for (_, entry) in part.tree.iter() {
        if let Some(name) = python_package(entry) {
            *sizes.entry(name.to_owned()).or_default() += entry.size();
        }
    }
    if sizes.len() < 2 || sizes.values().sum::<u64>() < WORTH_SPLITTING {
        return Ok(vec![part]);
    }

    let suffixes = suffixes(sizes);
    let mut pieces: BTreeMap<&str, Part> = BTreeMap::new();
    for (path, entry) in part.tree.iter() {
        // Each file brings its folders.
        if entry.is_directory() && part.tree.under(path).next().is_some() {
            continue;
        }
        let suffix = python_package(entry).map_or("", |name| &suffixes[name]);
        let piece = pieces.entry(suffix).or_insert_with(|| Part {
            name: format!("{}{suffix}", part.name),
            apart: true,
            ..Part::default()
        });

        if let Some(note) = part.notes.get(path) {
            for folder in path.ancestors().take_while(|it| !piece.tree.contains(it)) {
                piece.notes.insert(folder, note.reason.clone().into());
            }
            piece.notes.insert(path.clone(), note.clone());
        }
        piece.tree.insert(path.clone(), entry.clone())?;
    }
    Ok(pieces.into_values().collect())
}

/// What each package adds to the name of its layer.
fn suffixes(sizes: BTreeMap<String, u64>) -> BTreeMap<String, String> {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|(_, size)| Reverse(*size));

    let suffix = |(rank, (name, size)): (usize, (String, u64))| {
        let group = GROUPS[usize::from(Digest::of(&name).hex().as_bytes()[0]) % GROUPS.len()];
        let suffix = match rank < MAX_LARGE && size >= LARGE {
            true => format!("-{name}"),
            false => format!("-others-{group}"),
        };
        (name, suffix)
    };
    sizes.into_iter().enumerate().map(suffix).collect()
}

fn python_package(entry: &Entry) -> Option<&str> {
    entry.origin.package().filter(|it| it.ecosystem == Ecosystem::Pypi).map(|it| it.name.as_str())
}
