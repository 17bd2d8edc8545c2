//! Commands that bring a toolbox to many tasks.

mod mount;
mod overlay;
mod publish;
mod sbom;

use std::process::ExitCode;

use super::Context;
use crate::support::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add one toolbox to many bases; within one registry, none is downloaded
    Overlay(overlay::Args),
    /// Print the mounts that give any container a toolbox, with no new image
    Mount(mount::Args),
    /// Push a recipe for amd64 and arm64, with tags, an SBOM and a signature
    Publish(Box<publish::Args>),
    /// Print the packages of an image's toolbox as CycloneDX
    Sbom(sbom::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Overlay(args) => return args.run(context),
            Self::Mount(args) => args.run(context)?,
            Self::Publish(args) => args.run(context)?,
            Self::Sbom(args) => args.run(context)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
