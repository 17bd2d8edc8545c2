//! The toolbox's Python: where it looks for packages, and how to run it on the host. The source
//! that brings it describes it, and those that install packages for it need know no more.

use std::path::PathBuf;

use super::fetcher::Fetcher;
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::{Compression, Extraction, LayerWriter};
use crate::recipe::Recipe;
use crate::recipe::lock::{Pin, Pins, Policy};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::Tree;

#[derive(Clone)]
pub struct Interpreter {
    /// The package that is this Python, and all that came with it.
    pub pin: Pin,
    pub pins: Vec<Pin>,
    /// `sys.prefix`.
    pub root: ImagePath,
    pub site: ImagePath,
    pub scripts: ImagePath,
    pub host_copy: HostCopy,
}

/// The same Python in the host's architecture. Bytecode and pure wheels are the same on every
/// architecture, so no emulator is needed.
#[derive(Clone, Copy)]
pub struct HostCopy {
    /// Files that work in any directory. The fetcher is for the host, and has no lock.
    pub files: fn(Fetcher, &Recipe, &Interpreter) -> Result<Tree>,
    /// The one of them to start.
    pub program: &'static str,
}

impl Interpreter {
    pub fn program(&self) -> ImagePath {
        self.root.join("bin/python3")
    }

    /// As `3.12`.
    pub fn minor(&self) -> &str {
        minor(&self.pin.version)
    }

    /// As `3.12.4`.
    pub fn version(&self) -> &str {
        self.pin.version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default()
    }

    /// Whether it is `3.12`, or `3.12.4`.
    pub fn is(&self, version: &str) -> bool {
        [self.minor(), self.version()].contains(&version)
    }

    /// The packages that hold the interpreter itself. Debian's `python3` only points at them.
    pub fn identity(&self) -> Vec<&Pin> {
        let versioned = format!("python{}", self.minor());
        self.pins
            .iter()
            .filter(|pin| **pin == self.pin || pin.name.starts_with(&versioned))
            .collect()
    }

    /// The executable of its [`HostCopy`], unpacked in the cache.
    pub fn on_host(&self, fetcher: Fetcher, recipe: &Recipe) -> Result<PathBuf> {
        let (store, arch) = (fetcher.store(), Arch::host());
        let state = store.state_of_this_boot("python-1", &Digest::of_json(&self.identity()))?;
        let root = state.path.join("root");
        if !root.exists() {
            tracing::debug!("unpacking Python {} for the host", self.version());
            let pins = &Pins::open(None, Policy::Ignore, fetcher.offline, store)?;
            let files = (self.host_copy.files)(Fetcher { arch, pins, ..fetcher }, recipe, self)?;

            let writer =
                LayerWriter { store: store.clone(), compression: Compression::Zstd, mtime: 0 };
            let layer = Layer::from(&writer.write("of Python for the host", &files, None)?);
            let config = Config::empty(&arch.platform());
            let image = Image::assemble(config, vec![layer], Annotations::new());
            image.complete(Extraction::begin(image.merged(store)?.iter(), &root)?, store.limits)?;
        }
        Ok(root.join(self.host_copy.program))
    }
}

/// The first two numbers of a version.
pub fn minor(version: &str) -> &str {
    let mut ends = version.match_indices(|c: char| !c.is_ascii_digit());
    ends.nth(1).map_or(version, |(end, _)| &version[..end])
}
