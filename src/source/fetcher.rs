//! What every source works with.

use super::settings::Settings;
use crate::oci::transport::Transports;
use crate::recipe::lock::Pins;
use crate::support::platform::Arch;
use crate::support::store::Store;

/// The cache, the lock and the settings of one build, for one architecture.
#[derive(Clone, Copy)]
pub struct Fetcher<'a> {
    pub transports: &'a Transports,
    pub settings: &'a Settings,
    pub pins: &'a Pins,
    pub arch: Arch,
    pub offline: bool,
}

impl Fetcher<'_> {
    pub fn store(&self) -> &Store {
        &self.transports.store
    }
}
