//! Signing through `cosign`, which reads a key's password from `COSIGN_PASSWORD`.

use std::process::Command;

use crate::oci::image::Name;
use crate::oci::transport::registry::Registries;
use crate::support::error::{ErrorKind, Result};
use crate::support::program;
use crate::support::progress::Task;

const SUPPLY: &str = "install cosign 3, as with `micromamba install -c conda-forge cosign`";

pub enum Signer {
    /// With the identity that CI or a browser vouches for, recorded in Sigstore's public log.
    Keyless,
    /// A file, `env://NAME` or a KMS URI. Unless `logged`, only the registry is contacted.
    Key { key: String, logged: bool },
}

impl Signer {
    /// Finds what would stop the signing before there is anything to sign.
    pub fn preflight(&self) -> Result<()> {
        match self {
            Self::Keyless => cosign(Command::new("cosign").arg("version")),
            Self::Key { key, .. } => {
                cosign(Command::new("cosign").arg("public-key").arg(format!("--key={key}")))
            }
        }
    }

    /// Signs an index, and each image in it.
    pub fn sign(&self, image: &Name, registries: &Registries) -> Result<()> {
        let mut command = Command::new("cosign");
        command.args(["sign", "--yes", "--recursive"]);
        if let Self::Key { key, logged } = self {
            command.arg(format!("--key={key}"));
            if !logged {
                command.args(["--use-signing-config=false", "--tlog-upload=false"]);
            }
        }

        let access = registries.export_access(&image.repository)?;
        command.envs(access.docker_config.iter().map(|directory| ("DOCKER_CONFIG", directory)));
        if access.insecure {
            command.args(["--allow-insecure-registry", "--allow-http-registry"]);
        } else if let Some(ca_file) = &access.ca_file {
            command.arg("--registry-cacert").arg(ca_file);
        }
        if let Some((certificate, key)) = &access.client_files {
            command.arg("--registry-client-cert").arg(certificate);
            command.arg("--registry-client-key").arg(key);
        }

        let task = Task::spinner("cosign");
        cosign(command.arg(image.to_string()))?;
        task.finish("signed");
        Ok(())
    }
}

fn cosign(command: &mut Command) -> Result<()> {
    program::output(command, SUPPLY).map(drop).map_err(|failure| match failure.kind() {
        ErrorKind::MissingProgram => failure,
        _ => failure.with_kind(ErrorKind::ProgramFailed).help(
            "no tag has moved; check the key and COSIGN_PASSWORD, and that cosign is version 3",
        ),
    })
}
