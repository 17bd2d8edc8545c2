//! Sources: each turns a table of the recipe into pins, and pins into a tree.

pub mod apt;
pub mod files;
pub mod git;
pub mod image;

use crate::error::{Error, error};
use crate::lock::Pins;
use crate::platform::Arch;
use crate::store::Store;
use crate::transport::Transports;

/// What every source works with, for one architecture.
#[derive(Clone, Copy)]
pub struct Fetcher<'a> {
    pub transports: &'a Transports,
    pub pins: &'a Pins,
    pub arch: Arch,
    pub offline: bool,
}

impl Fetcher<'_> {
    pub fn store(&self) -> &Store {
        &self.transports.store
    }

    /// Fails if `what` would have to be downloaded, and may not be.
    pub fn may_download(&self, what: impl std::fmt::Display) -> Result<(), Error> {
        if !self.offline {
            return Ok(());
        }
        Err(error!(Offline, "the cache lacks {what}").help("build once without --offline"))
    }
}

/// A variable of the environment, unless it is unset or empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
