//! Why a file is in an image: its layer, its package, and the chain back to the recipe.

use std::collections::HashSet;

use serde::Serialize;

use super::compare::Change;
use super::files::{self, Row};
use super::summary::LayerSummary;
use super::{Installed, ScannedImage};
use crate::oci::layer::{Kind, Merged, MergedEntry};
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::text;
use crate::support::tree::distribution_name;

/// As many namesakes as are worth offering.
const MAX_CHOICES: usize = 10;

#[derive(Serialize)]
pub struct Why {
    pub path: ImagePath,
    pub file: Row,
    pub layer: LayerSummary,
    pub package: Option<Installed>,
    /// From what the recipe asked for down to this file. Empty outside a toolbox.
    pub chain: Vec<Link>,
    /// How the file differs from its package's.
    pub patches: Vec<crate::support::record::Change>,
    /// Every layer that wrote or removed the path.
    pub history: Vec<Event>,
}

#[derive(Serialize)]
pub struct Link {
    pub path: ImagePath,
    pub package: Option<Installed>,
    pub reason: Reason,
}

#[derive(Serialize)]
pub struct Event {
    pub layer: usize,
    pub change: Change,
}

impl Why {
    /// `asked` may also be a bare file name that only one file has, or the name of a toolbox's package.
    pub fn of(scanned: &ScannedImage, asked: &ImagePath) -> Result<Self> {
        let (path, entry) = identify(scanned, asked)?;
        let (package, patches) = match scanned.recorded(&path, entry) {
            Some((file, package)) => (package, file.patches.clone()),
            None => (scanned.owner(&path, entry)?, Vec::new()),
        };

        Ok(Self {
            file: scanned.row(&path, entry),
            layer: scanned.layer_summaries()?.swap_remove(entry.layer),
            package,
            chain: chain(scanned, &path),
            patches,
            history: history(scanned, &path),
            path,
        })
    }
}

/// A record comes from the image, so its chain may lead nowhere, or in a circle.
fn chain(scanned: &ScannedImage, path: &ImagePath) -> Vec<Link> {
    let mut chain = Vec::new();
    let mut seen = HashSet::new();
    let mut next = Some(path);

    while let Some(path) = next.filter(|path| seen.insert(*path))
        && let Some((real, entry)) = scanned.merged.locate_entry(path)
        && let Some((file, package)) = scanned.recorded(&real, entry)
    {
        chain.push(Link { path: real, package, reason: file.reason.clone() });
        next = file.reason.by();
    }
    chain.reverse();
    chain
}

fn identify<'a>(
    scanned: &'a ScannedImage,
    asked: &ImagePath,
) -> Result<(ImagePath, &'a MergedEntry)> {
    let absent = match files::find(&scanned.merged, asked) {
        Ok(found) => return Ok(found),
        Err(absent) => absent,
    };
    let through_links = asked.resolve_parent(|link| scanned.merged.read_link(link));
    for path in [asked].into_iter().chain(&through_links) {
        if let Some(removal) = history(scanned, path).last() {
            return Err(removed(scanned, path, removal.layer)?);
        }
    }

    let is_bare = asked.parent().is_root();
    let namesakes = scanned.merged.iter().filter(|(path, _)| path.name() == asked.name());
    let namesakes: Vec<_> = namesakes.filter(|_| is_bare).take(MAX_CHOICES).collect();
    // A folder of a package's name is most often its documentation, which has no chain.
    let is_one_file = matches!(namesakes[..], [(_, entry)] if entry.kind != Kind::Directory);
    if is_bare
        && !is_one_file
        && let Some(found) = nearest_file_of(scanned, &String::from_utf8_lossy(asked.name()))
    {
        return Ok(found);
    }
    match namesakes[..] {
        [] => Err(absent),
        [(path, entry)] => Ok((path.clone(), entry)),
        ref several => {
            let paths: Vec<&ImagePath> = several.iter().map(|(path, _)| *path).collect();
            Err(error!(NotFound, "several files have that name: {}", text::list(&paths))
                .detail("paths", paths)
                .help("give the whole path"))
        }
    }
}

/// The file of a toolbox's package that has the shortest chain, and so says why the package came.
fn nearest_file_of<'a>(
    scanned: &'a ScannedImage,
    package: &str,
) -> Option<(ImagePath, &'a MergedEntry)> {
    let name = distribution_name(package);
    let is_its = |(path, entry): &(&ImagePath, &MergedEntry)| {
        let package = scanned.recorded(path, entry).and_then(|(_, package)| package);
        package.is_some_and(|it| distribution_name(&it.name) == name)
    };
    let files = scanned.merged.iter().filter(|(_, it)| it.kind != Kind::Directory).filter(is_its);
    let (path, entry) = files.min_by_key(|(path, _)| {
        let is_telling = [name.as_bytes(), b"METADATA"].contains(&path.name());
        (chain(scanned, path).len(), !is_telling)
    })?;
    Some((path.clone(), entry))
}

fn removed(scanned: &ScannedImage, path: &ImagePath, layer: usize) -> Result<Error> {
    let remover = scanned.layer_summaries()?.swap_remove(layer);
    Ok(error!(NotFound, "{path} was removed by layer {layer}: {}", remover.title())
        .detail("layer", layer)
        .help(format!("`ohpack cat --layer {}` still reads it", layer.saturating_sub(1))))
}

fn history(scanned: &ScannedImage, path: &ImagePath) -> Vec<Event> {
    let mut merged = Merged::default();
    let mut events = Vec::new();
    for (layer, scan) in scanned.layers.iter().enumerate() {
        let before = merged.get(path).map(|entry| entry.layer);
        merged.apply(&scan.listing);
        let after = merged.get(path).map(|entry| entry.layer);
        if before != after {
            events.push(Event { layer, change: Change::between(&before, &after) });
        }
    }
    events
}
