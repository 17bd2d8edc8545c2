//! Lining up the layers of two images, and saying why a pair of them have different digests.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ScannedImage;
use super::compare::Facts;
use super::scan::LayerScan;
use super::summary::LayerSummary;
use crate::oci::layer::Listed;
use crate::support::error::Result;
use crate::support::path::ImagePath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Same,
    /// The same tar in another blob.
    Recompressed,
    Changed,
    Added,
    Removed,
}

#[derive(Serialize)]
pub struct LayerChange {
    pub status: Status,
    pub before: Option<LayerSummary>,
    pub after: Option<LayerSummary>,
    /// For a changed layer, what differs between the two tars.
    pub cause: Option<String>,
}

impl LayerChange {
    /// The newer of the two.
    pub fn layer(&self) -> &LayerSummary {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has at least one side")
    }

    pub fn reason(&self) -> Option<String> {
        let index = self.layer().index;
        Some(match self.status {
            Status::Same => return None,
            Status::Recompressed => {
                format!("layer {index} is the same tar, compressed differently")
            }
            Status::Changed => format!("layer {index} differs in {}", self.cause.as_ref()?),
            Status::Added => format!("layer {index} is new"),
            Status::Removed => format!("layer {index} of the first image is gone"),
        })
    }
}

/// Layers with one diff ID anchor the two stacks; between anchors, layers pair off in order.
pub fn between(before: &ScannedImage, after: &ScannedImage) -> Result<Vec<LayerChange>> {
    let (old, new) = (before.layer_summaries()?, after.layer_summaries()?);
    let (mut old, mut new) = (&old[..], &new[..]);
    let mut changes = Vec::new();

    while !old.is_empty() || !new.is_empty() {
        let recurs = |first: Option<&LayerSummary>, others: &[LayerSummary]| {
            first.is_some_and(|first| others.iter().any(|other| other.diff_id == first.diff_id))
        };
        let pair = match (old.first(), new.first()) {
            (Some(a), Some(b)) if a.diff_id == b.diff_id => (Some(a), Some(b)),
            (a, b) if recurs(a, new) => (None, b),
            (a, b) if recurs(b, old) => (a, None),
            pair => pair,
        };
        old = &old[usize::from(pair.0.is_some())..];
        new = &new[usize::from(pair.1.is_some())..];

        let (status, cause) = match pair {
            (Some(a), Some(b)) if a.digest == b.digest => (Status::Same, None),
            (Some(a), Some(b)) if a.diff_id == b.diff_id => (Status::Recompressed, None),
            (Some(a), Some(b)) => {
                (Status::Changed, Some(cause(&before.layers[a.index], &after.layers[b.index])))
            }
            (Some(_), None) => (Status::Removed, None),
            (None, _) => (Status::Added, None),
        };
        changes.push(LayerChange {
            status,
            before: pair.0.cloned(),
            after: pair.1.cloned(),
            cause,
        });
    }
    Ok(changes)
}

fn cause(before: &LayerScan, after: &LayerScan) -> String {
    let (old, new) = (facts(before), facts(after));
    let mut differing: BTreeMap<String, Vec<&ImagePath>> = BTreeMap::new();
    for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let labels = match (old.get(path), new.get(path)) {
            (Some(a), Some(b)) => a.differences(*b).iter().map(ToString::to_string).collect(),
            (Some(_), None) => vec!["entries removed".to_owned()],
            (None, _) => vec!["entries added".to_owned()],
        };
        labels.into_iter().for_each(|label| differing.entry(label).or_default().push(path));
    }

    let with_example = |(label, paths): (&String, &Vec<&ImagePath>)| match paths.len() {
        1 => format!("{label} ({})", paths[0]),
        count => format!("{label} ({} and {} more)", paths[0], count - 1),
    };
    let mut in_order = before.listing.entries.iter().zip(&after.listing.entries);
    match differing.is_empty() {
        false => crate::support::text::join(differing.iter().map(with_example)),
        true if in_order.any(|(a, b)| a.path != b.path) => "the order of its entries".to_owned(),
        true => "tar encoding alone: header format, user names or padding".to_owned(),
    }
}

fn facts(scan: &LayerScan) -> BTreeMap<&ImagePath, Facts<'_>> {
    let entries = scan.listing.entries.iter().zip(&scan.findings.digests);
    let facts = entries.map(|(listed, &digest)| {
        let Listed { path, kind, attributes, device, .. } = listed;
        (path, Facts { kind, attributes, digest, device: *device })
    });
    facts.collect()
}
