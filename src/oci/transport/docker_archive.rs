//! The archives of `docker save` and `docker load`.
//!
//! Ours are OCI layouts with Docker's `manifest.json` added, as Docker's own have been since
//! version 25, so old and new engines load them and the manifest's digest is kept.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::archive::{self, Archive};
use super::layout;
use crate::oci::image::{
    Annotations, Artifact, Blob, Config, Descriptor, Image, Layer, Name, Opened, media,
};
use crate::oci::layer::Codec;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::json;
use crate::support::staging::StagedFile;
use crate::support::store::Store;

const MANIFEST_FILE: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

/// What is inside decides between OCI's form and Docker's.
pub fn select(archive: Archive, tag: Option<&str>) -> Result<Opened> {
    match (archive.read(layout::INDEX_FILE)?, archive.read(MANIFEST_FILE)?) {
        (Some(index), manifest) => {
            let archive = Arc::new(archive);
            match (layout::select(index, tag, archive.clone()), manifest) {
                (Err(fault), Some(manifest)) => {
                    select_saved(&archive, &manifest, tag).or(Err(fault))
                }
                (selected, _) => selected,
            }
        }
        (None, Some(manifest)) => select_saved(&archive, &manifest, tag),
        (None, None) => Err(error!(Image, "the archive has no manifest.json and no index.json")
            .help("make it with `docker save`; a plain root file system is rootfs:DIR")),
    }
}

fn select_saved(archive: &Archive, manifest: &[u8], tag: Option<&str>) -> Result<Opened> {
    let all: Vec<Saved> = serde_json::from_slice(manifest)
        .map_err(|fault| error!(Image, "{MANIFEST_FILE} is malformed").caused_by(fault))?;
    let names = |position: usize| match &all[position].repo_tags {
        Some(tags) if !tags.is_empty() => tags.clone(),
        _ => vec![format!("@{position}")],
    };

    let is_meant = |&position: &usize| {
        tag.is_none_or(|tag| names(position).iter().any(|name| layout::same_name(name, tag)))
    };
    match (0..all.len()).filter(is_meant).collect::<Vec<_>>()[..] {
        [position] => read_image(archive, &all[position]).map(Opened::from),
        _ => Err(layout::no_single_image(tag, (0..all.len()).flat_map(names).collect())),
    }
}

fn read_image(archive: &Archive, saved: &Saved) -> Result<Image> {
    let bytes = archive.read(&saved.config)?.ok_or_else(|| missing(&saved.config))?;
    let config = Config::parse(&bytes, &Digest::of(&bytes))?;

    let (diff_ids, names) = (config.diff_ids()?, saved.layers.as_deref().unwrap_or_default());
    if diff_ids.len() != names.len() {
        let (count, listed) = (names.len(), diff_ids.len());
        return Err(error!(Image, "{MANIFEST_FILE} has {count} layers, the config {listed}"));
    }

    let layers =
        names.iter().zip(diff_ids).map(|(name, diff_id)| read_layer(archive, name, diff_id));
    let layers = layers.collect::<Result<_>>()?;
    Ok(Image::from_parts(Blob::in_memory(media::CONFIG, bytes), config, layers, Annotations::new()))
}

/// The archive gives no digests. A plain layer's is its diff ID; a compressed one is hashed, unless
/// it is named after its digest.
fn read_layer(archive: &Archive, name: &str, diff_id: Digest) -> Result<Layer> {
    let member = archive.member(name).ok_or_else(|| missing(name))?;
    let codec = sniff(member.clone())?;
    let hex = name.strip_prefix("blobs/sha256/").or(name.strip_suffix(".tar.gz"));
    let digest = match (codec, hex.and_then(|hex| Digest::from_hex(hex).ok())) {
        (Codec::Plain, _) => diff_id,
        (_, Some(named)) if named != diff_id => named,
        _ => Digest::of_reader(member.clone())?,
    };
    let descriptor = Descriptor::new(media::of_layer(codec), digest, member.size);
    Ok(Layer { blob: Blob::new(descriptor, Arc::new(member)), diff_id })
}

fn sniff(reader: impl Read) -> Result<Codec> {
    let mut head = Vec::new();
    reader.take(Codec::MAGIC_LENGTH).read_to_end(&mut head)?;
    Ok(Codec::sniff(&head))
}

fn missing(name: &str) -> crate::support::error::Error {
    error!(Image, "{name} is named in {MANIFEST_FILE} but missing from the archive")
}

pub fn write_file(artifact: &Artifact, path: &Path, tags: &[String], store: &Store) -> Result<()> {
    let [image] = &artifact.images[..] else {
        return Err(error!(Usage, "a Docker archive holds one platform")
            .help("write an oci-archive:, or build for one --platform"));
    };
    let names: Vec<Name> = tags.iter().map(|tag| tag.parse()).collect::<Result<_>>()?;

    let mut staged = StagedFile::beside(path)?;
    write(&without_zstd(image, 0, store)?, &names, 0, &mut staged)?;
    staged.publish(path).map(drop)
}

/// Leaves out the blobs of the lowest `omitted` layers, for an engine that has them.
pub fn write(image: &Image, names: &[Name], omitted: usize, output: impl Write) -> Result<()> {
    let tags: Vec<String> = names.iter().map(Name::to_string).collect();
    let saved = Saved {
        config: layout::blob_path(&image.config_blob.descriptor.digest),
        repo_tags: Some(tags.clone()),
        layers: Some(image.layers.iter().map(|layer| layout::blob_path(&layer.digest())).collect()),
    };

    let manifest = json::sorted(&[saved]).into_bytes();
    let mut blobs: Vec<&Blob> = image.blobs().skip(omitted).chain([&image.manifest]).collect();
    let mut seen = HashSet::new();
    blobs.retain(|blob| seen.insert(blob.descriptor.digest));
    archive::write_layout(&image.manifest, &blobs, &tags, &[(MANIFEST_FILE, manifest)], output)
}

/// Docker reads zstd only from version 23. Its image ID is the same with those layers unpacked.
/// The lowest `omitted` layers stay as they are.
pub fn without_zstd(image: &Image, omitted: usize, store: &Store) -> Result<Image> {
    let is_zstd = |layer: &Layer| layer.blob.descriptor.media_type == media::LAYER_ZSTD;
    if !image.layers[omitted..].iter().any(is_zstd) {
        return Ok(image.clone());
    }

    let mut layers = image.layers.clone();
    for layer in layers[omitted..].iter_mut().filter(|layer| is_zstd(layer)) {
        let plain = store.blob(&layer.diff_id).map_or_else(|| store.put(layer.tar()?), Ok)?;
        layer.blob = Blob::in_cache(media::LAYER, &plain);
    }
    let Image { config_blob, config, annotations, .. } = image.clone();
    Ok(Image::from_parts(config_blob, config, layers, annotations))
}
