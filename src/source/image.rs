//! Images that a recipe names: its base, and those that `[[from_image]]` takes files out of.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::fetcher::Fetcher;
use super::kind::{Kind, Purl};
use super::pinned::{Pinned, Source};
use crate::oci::image::{Image, Name};
use crate::oci::layer::Pack;
use crate::oci::transport::ImageRef;
use crate::recipe::document::FromImage;
use crate::recipe::lock::{Pin, Request};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::record::{Note, Reason, Record};
use crate::support::redact::without_credentials;
use crate::support::tree::{Ecosystem, Entry, Origin, Package, Tree};

pub(super) const KIND: Kind = Kind::new(Ecosystem::Oci, purl);

/// An image that is pinned by its digest.
struct NamedImage {
    table: String,
    /// As the recipe has it.
    text: String,
    reference: ImageRef,
    /// What was opened to find the digest.
    opened: OnceLock<Image>,
}

/// Opens the image that is pinned under `table`. Relative paths start at `directory`.
pub fn open(fetcher: Fetcher, table: &str, text: &str, directory: &Path) -> Result<Image> {
    let reference = ImageRef::parse_in(text, directory)?;
    let source =
        NamedImage { table: table.into(), text: text.into(), reference, opened: OnceLock::new() };
    Pinned::resolve(Box::new(source), fetcher)?.tree(fetcher)
}

impl Source for NamedImage {
    type Output = Image;

    fn request(&self) -> Request {
        match self.reference {
            ImageRef::Scratch => Request::new(&self.table, []),
            ImageRef::Registry(_) => Request::new(&self.table, [self.text.clone()]),
            _ => Request::new(&self.table, [self.text.clone()]).local(),
        }
    }

    fn resolve(&self, fetcher: Fetcher, _kept: &[Pin]) -> Result<Vec<Pin>> {
        let platform = fetcher.arch.platform();
        let image = fetcher.transports.image(&self.reference, Some(&platform))?;
        let digests = vec![self.opened.get_or_init(|| image).digest()];
        Ok(vec![Pin {
            name: self.text.clone(),
            version: platform.to_string(),
            path: None,
            digests,
        }])
    }

    /// A layer is downloaded only when it is read, by a transport that heeds `--offline`.
    fn missing<'p>(&self, _: Fetcher, _: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        Ok(Vec::new())
    }

    fn download(&self, _: Fetcher, _: &[&Pin]) -> Result<()> {
        Ok(())
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Image> {
        if let Some(image) = self.opened.get() {
            return Ok(image.clone());
        }
        let digest = pins.first().map(Pin::digest).transpose()?;
        let reference = match self.reference.clone() {
            ImageRef::Registry(name) => ImageRef::Registry(Name { digest, ..name }),
            other => other,
        };
        fetcher.transports.image(&reference, Some(&fetcher.arch.platform()))
    }
}

fn purl(package: &Package) -> Purl {
    let last = package.name.rsplit('/').next().unwrap_or(&package.name).to_lowercase();
    Purl::new("oci", &last)
        .with("repository_url", package.source.as_deref().map(without_credentials))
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
