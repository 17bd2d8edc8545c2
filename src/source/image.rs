//! Images that a recipe names: its base, and those that `[[from_image]]` takes files out of.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::Fetcher;
use crate::oci::image::{Image, Name};
use crate::oci::layer::Pack;
use crate::oci::transport::ImageRef;
use crate::recipe::document::FromImage;
use crate::recipe::lock::Pin;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::record::{Note, Reason, Record};
use crate::support::tree::{Ecosystem, Entry, Origin, Package, Tree};

/// Opens the image that is pinned under `table`. Relative paths start at `directory`.
pub fn open(fetcher: Fetcher, table: &str, text: &str, directory: &Path) -> Result<Image> {
    let reference = ImageRef::parse_in(text, directory)?;
    let platform = fetcher.arch.platform();
    let open = |reference: &ImageRef| fetcher.transports.image(reference, Some(&platform));
    if reference == ImageRef::Scratch {
        return open(&reference);
    }

    // A local image is at hand, so only a lock can know better than it does.
    let is_remote = matches!(reference, ImageRef::Registry(_));
    let mut current = if is_remote { None } else { Some(open(&reference)?) };
    let resolve = || {
        let image = current.take().map_or_else(|| open(&reference), Ok)?;
        let digests = vec![current.insert(image).digest()];
        Ok(vec![Pin { name: text.into(), version: platform.to_string(), path: None, digests }])
    };
    let pins = match is_remote {
        true => fetcher.pins.resolve(fetcher.arch, table, [text.to_owned()], resolve)?,
        false => fetcher.pins.resolve_locally(fetcher.arch, table, [text.to_owned()], resolve)?,
    };
    let digest = pins.first().map(Pin::digest).transpose()?;

    match (current, reference) {
        (Some(image), _) => Ok(image),
        (None, ImageRef::Registry(name)) => open(&ImageRef::Registry(Name { digest, ..name })),
        (None, local) => open(&local),
    }
}

/// The image's files, unpacked into the cache.
pub fn files(fetcher: Fetcher, image: &Image, entry: &FromImage) -> Result<Tree> {
    let name = entry.image.rsplit('/').next().unwrap_or(&entry.image);
    let origin = Package::new(Ecosystem::Oci, name, image.digest().to_string()).into();
    let packs: Vec<Pack> =
        image.layers.iter().map(|it| it.pack(fetcher.store())).collect::<Result<_>>()?;

    let mut tree = Tree::default();
    for (path, entry) in Pack::stack(&packs, &origin) {
        tree.insert(path, entry)?;
    }

    let is_toolbox = |path: &&String| tree.contains(&Record::directory(&ImagePath::new(path)));
    match (entry.paths.iter().find(is_toolbox), &entry.to) {
        (Some(prefix), Some(to)) if ImagePath::new(prefix) != ImagePath::new(to) => {
            Err(error!(Recipe, "the toolbox at {prefix} cannot work at {to}")
                .help("leave `to` out, or build that toolbox with the other `prefix`"))
        }
        _ => Ok(tree),
    }
}

/// The entry's `paths`, each with the note that it is to carry. Files that came with a toolbox of
/// the same prefix keep the packages and reasons which that one recorded.
pub fn copy(
    files: &Tree,
    entry: &FromImage,
    prefix: &ImagePath,
    reason: &Reason,
) -> Result<(Tree, BTreeMap<ImagePath, Note>)> {
    let records = if entry.to.is_none() {
        Record::all_in(files, prefix).context(|| &entry.image)?
    } else {
        Vec::new()
    };
    let origins: Vec<Vec<Arc<Origin>>> = records
        .iter()
        .map(|record| record.packages.iter().cloned().map(Into::into).collect())
        .collect();
    let recorded = |path: &ImagePath| {
        let mut covering = [path.clone()].into_iter().chain(path.ancestors());
        let (file, origins) = covering.find_map(|it| {
            records
                .iter()
                .zip(&origins)
                .find_map(|(record, origins)| Some((record.files.get(&it)?, origins)))
        })?;
        let note = Note { reason: file.reason.clone(), changes: file.patches.clone() };
        Some((file.package.and_then(|index| origins.get(index)).cloned(), note))
    };

    let (mut tree, mut notes) = (Tree::default(), BTreeMap::new());
    for asked in &entry.paths {
        let (real, top) = files.follow(&ImagePath::new(asked)).ok_or_else(|| {
            error!(NotFound, "{} has no {asked}", entry.image)
                .help("`ohpack ls -R` lists what it has")
        })?;
        let to = ImagePath::new(entry.to.as_ref().unwrap_or(asked));

        for (path, found) in [(&real, top)].into_iter().chain(files.under(&real)) {
            let place = to.join(path.strip_prefix(&real).unwrap_or_default());
            if place.starts_with(&Record::directory(prefix)) {
                continue;
            }
            let (origin, note) = recorded(path).unwrap_or((None, reason.clone().into()));
            tree.insert(
                place.clone(),
                Entry { origin: origin.unwrap_or(found.origin.clone()), ..found.clone() },
            )?;
            notes.insert(place, note);
        }
    }
    Ok((tree, notes))
}
