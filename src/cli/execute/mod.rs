//! Commands that run code in images.

mod check;
mod limits;
mod run;
mod serve;
mod templates;

use std::process::ExitCode;

pub use check::CheckFlag;

use super::Context;
use crate::support::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a command or Python code in an image, in a throwaway sandbox with limits
    Run(Box<run::Args>),
    /// Run the checks that an image records, and see how it fits its base
    Check(check::Args),
    /// Serve sandboxes to E2B's SDK, on this machine
    Serve(serve::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Run(args) => args.run(context),
            Self::Check(args) => args.run(context),
            Self::Serve(args) => args.run(context),
        }
    }
}
