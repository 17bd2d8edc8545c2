//! TLS to an engine, from the files that Docker's client uses.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::endpoint::Tls;
use crate::support::error::{Error, Result, error};

pub fn client_config(tls: &Tls) -> Result<Arc<ClientConfig>> {
    let provider = crate::oci::crypto::provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions");
    let builder = match tls.verify {
        true => builder.with_root_certificates(roots(&tls.directory.join("ca.pem"))?),
        false => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(algorithms)))
        }
    };

    let (certificate, key) = (tls.directory.join("cert.pem"), tls.directory.join("key.pem"));
    if !certificate.exists() {
        return Ok(builder.with_no_client_auth().into());
    }
    let secret = PrivateKeyDer::from_pem_file(&key).map_err(|fault| unusable(&key, fault))?;
    let config = builder.with_client_auth_cert(certificates(&certificate)?, secret);
    Ok(config.map_err(|fault| unusable(&key, fault))?.into())
}

/// The engine's own authority if there is one, and otherwise the system's.
fn roots(authority: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match authority.exists() {
        true => certificates(authority)?,
        false => rustls_native_certs::load_native_certs().certs,
    });
    Ok(roots)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    all.map_err(|fault| unusable(path, fault))
}

fn unusable(path: &Path, fault: impl std::error::Error + Send + Sync + 'static) -> Error {
    error!(Config, "{} cannot be used", path.display())
        .caused_by(fault)
        .help("DOCKER_CERT_PATH names a folder of ca.pem, cert.pem and key.pem, in PEM form")
}

/// For a context with `skip-tls-verify`: any certificate will do, if the server holds its key.
#[derive(Debug)]
struct AnyName(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
