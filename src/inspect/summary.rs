//! What `inspect` reports: an image's layers, and where its bytes go.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use oci_spec::image::ANNOTATION_VERSION;
use serde::Serialize;
use serde_json::Value;

use super::efficiency::{Efficiency, Wasted};
use super::shares::{self, FolderShare, PackageShare};
use super::{Installed, ScannedImage};
use crate::build::overlay::Identity;
use crate::build::toolbox::Label;
use crate::oci::image::Config;
use crate::oci::layer::{Kind, Whiteout};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Platform;
use crate::support::text;

#[derive(Serialize)]
pub struct Summary {
    pub reference: String,
    pub digest: Digest,
    pub platform: Platform,
    /// The name of the toolbox, if the image has one.
    pub toolbox: Option<String>,
    /// Of the toolbox that `overlay` added.
    pub toolbox_digest: Option<Digest>,
    /// What that toolbox, or this image, was published as.
    pub toolbox_version: Option<String>,
    /// Of the layers' blobs.
    pub size: u64,
    /// Of the files in all layers, hidden ones included.
    pub unpacked_size: u64,
    pub files: usize,
    pub wasted_bytes: u64,
    pub efficiency: f64,
    pub layers: Vec<LayerSummary>,
    pub wasted: Vec<Wasted>,
    pub largest: Vec<Large>,
    pub largest_packages: Vec<PackageShare>,
    pub largest_folders: Vec<FolderShare>,
    pub duplicate_bytes: u64,
    pub duplicates: Vec<Duplicate>,
    pub packages: BTreeSet<Installed>,
    pub config: Value,
}

#[derive(Clone, Serialize)]
pub struct LayerSummary {
    pub index: usize,
    pub digest: Digest,
    pub diff_id: Digest,
    pub media_type: String,
    pub size: u64,
    pub unpacked_size: u64,
    /// Entries other than directories and whiteouts.
    pub files: usize,
    /// What a toolbox calls this layer.
    pub name: Option<String>,
    /// The history's words for it.
    pub step: Option<String>,
    pub packages: BTreeSet<Installed>,
}

#[derive(Serialize)]
pub struct Large {
    pub path: ImagePath,
    pub size: u64,
    pub layer: usize,
}

/// Separate files with equal contents. Hard links share their bytes, and do not count.
#[derive(Serialize)]
pub struct Duplicate {
    pub size: u64,
    pub paths: Vec<ImagePath>,
}

impl Duplicate {
    pub fn redundant_bytes(&self) -> u64 {
        self.size * (self.paths.len() as u64 - 1)
    }
}

impl LayerSummary {
    /// The shortest true answer to what made this layer.
    pub fn title(&self) -> &str {
        self.name.as_deref().or(self.step.as_deref()).unwrap_or("(no history)")
    }
}

impl Summary {
    /// Keeps the `top` entries of each ranking.
    pub fn of(scanned: &ScannedImage, reference: String, top: usize) -> Result<Self> {
        let image = &scanned.image;
        let packages = scanned.packages();
        let mut layers = scanned.layer_summaries()?;
        for (layer, brought) in layers.iter_mut().zip(packages.by_layer) {
            layer.packages = brought;
        }

        let (Efficiency { score, wasted }, duplicates) = rayon::join(
            || Efficiency::of(scanned.layers.iter().map(|layer| &layer.listing)),
            || duplicates(scanned),
        );
        let toolbox = Label::read(&image.config)?.map(|label| label.spec.name);
        let added = Identity::stated_in(&image.annotations);
        let own_version = image.annotations.get(ANNOTATION_VERSION).filter(|_| toolbox.is_some());
        Ok(Self {
            reference,
            digest: image.digest(),
            platform: image.platform(),
            toolbox,
            toolbox_digest: added.as_ref().map(|added| added.digest),
            toolbox_version: added.map_or(own_version.cloned(), |added| added.version),
            size: image.size(),
            unpacked_size: layers.iter().map(|layer| layer.unpacked_size).sum(),
            files: scanned.merged.iter().filter(|(_, it)| it.kind != Kind::Directory).count(),
            wasted_bytes: wasted.iter().map(|path| path.size).sum(),
            efficiency: score,
            layers,
            wasted: wasted.into_iter().take(top).collect(),
            largest: largest(scanned, top),
            largest_packages: shares::by_package(scanned, top),
            largest_folders: shares::by_folder(scanned, top),
            duplicate_bytes: duplicates.iter().map(Duplicate::redundant_bytes).sum(),
            duplicates: duplicates.into_iter().take(top).collect(),
            packages: packages.installed,
            config: image.config.to_json(),
        })
    }

