//! Sources: each turns a table of the recipe into pins, and pins into a tree.

pub mod apt;
pub mod conda;
pub mod files;
pub mod git;
pub mod image;
pub mod python;

use crate::oci::transport::Transports;
use crate::recipe::lock::Pins;
use crate::support::error::{Error, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::store::Store;
use crate::support::tree::Tree;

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

/// Packages that are installed at their place in the prefix, and go in whole.
pub struct Environment {
    /// Of its layer.
    pub name: &'static str,
    /// The recipe's table that asks for it.
    pub table: &'static str,
    pub tree: Tree,
    /// The programs of the packages that were asked for by name.
    pub commands: Vec<ImagePath>,
}

impl Environment {
    fn new(name: &'static str, table: &'static str) -> Self {
        Self { name, table, tree: Tree::default(), commands: Vec::new() }
    }
}
