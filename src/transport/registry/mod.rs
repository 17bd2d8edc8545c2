//! Images in registries.

use crate::error::{Result, error};
use crate::image::{Artifact, Name, Opened};
use crate::store::Store;

/// Flags that say how to reach registries.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RegistryOptions {}

#[derive(Clone)]
pub struct Registries;

impl Registries {
    /// With `offline`, only the cache answers.
    pub fn new(_store: &Store, _options: &RegistryOptions, _offline: bool) -> Result<Self> {
        Ok(Self)
    }

    pub fn open(&self, _name: &Name) -> Result<Opened> {
        Err(unsupported())
    }

    pub fn push(&self, _artifact: &Artifact, _name: &Name) -> Result<()> {
        Err(unsupported())
    }
}

fn unsupported() -> crate::error::Error {
    error!(Unsupported, "registries are not supported").help("use oci:DIR, and copy it with skopeo")
}
