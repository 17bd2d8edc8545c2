//! The certificates for one registry: whom to trust, and who we are.

use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey};

use super::RegistryOptions;
use crate::oci::crypto;
use crate::support::error::{Result, error};
use crate::support::text;

pub struct Trust<'a> {
    pub registry: &'a str,
    pub options: &'a RegistryOptions,
}

impl Trust<'_> {
    /// The system's, those of `--ca-file`, and those that Docker and Podman keep for this registry.
    pub fn roots(&self) -> Result<Vec<Certificate<'static>>> {
        let system = rustls_native_certs::load_native_certs().certs;
        let mut roots: Vec<_> =
            system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
        for path in self.private_authorities() {
            roots.extend(read_certificates(&path)?);
        }
        Ok(roots)
    }

    pub fn private_authorities(&self) -> Vec<PathBuf> {
        self.installed("crt").into_iter().chain(self.options.ca_file.clone()).collect()
    }

    /// A certificate and its key. Docker and Podman keep them as `NAME.cert` and `NAME.key`.
    pub fn client_files(&self) -> Option<(PathBuf, PathBuf)> {
        self.options.client_certificate.clone().or_else(|| {
            let certificate = self.installed("cert").into_iter().next()?;
            Some((certificate.clone(), certificate.with_extension("key")))
        })
    }

    pub fn client(&self) -> Result<Option<ClientCert>> {
        let Some((certificate, key)) = self.client_files() else { return Ok(None) };
        let chain = read_certificates(&certificate)?;
        let pem = text::read(&key)?;

        // ureq panics at a key that does not fit.
        let fits = |key| {
            let chain = chain.iter().map(|it| CertificateDer::from(it.der().to_vec())).collect();
            CertifiedKey::from_der(chain, key, &crypto::provider()).is_ok()
        };
        let is_usable = PrivateKeyDer::from_pem_slice(pem.as_bytes()).is_ok_and(fits);
        let key = PrivateKey::from_pem(pem.as_bytes()).ok().filter(|_| is_usable).ok_or_else(|| {
            error!(Config, "{} holds no key that fits {}", key.display(), certificate.display())
                .help("give --client-key the key of an X.509 v3 certificate, as PEM with no password")
        })?;
        Ok(Some(ClientCert::new_with_certs(&chain, key)))
    }

    fn installed(&self, extension: &str) -> Vec<PathBuf> {
        let in_directory = |directory: &PathBuf| {
            let entries = directory.join(self.registry).read_dir().into_iter().flatten().flatten();
            let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            paths.retain(|path| path.extension().is_some_and(|end| end == extension));
            paths.sort();
            paths
        };
        self.options.certificate_directories.iter().flat_map(in_directory).collect()
    }
}

pub fn read_certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    let pem = text::read(path)?;
    let items = ureq::tls::parse_pem(pem.as_bytes()).take_while(Result::is_ok);
    let found: Vec<_> = items.filter_map(certificate).collect();
    if found.is_empty() {
        return Err(error!(Config, "{} holds no certificate in PEM form", path.display())
            .help("convert it: openssl x509 -inform der -in FILE -out FILE.pem"));
    }
    Ok(found)
}
