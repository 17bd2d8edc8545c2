//! `ohpack lock`

use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, recipe_args};
use crate::recipe::lock::Policy;
use crate::recipe::{self, WrittenRecipe};
use crate::support::error::Result;
use crate::support::platform::Arch;

const EXAMPLES: &str = "Examples:
  ohpack lock ohpack.toml --platform linux/amd64,linux/arm64
  ohpack lock ohpack.toml --update";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or a directory that holds ohpack.toml; the lock goes beside it
    #[arg(default_value = recipe::DEFAULT_FILE)]
    recipe: PathBuf,
    /// Resolve everything afresh, and not only what the recipe has changed
    #[arg(long)]
    update: bool,
    /// Platforms to pin beside those that the lock has [default for a new lock: the host's]
    #[arg(long = "platform", value_name = "OS/ARCH", value_delimiter = ',')]
    platforms: Vec<Arch>,
    /// Override a value of the recipe, such as git.0.ref=v2
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let recipe = WrittenRecipe::load(&self.recipe, &self.overrides)?;
        let policy = if self.update { Policy::Ignore } else { Policy::Extend };
        let builder = recipe_args::builder(
            context.transports()?,
            Default::default(),
            policy,
            context.offline,
        )?;

        let (path, lock) = builder.write_lock(&recipe, &self.platforms)?;
        let (path, pins, platforms) = (path.display().to_string(), lock.pins(), lock.platforms());
        context.print(&json!({"path": path, "pins": pins, "platforms": platforms}), |out| {
            writeln!(out, "wrote {path}: {pins} pins for {}", platforms.join(", "))
        })
    }
}