    /// The error for an image that breaks either bound.
    pub fn breach(&self, max_size: Option<u64>, min_efficiency: Option<f64>) -> Option<Error> {
        let too_large = max_size.filter(|&limit| self.size > limit).map(|limit| {
            let (size, excess) = (text::size(self.size), text::size(self.size - limit));
            format!("its size is {size}, which is {excess} over --max-size")
        });
        let too_wasteful = min_efficiency.filter(|&limit| self.efficiency < limit).map(|limit| {
            let (actual, limit) = (100.0 * self.efficiency, 100.0 * limit);
            format!("its efficiency is {actual:.2}%, under the --min-efficiency of {limit:.2}%")
        });

        let faults: Vec<String> = too_large.into_iter().chain(too_wasteful).collect();
        (!faults.is_empty()).then(|| {
            error!(Check, "{}: {}", self.reference, faults.join("; "))
                .detail("max_size", max_size)
                .detail("min_efficiency", min_efficiency)
        })
    }
}

impl ScannedImage {
    /// Every layer, as yet without its packages.
    pub fn layer_summaries(&self) -> Result<Vec<LayerSummary>> {
        let label = Label::read(&self.image.config)?;
        let history = self.image.config.history(self.layers.len());
        let steps = history.iter().filter(|step| Config::makes_layer(step));

        let layers = self.image.layers.iter().zip(&self.layers).zip(steps).enumerate();
        let summaries = layers.map(|(index, ((layer, scan), step))| {
            let entries = &scan.listing.entries;
            let files = entries.iter().filter(|listed| listed.kind != Kind::Directory);
            let labelled = label.as_ref().and_then(|label| label.layer(&layer.diff_id));
            LayerSummary {
                index,
                digest: layer.digest(),
                diff_id: layer.diff_id,
                media_type: layer.blob.descriptor.media_type.clone(),
                size: layer.blob.descriptor.size,
                unpacked_size: entries.iter().map(|listed| listed.size).sum(),
                files: files.filter(|listed| Whiteout::named(&listed.path).is_none()).count(),
                name: labelled.map(|layer| layer.name.clone()),
                step: words_for(step),
                packages: BTreeSet::new(),
            }
        });
        Ok(summaries.collect())
    }
}

/// A step of the history, without the shell that Docker's classic builder puts before each.
fn words_for(step: &Value) -> Option<String> {
    let said = |key: &str| step[key].as_str().filter(|text| !text.trim().is_empty());
    let command = said("created_by").or(said("comment"))?;
    let command = command.strip_prefix("/bin/sh -c #(nop)").unwrap_or(command);
    Some(command.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn distinct_files(scanned: &ScannedImage) -> impl Iterator<Item = (Large, Option<Digest>)> {
    shares::distinct_files(scanned).map(|(path, entry)| {
        (Large { path: path.clone(), size: entry.size, layer: entry.layer }, scanned.digest(entry))
    })
}

fn largest(scanned: &ScannedImage, top: usize) -> Vec<Large> {
    let mut files: Vec<Large> = distinct_files(scanned).map(|(file, _)| file).collect();
    files.sort_by_key(|file| Reverse(file.size));
    files.truncate(top);
    files
}

fn duplicates(scanned: &ScannedImage) -> Vec<Duplicate> {
    let mut by_content: HashMap<Option<Digest>, Duplicate> = HashMap::new();
    for (Large { path, size, .. }, digest) in distinct_files(scanned) {
        by_content.entry(digest).or_insert(Duplicate { size, paths: Vec::new() }).paths.push(path);
    }

    let mut groups: Vec<Duplicate> =
        by_content.into_values().filter(|group| group.paths.len() > 1).collect();
    groups.sort_by_key(|group| (Reverse(group.redundant_bytes()), group.paths[0].clone()));
    groups
}
