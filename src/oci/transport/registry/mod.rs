//! Images in registries: a client of the OCI distribution API.
//!
//! Opening an image fetches its manifest and config alone. A push moves only the blobs that the
//! registry has nowhere, and writes the tag last.

mod auth;
mod challenge;
mod chunks;
mod credentials;
mod download;
mod export;
mod file;
mod host;
mod locations;
mod message;
mod mirror;
mod network;
mod options;
mod pace;
mod pull;
mod push;
mod referrers;
mod refusals;
mod retry;
mod site;
mod targets;
mod trust;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[cfg(any(test, fuzzing))]
pub use challenge::Challenge;
pub use credentials::{Keyring, server_name};
use host::Host;
use locations::{Locations, Placed};
pub use mirror::Mirror;
pub use network::bypasses_proxy;
pub use options::RegistryOptions;
pub use site::{Site, Validators};
pub use targets::Intent;
pub use trust::read_certificates;

use crate::oci::image::Repository;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::store::Store;
use crate::support::workers::{Turns, lock};

/// Every registry, with its connections and tokens. Clones share them.
#[derive(Clone)]
pub struct Registries(Arc<Shared>);

struct Shared {
    store: Store,
    options: RegistryOptions,
    offline: bool,
    keyring: Arc<Keyring>,
    hosts: Mutex<HashMap<String, Arc<Host>>>,
    downloads: Turns<Digest>,
    locations: Locations,
    /// One thread brings a blob to a registry, and one to each of its repositories.
    uploads: Turns<Placed>,
    placements: Turns<(Repository, Digest)>,
}

impl Registries {
    /// With `offline`, only the cache answers.
    pub fn new(store: &Store, options: &RegistryOptions, offline: bool) -> Result<Self> {
        if let Some(listed) = options.insecure.iter().find(|host| host.contains('/')) {
            let shown = crate::support::redact::without_credentials(listed);
            return Err(error!(Usage, "--insecure-registry takes HOST[:PORT], not {shown:?}"));
        }

        Ok(Self(Arc::new(Shared {
            store: store.clone(),
            options: options.clone(),
            offline,
            keyring: Keyring::new(options.auth_files.clone()).into(),
            hosts: Mutex::default(),
            downloads: Turns::default(),
            locations: Locations::new(store),
            uploads: Turns::default(),
            placements: Turns::default(),
        })))
    }

    fn host(&self, repository: &Repository) -> Result<Arc<Host>> {
        let Shared { options, offline, keyring, hosts, .. } = &*self.0;
        let registry = &repository.registry;
        if *offline {
            return Err(error!(Offline, "this needs {registry}, which --offline rules out")
                .help("run the command once without --offline"));
        }

        let mut hosts = lock(hosts);
        let new = || Arc::new(Host::new(repository, options, keyring.clone()));
        Ok(hosts.entry(registry.clone()).or_insert_with(new).clone())
    }
}
