//! The toolbox's Python: where it looks for packages, and how to run it on the host. The source
//! that brings it describes it, and those that install packages for it need know no more.

use std::path::PathBuf;

use serde::Serialize;

use super::fetcher::Fetcher;
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::{Compression, Extraction, LayerWriter};
use crate::recipe::Recipe;
use crate::recipe::lock::{Pin, Pins, Policy};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::{Entry, Origin, Tree};

/// What is installed for it is cached by its serialised form, so a new field joins those keys.
#[derive(Clone, Serialize)]
pub struct Interpreter {
    /// The package that is this Python, and all that came with it.
    pub pin: Pin,
    /// Not in keys: Python's packages stay as they are when another package comes.
    #[serde(skip)]
    pub pins: Vec<Pin>,
    /// `sys.prefix`. Not in keys either: packages are cached before they are moved to their place.
    #[serde(skip)]
    pub root: ImagePath,
    #[serde(skip)]
    pub site: ImagePath,
    #[serde(skip)]
    pub scripts: ImagePath,
    #[serde(skip)]
    pub host_copy: HostCopy,
}

/// The same Python in the host's architecture. Bytecode and pure wheels are the same on every
/// architecture, so no emulator is needed.
#[derive(Clone)]
pub struct HostCopy {
    /// Files that work in any directory. The fetcher is for the host, and has no lock.
    pub files: fn(Fetcher, &Recipe, &Interpreter) -> Result<Tree>,
    /// The one of them to start.
    pub program: &'static str,
    /// The toolbox's C library, for a Python that does not come with one.
    pub c_library: Option<Pin>,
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

    /// The folder of its modules in `lib`, as `python3.12` or `python3.14t`.
    pub fn library_name(&self) -> String {
        String::from_utf8_lossy(self.site.parent().name()).into()
    }

    pub fn is_free_threaded(&self) -> bool {
        self.library_name().ends_with('t')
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
        let key = Digest::of_json(&(self.identity(), self.host_copy.program));
        let state = store.state("python-1", &key)?.ignoring("__pycache__");
        if let Some(root) = state.unpacked() {
            return Ok(root.join(self.host_copy.program));
        }

        tracing::debug!("unpacking Python {} for the host", self.version());
        let pins = &Pins::open(None, Policy::Ignore, fetcher.offline, store)?;
        let (host, files) = (Fetcher { arch, pins, ..fetcher }, self.host_copy.files);
        let files = match self.locked_for_host(fetcher) {
            Some(python) => files(host, &Recipe { arch, ..recipe.clone() }, &python)?,
            None => files(host, recipe, self)?,
        };

        let writer = LayerWriter { store: store.clone(), compression: Compression::Zstd, mtime: 0 };
        let layer = Layer::from(&writer.write("of Python for the host", &files, None)?);
        let config = Config::empty(&arch.platform());
        let image = Image::assemble(config, vec![layer], Annotations::new());
        let scratch = store.scratch()?;
        let root = scratch.join("root");
        image.complete(Extraction::begin(image.merged(store)?.iter(), &root)?, store.limits)?;
        Ok(state.keep_unpacked(&root)?.join(self.host_copy.program))
    }

    /// This version in a lock that has the host's architecture too, which spares resolving it.
    fn locked_for_host(&self, fetcher: Fetcher) -> Option<Self> {
        let others = |pin: &Pin| fetcher.pins.counterparts(pin, fetcher.arch, Arch::host());
        let other = |pin: &Pin| others(pin).iter().find(|it| it.name == pin.name).cloned();

        let mut python = self.clone();
        (python.pin, python.pins) = (other(&self.pin)?, others(&self.pin).to_vec());
        if let Some(pin) = &mut python.host_copy.c_library {
            *pin = other(pin)?;
        }
        (fetcher.arch != Arch::host() && python.version() == self.version()).then_some(python)
    }
}

/// glibc's loader, among Debian's files.
pub struct Loader {
    pub path: ImagePath,
    /// Whether it can give a program another name, as it can since glibc 2.33.
    pub can_rename: bool,
}

pub fn loader(tree: &Tree, arch: Arch) -> Result<Loader> {
    let libraries = ImagePath::new("/usr/lib").join(arch.triple());
    let found = tree.under(&libraries).find(|(path, _)| path.name().starts_with(b"ld-linux"));
    let (path, _) = found.ok_or_else(|| error!(Source, "the suite's C library has no loader"))?;

    let content = tree.follow(path).and_then(|(_, entry)| entry.content());
    let bytes = content.map(|it| it.bytes()).transpose()?;
    let can_rename = bytes.is_some_and(|bytes| memchr::memmem::find(&bytes, b"--argv0").is_some());
    Ok(Loader { path: path.clone(), can_rename })
}

/// The host's C library may be older, or not glibc, so `launcher` starts `program` on the tree's own.
pub fn add_launcher(tree: &mut Tree, launcher: &str, program: &str) -> Result<()> {
    let Loader { path: loader, can_rename } = loader(tree, Arch::host())?;
    let libraries = loader.parent();
    // A virtual environment is found from the name that Python was started by.
    let rename = if can_rename { "--argv0 \"$0\"" } else { "" };
    let text = format!(
        "#!/bin/sh\nroot=$(readlink -f \"$0\")\nroot=${{root%/{launcher}}}\n\
         exec \"$root{loader}\" --library-path \"$root{libraries}\" {rename} \"$root/{program}\" \"$@\"\n"
    );
    tree.insert(ImagePath::new(launcher), Entry::file(text, 0o755, &Origin::named("ohpack")))
}

/// The first two numbers of a version.
pub fn minor(version: &str) -> &str {
    let mut ends = version.match_indices(|c: char| !c.is_ascii_digit());
    ends.nth(1).map_or(version, |(end, _)| &version[..end])
}
