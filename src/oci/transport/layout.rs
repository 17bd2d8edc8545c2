//! OCI image layouts: directories of blobs with an index of tags.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use oci_spec::image::ANNOTATION_REF_NAME;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::oci::image::{Artifact, Blob, BlobSource, Descriptor, Index, Name, Opened, media};
use crate::support::digest::{self, Digest};
use crate::support::error::{Result, error};
use crate::support::json;
use crate::support::staging::{self, StagedDir, StagedFile};
use crate::support::text;

pub const MARKER: (&str, &str) = ("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#);
pub const INDEX_FILE: &str = "index.json";
pub const DEFAULT_TAG: &str = "latest";

/// Where containerd and Docker keep the whole name, since they put only the tag in the other.
/// containerd's image store takes it as it stands, so it must have its registry.
const FULL_NAME: &str = "io.containerd.image.name";

/// The time that blobs are given, so that one written to since stands out and is checked.
const UNTOUCHED: SystemTime = SystemTime::UNIX_EPOCH;

pub fn is_layout(path: &Path) -> bool {
    path.join(MARKER.0).exists()
}

pub fn has_index(path: &Path) -> bool {
    is_layout(path) && path.join(INDEX_FILE).is_file()
}

pub fn holds(path: &Path, descriptor: &Descriptor) -> bool {
    path.join(blob_path(&descriptor.digest)).is_file()
}

pub fn blob(path: &Path, descriptor: Descriptor) -> Blob {
    Blob::new(descriptor, Arc::new(Layout(path.to_owned())))
}

pub fn blob_path(digest: &Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

struct Layout(PathBuf);

impl BlobSource for Layout {
    fn open(&self, descriptor: &Descriptor) -> Result<Box<dyn Read + Send>> {
        if !self.holds(descriptor) {
            let (digest, layout) = (descriptor.digest, self.0.display());
            return Err(
                error!(Image, "blob {digest} is missing from {layout}").detail("blob", digest)
            );
        }
        let file = fs_err::File::open(self.0.join(blob_path(&descriptor.digest)))?;
        check_size(descriptor, file.metadata()?.len())?;
        Ok(Box::new(file))
    }

    fn holds(&self, descriptor: &Descriptor) -> bool {
        holds(&self.0, descriptor)
    }
}

/// A blob may expand in proportion to its stated size, so that size is not taken on trust.
pub fn check_size(Descriptor { digest, size, .. }: &Descriptor, actual: u64) -> Result<()> {
    if actual == *size {
        return Ok(());
    }
    Err(error!(DigestMismatch, "blob {digest} is corrupt: it has {actual} bytes, not {size}")
        .detail("blob", digest)
        .help("fetch or build the image again"))
}

pub fn open(path: &Path, tag: Option<&str>) -> Result<Opened> {
    if !path.join(INDEX_FILE).is_file() {
        return Err(error!(NotFound, "there is no OCI layout here: {INDEX_FILE} is missing").help(
            "check the path; an archive is oci-archive:FILE, and a plain directory rootfs:DIR",
        ));
    }
    select(fs_err::read(path.join(INDEX_FILE))?, tag, Arc::new(Layout(path.to_owned())))
}

/// Picks from a layout's `index.json` by tag or `@digest`, or the only image there is.
pub fn select(index: Vec<u8>, tag: Option<&str>, source: Arc<dyn BlobSource>) -> Result<Opened> {
    let all = Index::parse(&index, &INDEX_FILE)?.manifests;
    let is_meant = |entry: &&Descriptor| match tag {
        Some(tag) => answers_to(entry, tag),
        None => entry.artifact_type.is_none(),
    };
    let meant: Vec<&Descriptor> = all.iter().filter(is_meant).collect();
    let untagged_platform =
        |entry: &&Descriptor| entry.platform.is_some() && names(entry).is_empty();

    match meant[..] {
        [first, ..] if meant.iter().all(|entry| entry.digest == first.digest) => {
            Opened::from_root(Blob::new(first.bare(), source))
        }
        [_, ..] if meant.iter().all(untagged_platform) => {
            Opened::from_root(Blob::fetched(media::INDEX, index, source))
        }
        _ => {
            let name = |entry| names(entry).first().map(|name| name.to_string());
            let choices =
                all.iter().map(|entry| name(entry).unwrap_or(format!("@{}", entry.digest)));
            Err(no_single_image(tag, choices.collect()))
        }
    }
}

pub fn no_single_image(tag: Option<&str>, choices: Vec<String>) -> crate::support::error::Error {
    let listed = text::list(&choices);
    let error = match tag {
        _ if choices.is_empty() => return error!(NotFound, "it holds no image"),
        Some(tag) => error!(NotFound, "no single image is tagged {tag}; there are: {listed}"),
        None => error!(Image, "it holds several images: {listed}"),
    };
    error.detail("tags", choices).help("add one of those to the reference, after a colon")
}

pub fn names(entry: &Descriptor) -> Vec<&String> {
    [FULL_NAME, ANNOTATION_REF_NAME].iter().filter_map(|key| entry.annotations.get(*key)).collect()
}

fn answers_to(entry: &Descriptor, tag: &str) -> bool {
    tag.strip_prefix('@') == Some(&entry.digest.to_string())
        || names(entry).iter().any(|name| same_name(name, tag))
}

pub fn same_name(first: &str, second: &str) -> bool {
    spelling(first) == spelling(second)
}

/// The same for all the ways to write a name.
pub fn spelling(name: &str) -> String {
    name.parse::<Name>().map_or_else(|_| name.to_owned(), |name| name.qualified())
}

/// An `index.json` with `root` under each of `tags`.
pub fn index_of(root: &Descriptor, tags: &[String]) -> Vec<u8> {
    index_with(None, &tagged(root, tags))
}

fn tagged<'a>(root: &'a Descriptor, tags: &'a [String]) -> Vec<(&'a str, &'a Descriptor)> {
    let default = tags.is_empty().then_some(DEFAULT_TAG);
    tags.iter().map(String::as_str).chain(default).map(|tag| (tag, root)).collect()
}

/// `index.json` with these tags, and what `previous` held under others.
fn index_with(previous: Option<Value>, tags: &[(&str, &Descriptor)]) -> Vec<u8> {
    let mut index = previous.unwrap_or(json!({"schemaVersion": 2, "mediaType": media::INDEX}));
    let mut entries = index["manifests"].as_array_mut().map(std::mem::take).unwrap_or_default();
    let mut new: HashSet<&str> = tags.iter().map(|(tag, _)| *tag).collect();
    entries.retain(|entry| {
        entry["annotations"][ANNOTATION_REF_NAME].as_str().is_none_or(|tag| !new.contains(tag))
    });

    for &(tag, root) in tags.iter().filter(|(tag, _)| new.remove(tag)) {
        let mut entry = root.bare();
        entry.annotations.insert(ANNOTATION_REF_NAME.to_owned(), tag.to_owned());
        if let Some(name) = tag.parse::<Name>().ok().filter(|_| tag.contains(':')) {
            entry.annotations.insert(FULL_NAME.to_owned(), name.qualified());
        }
        entries.push(json!(entry));
    }
    index["manifests"] = entries.into();
    json::sorted(&index).into_bytes()
}

pub fn write(artifact: &Artifact, path: &Path, tags: &[String]) -> Result<()> {
    if !path.exists() {
        let staged = StagedDir::beside(path)?;
        add(artifact, staged.path(), tags)?;
        match staged.publish(path) {
            // Another build made the layout first, so ours joins it.
            Err(_) if is_layout(path) => {}
            published => return Ok(published?),
        }
    }

    staging::sweep_beside(path);
    let mut present = fs_err::read_dir(path)?.flatten();
    if present.any(|entry| !staging::is_staging_name(&entry.file_name())) && !is_layout(path) {
        return Err(error!(Usage, "this directory holds other files and is not an OCI layout")
            .help("choose a new or empty directory"));
    }
    add(artifact, path, tags)
}

/// The index goes last, so a tag never points at a blob that is not there.
fn add(artifact: &Artifact, layout: &Path, tags: &[String]) -> Result<()> {
    staging::write(&layout.join(MARKER.0), MARKER.1)?;
    add_blobs(artifact, layout)?;
    add_tags(layout, &tagged(&artifact.root().descriptor, tags))
}

pub fn add_blobs(artifact: &Artifact, layout: &Path) -> Result<()> {
    fs_err::create_dir_all(layout.join("blobs/sha256"))?;
    artifact.blobs().par_iter().try_for_each(|blob| add_blob(blob, layout))
}

pub fn add_tags(layout: &Path, tags: &[(&str, &Descriptor)]) -> Result<()> {
    // Not the layout's own directory, which staging holds locked while it is new.
    let lock = fs_err::File::open(layout.join("blobs"))?.into_file();
    lock.lock()?;
    let index_path = layout.join(INDEX_FILE);
    let mut previous = None;
    if index_path.exists() {
        let bytes = fs_err::read(&index_path)?;
        Index::parse(&bytes, &INDEX_FILE)?;
        previous = serde_json::from_slice(&bytes).ok();
    }
    staging::write(&index_path, index_with(previous, tags))
}

fn add_blob(blob: &Blob, layout: &Path) -> Result<()> {
    let Descriptor { digest, size, .. } = blob.descriptor;
    let destination = layout.join(blob_path(&digest));
    if let Ok(present) = destination.metadata()
        && present.len() == size
        && (present.modified()? == UNTOUCHED
            || Digest::of_reader(fs_err::File::open(&destination)?)? == digest)
    {
        return Ok(());
    }

    let mut staged = StagedFile::within(layout)?;
    match blob.cached_file() {
        Some(path) => std::io::copy(&mut fs_err::File::open(path)?.into_file(), staged.file())?,
        None => digest::copy(&mut blob.open()?, &mut staged)?,
    };
    staged.file().set_modified(UNTOUCHED)?;
    staged.publish(&destination).map(drop)
}
