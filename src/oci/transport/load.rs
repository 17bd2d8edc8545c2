//! Loading an image into an engine, without the layers that it has.
//!
//! The image arrives under a name of our own, and gets the user's only when it is known to be whole.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use bollard::models::BuildInfo;
use bollard::query_parameters::{
    ImportImageOptions, ListImagesOptions, RemoveImageOptions, TagImageOptions,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::docker_archive;
use crate::oci::engine::Engine;
use crate::oci::image::{Artifact, Image, Name};
use crate::support::error::{ErrorKind, Result, error};
use crate::support::platform::Platform;
use crate::support::progress::Task;
use crate::support::store::Store;
use crate::support::text;

const STAGING: &str = "localhost/ohpack-loading";

/// Less than this is sent sooner than every image of the engine is asked for its layers.
const SMALL: u64 = 4 << 20;
const QUESTIONS_AT_ONCE: usize = 8;

/// The versions of the API that came with zstd, and with a word on each image's blobs.
const API_OF_ZSTD: u32 = 42;
const API_OF_MANIFESTS: u32 = 47;

/// Of several platforms, loads the engine's own.
pub fn load(engine: &Engine, artifact: &Artifact, names: &[Name], store: &Store) -> Result<()> {
    let image = native_image(engine, artifact)?;
    let staged = Staged { engine, name: format!("{STAGING}:{}", text::random_hex::<8>()?) };

    let known = if image.size() < SMALL { 0 } else { known_layers(engine, image)? };
    if known == 0 {
        staged.send(image, 0, store)?;
    } else if let Err(fault) = staged.send(image, known, store).and_then(|()| staged.has_blobs()) {
        tracing::debug!("the engine wants the layers that it has as well: {fault}");
        staged.send(image, 0, store)?;
    }
    names.iter().try_for_each(|name| staged.tag(name))
}

fn native_image<'a>(engine: &Engine, artifact: &'a Artifact) -> Result<&'a Image> {
    if let [only] = &artifact.images[..] {
        return Ok(only);
    }
    let native: Platform = engine.version.arch.as_deref().unwrap_or_default().parse()?;
    let found = artifact.images.iter().find(|image| native.accepts(&image.platform()));
    found.ok_or_else(|| error!(Platform, "the engine runs {native}, which was not built"))
}

/// How many of the lowest layers need not be sent. An engine knows a layer with all below it.
fn known_layers(engine: &Engine, image: &Image) -> Result<usize> {
    if !engine.has_api(API_OF_MANIFESTS) && engine.uses_containerd_store()? {
        // It would take an image that lacks blobs, and could not be asked whether it does.
        return Ok(0);
    }
    let ours: Vec<String> = image.layers.iter().map(|layer| layer.diff_id.to_string()).collect();
    let in_common = async |id: String| {
        let found = engine.docker.inspect_image(&id).await.ok();
        let theirs = found.and_then(|image| image.root_fs?.layers).unwrap_or_default();
        std::iter::zip(&ours, theirs).take_while(|(our, their)| *our == their).count()
    };

    let all = engine.block_on(engine.docker.list_images(None::<ListImagesOptions>))?;
    let counts = stream::iter(all).map(|it| in_common(it.id)).buffer_unordered(QUESTIONS_AT_ONCE);
    Ok(engine.block_on(counts.fold(0, async |most, count| count.max(most))))
}

/// Our name for an image on its way in. Dropping it removes an image that got no other.
struct Staged<'a> {
    engine: &'a Engine,
    name: String,
}

impl Staged<'_> {
    /// Sends all but the lowest `omitted` layers.
    fn send(&self, image: &Image, omitted: usize, store: &Store) -> Result<()> {
        let image = match self.engine.has_api(API_OF_ZSTD) {
            true => image.clone(),
            false => docker_archive::without_zstd(image, omitted, store)?,
        };
        let size = image.layers[omitted..].iter().map(|layer| layer.blob.descriptor.size).sum();
        let task = Task::bytes("loading into Docker", size);

        let name = self.name.parse()?;
        let write = |upload: Upload| docker_archive::write(&image, &[name], omitted, upload);
        for reply in import(self.engine, &task, write)? {
            // containerd's image store reports a failure to unpack as one more line of progress.
            let said = reply.stream.unwrap_or_default();
            if let Some(line) = said.lines().find(|line| line.starts_with("Error")) {
                return Err(error!(Engine, "the engine could not load the image: {}", line.trim())
                    .help("see that its disk has room: `docker system df`"));
            }
        }

        match omitted {
            _ if image.size() < SMALL => {}
            0 => task.finish(format_args!("sent {}", text::size(size))),
            _ => {
                let had = text::size(image.size() - size);
                task.finish(format_args!("sent {}, and had {had}", text::size(size)));
            }
        }
        Ok(())
    }

    /// containerd's store keeps blobs, and may know a layer only in another compression.
    fn has_blobs(&self) -> Result<()> {
        let filters = Some(HashMap::from([("reference".to_owned(), vec![self.name.clone()])]));
        let options = ListImagesOptions { filters, manifests: true, ..Default::default() };
        let listed = self.engine.block_on(self.engine.docker.list_images(Some(options)))?;

        let mut manifests = listed.iter().flat_map(|image| image.manifests.iter().flatten());
        if listed.is_empty() || manifests.any(|manifest| !manifest.available) {
            return Err(error!(Engine, "it lacks some of the image's blobs"));
        }
        Ok(())
    }

    fn tag(&self, name: &Name) -> Result<()> {
        let tag = name.tag.clone().ok_or_else(|| error!(Usage, "{name} has no tag to load as"))?;
        let options = TagImageOptions { repo: Some(name.repository.qualified()), tag: Some(tag) };
        Ok(self.engine.block_on(self.engine.docker.tag_image(&self.name, Some(options)))?)
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        let removal = self.engine.docker.remove_image(&self.name, None::<RemoveImageOptions>, None);
        // After a failure there may be nothing under the name.
        let _ = self.engine.block_on(removal);
    }
}

/// Streams what `write` writes to the engine, and returns its replies.
fn import(
    engine: &Engine,
    task: &Task,
    write: impl FnOnce(Upload) -> Result<()> + Send,
) -> Result<Vec<BuildInfo>> {
    let (sender, mut receiver) = mpsc::channel(4);
    let (written, replies) = std::thread::scope(|scope| {
        let writer = scope.spawn(move || write(Upload { sender, task }));

        let body = stream::poll_fn(move |context| receiver.poll_recv(context)).map(io::Result::Ok);
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let replies = engine.docker.import_image_stream(options, body, None);
        let replies = engine.block_on(replies.collect::<Vec<_>>());

        // The request's body is dropped only when the runtime next runs, and the writer waits on it.
        while !writer.is_finished() {
            engine.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
        }
        (writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), replies)
    });

    match written {
        Err(fault) if fault.kind() != ErrorKind::ClosedPipe => Err(fault),
        _ => Ok(replies.into_iter().collect::<Result<_, _>>()?),
    }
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
