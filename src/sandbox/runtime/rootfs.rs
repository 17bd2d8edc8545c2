//! An image's files on the host, unpacked once and then only read, as an overlay's lower layer.

use std::path::PathBuf;
use std::sync::Arc;

use crate::oci::image::Image;
use crate::oci::layer::Extraction;
use crate::sandbox::backend::Keep;
use crate::sandbox::interrupt;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress::Task;
use crate::support::staging::StagedDir;
use crate::support::store::Store;

const BUCKET: &str = "rootfs-1";

#[derive(Clone)]
pub struct Rootfs {
    pub path: PathBuf,
    _throwaway: Option<Arc<StagedDir>>,
}

impl Rootfs {
    pub fn unpack(image: &Image, keep: Keep, store: &Store) -> Result<Self> {
        // Blobs are checked against their digests; a diff ID is only what the config claims.
        let layers: Vec<Digest> = image.layers.iter().map(|layer| layer.digest()).collect();
        let key = Digest::of_json(&(layers, rustix::process::geteuid().as_raw()));

        let state = store.state(BUCKET, &key)?;
        if let Some(path) = state.unpacked() {
            return Ok(Self { path, _throwaway: None });
        }

        let scratch = extract(image, store)?;
        if keep == Keep::Throwaway {
            return Ok(Self { path: scratch.join("root"), _throwaway: Some(scratch.into()) });
        }
        Ok(Self { path: state.keep_unpacked(&scratch.join("root"))?, _throwaway: None })
    }
}

fn extract(image: &Image, store: &Store) -> Result<StagedDir> {
    let _task = Task::spinner("unpacking the image");
    let merged = image.merged(store)?;

    let _guard = interrupt::Guard::new();
    let scratch = store.scratch()?;
    let root = scratch.join("root");
    let extraction = Extraction::begin(merged.iter(), &root)?;
    image.read_each(extraction.wanted(), store.limits, |source, contents| {
        interrupt::check()?;
        extraction.write(source, contents)
    })?;
    extraction.finish()?;

    interrupt::check()?;
    Ok(scratch)
}
