//! Reading an image out of a Docker engine, which gives it only as a whole archive.

use std::io::Write;

use futures_util::StreamExt;

use super::archive::Archive;
use super::docker_archive;
use crate::oci::engine::Engine;
use crate::oci::image::Opened;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress::Task;
use crate::support::store::{Store, StoredBlob};

/// Exported archives, by image ID.
const EXPORTS: &str = "engine-exports-1";

pub fn open(engine: &Engine, name: &str, store: &Store) -> Result<Opened> {
    let id = engine.block_on(engine.docker.inspect_image(name))?.id.unwrap_or(name.to_owned());
    let key = Digest::of(&id);

    let archive = match store.record(EXPORTS, &key).and_then(|digest| store.blob(&digest)) {
        Some(archive) => archive,
        None => export(engine, &id, store)?,
    };
    store.put_record(EXPORTS, &key, &archive.digest)?;
    docker_archive::select(Archive::open(&archive.path, store)?, None)
}

fn export(engine: &Engine, id: &str, store: &Store) -> Result<StoredBlob> {
    let _task = Task::spinner("reading the image from Docker");
    let mut writer = store.writer()?;
    let mut chunks = engine.docker.export_image(id);
    while let Some(chunk) = engine.block_on(chunks.next()) {
        writer.write_all(&chunk?)?;
    }
    writer.finish()
}
