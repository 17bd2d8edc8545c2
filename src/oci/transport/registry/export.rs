//! Letting another program reach a registry as we do, with no secret on its command line.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use docker_credential::DockerCredential;
use serde_json::json;

use super::Registries;
use super::credentials::server_name;
use super::network::Network;
use crate::oci::image::Repository;
use crate::support::error::Result;
use crate::support::staging::StagedDir;
use crate::support::text;

/// Its files last as long as it does.
pub struct ExportedAccess {
    /// For `DOCKER_CONFIG`, if we have a login.
    pub docker_config: Option<PathBuf>,
    /// The private certificate authorities, if there are any.
    pub ca_file: Option<PathBuf>,
    /// Our certificate and its key.
    pub client_files: Option<(PathBuf, PathBuf)>,
    pub insecure: bool,
    _directory: StagedDir,
}

impl Registries {
    pub fn export_access(&self, repository: &Repository) -> Result<ExportedAccess> {
        let directory = self.0.store.scratch()?;
        fs_err::set_permissions(directory.path(), std::fs::Permissions::from_mode(0o700))?;

        let login = self.0.keyring.login(repository)?;
        if let Some(login) = &login {
            let fields = match &login.secret {
                DockerCredential::IdentityToken(token) => json!({"identitytoken": token}),
                DockerCredential::UsernamePassword(user, password) => {
                    json!({"auth": BASE64_STANDARD.encode(format!("{user}:{password}"))})
                }
            };
            let config = json!({"auths": {server_name(repository): fields}});
            fs_err::write(directory.join("config.json"), config.to_string())?;
        }

        let network = Network::new(&repository.registry, &self.0.options);
        let authorities = network.trust().private_authorities();
        let pems: Vec<String> =
            authorities.iter().map(|it| text::read(it)).collect::<Result<_>>()?;
        fs_err::write(directory.join("ca.pem"), pems.join("\n"))?;

        Ok(ExportedAccess {
            docker_config: login.map(|_| directory.path().to_owned()),
            ca_file: (!pems.is_empty()).then(|| directory.join("ca.pem")),
            client_files: network.trust().client_files(),
            insecure: network.insecure,
            _directory: directory,
        })
    }
}
