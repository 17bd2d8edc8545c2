//! The [`Source`] trait, and the one way through it. The lock, the cache and `--offline` are
//! handled here, so that no source has to.

use super::environment::Environment;
use super::fetcher::Fetcher;
use super::interpreter::Interpreter;
use crate::recipe::lock::{Pin, Request};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::text;

/// One table of a recipe, or one entry of a list such as `[[git]]`.
pub trait Source {
    /// A tree, with whatever else the bundler needs to know of it.
    type Output;

    /// What the lock records as asked for. A source that asks for nothing has no pins.
    fn request(&self) -> Request;

    /// Asks a mirror or an index. Not called if the lock answers the request, nor when offline.
    /// Each of `kept`, the table's earlier pins, stays if it still fits and can still be had.
    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>>;

    /// The pins whose files the cache lacks.
    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>>;

    /// Puts the missing pins in the cache, checked against their digests. Not called when offline.
    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()>;

    /// The files, from the cache. The package in each entry's origin is what the SBOM lists.
    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output>;

    /// Tells later sources what they can stand on.
    fn provide(&self, _pins: &[Pin], _provided: &mut Provided) {}

    /// Leaves one of each thing that both its `own` environments and an earlier source's provide.
    fn displace(&self, _own: &mut [Environment], _earlier: &mut Environment) -> Result<()> {
        Ok(())
    }

    /// Digests of what goes into the tree and is not pinned, such as a package of the user's own.
    fn unpinned_inputs(&self) -> Vec<Digest> {
        Vec::new()
    }
}

/// What the sources that are resolved so far offer to the rest.
#[derive(Default)]
pub struct Provided {
    /// The minor version of the toolbox's C library.
    pub glibc: Option<u32>,
    pub c_library: Option<Pin>,
    /// The toolbox's own.
    pub python: Option<Interpreter>,
    /// That one, and any other that an application may ask for.
    pub all_pythons: Vec<Interpreter>,
    /// Each application's environment, and the interpreter below it.
    pub app_pythons: Vec<Interpreter>,
}

/// A source, and what it resolved to.
pub struct Pinned<S: ?Sized> {
    pub source: Box<S>,
    pub pins: Vec<Pin>,
}

impl<S: Source + ?Sized> Pinned<S> {
    pub fn resolve(source: Box<S>, fetcher: Fetcher) -> Result<Self> {
        let request = source.request();
        let pins = match request.asked.is_empty() {
            true => Vec::new(),
            false => {
                fetcher.pins.resolve(fetcher.arch, request, |kept| source.resolve(fetcher, kept))?
            }
        };
        Ok(Self { source, pins })
    }

    /// Downloads what the cache lacks, and gives the files.
    pub fn tree(&self, fetcher: Fetcher) -> Result<S::Output> {
        self.fill_cache(fetcher)?;
        self.source.tree(fetcher, &self.pins)
    }

    pub fn fill_cache(&self, fetcher: Fetcher) -> Result<()> {
        let missing = self.source.missing(fetcher, &self.pins)?;
        let (table, all) = (self.source.request().table, self.pins.len());
        tracing::debug!("{table}: the cache has {} of {all} pins", all - missing.len());

        if !missing.is_empty() {
            let names = || missing.iter().map(|pin| format!("{} {}", pin.name, pin.version));
            if fetcher.offline {
                let names = text::list_first(5, names());
                return Err(error!(Offline, "the cache lacks {names}, for {table}")
                    .help("build once without --offline"));
            }
            names().for_each(|name| tracing::debug!("{table}: downloading {name}"));
            self.source.download(fetcher, &missing)?;
        }
        Ok(())
    }
}

/// For [`Source::tree`]: what [`Source::download`] has just put in the cache.
pub fn downloaded<T>(cached: Option<T>, name: &str) -> Result<T> {
    cached.ok_or_else(|| error!(Io, "{name} has gone from the cache").help("build again"))
}
