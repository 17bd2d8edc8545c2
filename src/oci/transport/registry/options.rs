//! How to reach registries: whom to trust, which proxy to use, and where logins are kept.

use std::path::PathBuf;
use std::time::Duration;

use ureq::Proxy;

use super::mirror::Mirror;

/// Not `Debug`: a proxy's address may hold a password.
#[derive(Clone)]
pub struct RegistryOptions {
    /// Certificates to trust for every registry, as well as the system's.
    pub ca_file: Option<PathBuf>,
    /// Directories that hold a folder of certificates for each registry.
    pub certificate_directories: Vec<PathBuf>,
    /// A certificate to show to every registry that asks for one, and its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    /// In the order in which they are tried.
    pub mirrors: Vec<Mirror>,
    /// How long a registry may be silent.
    pub timeout: Duration,
    /// The registries that may use plain HTTP and unverified certificates.
    pub insecure: Vec<String>,
    pub proxy: Option<Proxy>,
    /// The hosts that are reached without the proxy, as `NO_PROXY` lists them.
    pub no_proxy: String,
    /// Docker's and Podman's credential files, in the order in which they are asked.
    pub auth_files: Vec<PathBuf>,
}

impl RegistryOptions {
    pub fn is_insecure(&self, registry: &str) -> bool {
        self.insecure.iter().any(|listed| listed.trim().eq_ignore_ascii_case(registry))
    }
}
