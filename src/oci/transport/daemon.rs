//! Images in a Docker engine, which takes and gives them as archives.

use std::io::{self, Write};

use bollard::query_parameters::ImportImageOptions;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::archive::Archive;
use super::docker_archive;
use crate::oci::engine::Engine;
use crate::oci::image::{Artifact, Image, Name, Opened};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::Platform;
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
    Archive::open(&archive.path, store)?.select(None)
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

/// Of several platforms, loads the engine's own.
pub fn load(engine: &Engine, artifact: &Artifact, names: &[Name], store: &Store) -> Result<()> {
    let image = native_image(engine, artifact)?;
    let task = Task::bytes("loading into Docker", image.size());
    let (sender, mut receiver) = mpsc::channel(4);

    let (written, loaded) = std::thread::scope(|scope| {
        let upload = Upload { sender, task: &task };
        let writer = scope.spawn(move || docker_archive::write(image, names, store, upload));

        let body = stream::poll_fn(move |context| receiver.poll_recv(context)).map(io::Result::Ok);
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let replies = engine.docker.import_image_stream(options, body, None);
        let loaded = engine.block_on(replies.collect::<Vec<_>>());

        // The request's body is dropped only when the runtime next runs, and the writer waits on it.
        while !writer.is_finished() {
            engine
                .block_on(async { tokio::time::sleep(std::time::Duration::from_millis(1)).await });
        }
        (writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), loaded)
    });

    match written {
        Err(fault) if fault.kind() != crate::support::error::ErrorKind::ClosedPipe => {
            return Err(fault);
        }
        _ => loaded.into_iter().try_for_each(|reply| reply.map(drop))?,
    }
    task.finish("done");
    Ok(())
}

fn native_image<'a>(engine: &Engine, artifact: &'a Artifact) -> Result<&'a Image> {
    if let [only] = &artifact.images[..] {
        return Ok(only);
    }
    let arch = engine.block_on(engine.docker.version())?.arch.unwrap_or_default();
    let native: Platform = arch.parse()?;
    let found = artifact.images.iter().find(|image| native.accepts(&image.platform()));
    found.ok_or_else(|| error!(Platform, "the engine runs {native}, which was not built"))
}

struct Upload<'a> {
    sender: mpsc::Sender<Bytes>,
    task: &'a Task,
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.sender.blocking_send(Bytes::copy_from_slice(bytes));
        sent.map_err(|_| error!(ClosedPipe, "the engine stopped reading"))?;
        self.task.advance(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
