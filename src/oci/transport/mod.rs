//! Reading and writing images wherever they live.

mod archive;
mod daemon;
mod docker_archive;
mod fleet;
mod layout;
mod layout_tags;
mod load;
mod reference;
pub mod registry;
mod rootfs;

pub use fleet::{Existing, Untagged};
pub use layout::{holds as layout_holds, is_layout};
pub use load::load as load_into_engine;
pub use reference::ImageRef;
pub use registry::{Site, Validators};

use crate::oci::engine::{Engine, EngineSettings};
use crate::oci::image::{Artifact, Image, Name, Opened};
use crate::support::error::{Context, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::store::Store;
use archive::Archive;
use layout_tags::LayoutTags;
use registry::Registries;

/// Cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Transports {
    pub store: Store,
    pub registries: Registries,
    pub engines: EngineSettings,
    layouts: LayoutTags,
}

impl Transports {
    pub fn new(store: Store, registries: Registries, engines: EngineSettings) -> Self {
        Self { store, registries, engines, layouts: LayoutTags::default() }
    }

    pub fn open(&self, reference: &ImageRef) -> Result<Opened> {
        self.open_unnamed(reference).context(|| reference)
    }

    /// Opens a reference and chooses a platform, as [`Opened::image`] does.
    pub fn image(&self, reference: &ImageRef, platform: Option<&Platform>) -> Result<Image> {
        self.open(reference)?.image(platform).context(|| reference)
    }

    fn open_unnamed(&self, reference: &ImageRef) -> Result<Opened> {
        match reference {
            ImageRef::Scratch => Ok(Opened::Anywhere(Image::scratch(Arch::host()).into())),
            ImageRef::Registry(name) => self.registries.open(name),
            ImageRef::Layout { path, tag } => {
                let found = tag.as_ref().and_then(|tag| self.layouts.find(path, tag));
                found.map_or_else(|| layout::open(path, tag.as_deref()), Opened::from_root)
            }
            ImageRef::OciArchive { path, tag } | ImageRef::DockerArchive { path, tag } => {
                docker_archive::select(Archive::open(path, &self.store)?, tag.as_deref())
            }
            ImageRef::Daemon(name) => {
                daemon::open(&Engine::docker(&self.engines)?, name, &self.store)
            }
            ImageRef::Rootfs(path) => rootfs::open(path, &self.store),
        }
    }

    /// Writes an artifact; nothing appears under its name until it is whole. `names` are recorded
    /// in an archive or layout whose reference has no tag of its own.
    pub fn write(&self, artifact: &Artifact, to: &ImageRef, names: &[Name]) -> Result<()> {
        let tags = |tag: &Option<String>| match tag {
            Some(tag) => vec![tag.clone()],
            None => names.iter().map(Name::to_string).collect(),
        };
        let written = match to {
            ImageRef::Registry(name) => self.registries.push(artifact, name),
            ImageRef::Layout { path, tag } => layout::write(artifact, path, &tags(tag)),
            ImageRef::OciArchive { path, tag } => archive::write_oci(artifact, path, &tags(tag)),
            ImageRef::DockerArchive { path, tag } => {
                docker_archive::write_file(artifact, path, &tags(tag), &self.store)
            }
            ImageRef::Daemon(name) => self.load(artifact, &[name.parse()?]),
            ImageRef::Scratch | ImageRef::Rootfs(_) => {
                Err(error!(Usage, "an image cannot be written there")
                    .help("write to oci:DIR, then unpack it with `ohpack extract`"))
            }
        };
        written.context(|| to)
    }

    /// Loads an artifact into the Docker engine under each of `names`.
    pub fn load(&self, artifact: &Artifact, names: &[Name]) -> Result<()> {
        load::load(&Engine::docker(&self.engines)?, artifact, names, &self.store)
    }
}
