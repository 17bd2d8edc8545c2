//! Dividing the prefix into layers by origin, so that a small change makes a small new layer.

use crate::build::toolbox::{PrefixLayer, Spec};
use crate::build::{sbom, split};
use crate::bundle::Part;
use crate::oci::image::Layer;
use crate::oci::layer::LayerWriter;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Record;
use crate::support::tree::{Entry, Origin, Tree};

/// A tool this large gets a layer of its own; the others share one.
const LARGE: u64 = 16 << 20;

/// Past this many layers of one kind, such as `files`, the rest of that kind join the last.
const MAX_OF_A_KIND: usize = 8;

/// The name and the tree of each layer, with its record and its files for scanners.
pub fn of(parts: Vec<Part>, spec: &Spec) -> Result<Vec<(String, Tree)>> {
    let mut layers = Vec::new();
    let pieces: Vec<_> = group(parts)?.into_iter().map(split::by_package).collect::<Result<_>>()?;
    for Part { name, mut tree, notes, .. } in pieces.into_iter().flatten() {
        let record = Record::new(&name, &tree, &notes);
        let path = Record::directory(&spec.prefix).join(format!("{name}.json"));
        let text = serde_json::to_string(&record).expect("records are plain data");
        for (path, text) in sbom::for_scanners(&record, spec).into_iter().chain([(path, text)]) {
            tree.replace(path, Entry::file(text, 0o644, &Origin::named("ohpack")))?;
        }
        layers.push((name, tree));
    }
    Ok(layers)
}

/// The lowest layer hides any older prefix that the base holds.
pub fn write(
    index: usize,
    name: &str,
    tree: &Tree,
    prefix: &ImagePath,
    writer: &LayerWriter,
) -> Result<PrefixLayer> {
    let written = writer.write(name, tree, (index == 0).then_some(prefix))?;
    Ok(PrefixLayer { name: name.to_owned(), layer: Layer::from(&written), cached: written.cached })
}

/// Gives each part that remains a name of its own.
fn group(parts: Vec<Part>) -> Result<Vec<Part>> {
    let mut kinds: Vec<String> = Vec::new();
    let mut groups: Vec<Part> = Vec::new();
    for part in parts {
        let (kind, limit) = match part.apart || part.tree.size() >= LARGE {
            true => (part.name.clone(), MAX_OF_A_KIND),
            false => ("tools".to_owned(), 1),
        };
        let earlier: Vec<usize> = (0..kinds.len()).filter(|&index| kinds[index] == kind).collect();

        if let Some(&last) = earlier.get(limit - 1) {
            groups[last].tree.merge(part.tree)?;
            groups[last].notes.extend(part.notes);
        } else {
            let name = if earlier.is_empty() {
                kind.clone()
            } else {
                format!("{kind}-{}", earlier.len() + 1)
            };
            groups.push(Part { name, ..part });
            kinds.push(kind);
        }
    }
    Ok(groups)
}
