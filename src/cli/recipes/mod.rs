//! Commands that work on recipes.

mod build;
mod init;
mod lock;
mod tools;

use super::{Context, context};
use crate::recipe::Document;
use crate::support::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a recipe into an image
    Build(build::Args),
    /// Write a recipe to start from
    Init(init::Args),
    /// Pin a recipe's packages, commits and base by hash
    Lock(lock::Args),
    /// List the built-in tool definitions, or print one
    Tools(tools::Args),
    /// Print the JSON Schema of recipes, for editors
    Schema,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Build(args) => args.run(context),
            Self::Init(args) => args.run(context),
            Self::Lock(args) => args.run(context),
            Self::Tools(args) => args.run(context),
            Self::Schema => context::print_json(&schemars::schema_for!(Document)),
        }
    }
}
