//! `ohpack lock`

use std::path::PathBuf;

use serde_json::json;

use crate::build::Locked;
use crate::cli::{Context, recipe_args};
use crate::recipe::lock::Policy;
use crate::recipe::{self, WrittenRecipe};
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const EXAMPLES: &str = "Examples:
  ohpack lock ohpack.toml --platform linux/amd64,linux/arm64
  ohpack lock ohpack.toml --update-package httpx
  ohpack lock ohpack.toml --update";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or a directory that holds ohpack.toml; the lock goes beside it
    #[arg(default_value = recipe::DEFAULT_FILE)]
    recipe: PathBuf,
    /// Resolve everything afresh, and keep no pin
    #[arg(long)]
    update: bool,
    /// Move this package to its newest version that fits, and keep the other pins
    #[arg(long = "update-package", value_name = "NAME", conflicts_with = "update")]
    updated: Vec<String>,
    /// Platforms to pin beside those that the lock has [default for a new lock: the host's]
    #[arg(long = "platform", value_name = "OS/ARCH", value_delimiter = ',')]
    platforms: Vec<Arch>,
    /// Override a value of the recipe, such as git.0.ref=v2
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        if context.offline && !self.updated.is_empty() {
            return Err(error!(Usage, "--update-package has to ask for newer versions")
                .help("leave out --offline"));
        }
        let recipe = WrittenRecipe::load(&self.recipe, &self.overrides)?;
        let policy = if self.update { Policy::Ignore } else { Policy::Extend };
        let builder = recipe_args::builder(
            context.transports()?,
            Default::default(),
            policy,
            context.offline,
        )?;

        let Locked { path, lock, moves } =
            builder.write_lock(&recipe, &self.platforms, &self.updated)?;
        let (path, pins) = (path.display().to_string(), lock.pins().count());
        let platforms = lock.platforms();

        let result = json!({"path": path, "pins": pins, "platforms": platforms, "moved": moves});
        context.print(&result, |out| {
            for moved in &moves {
                match moved.platforms == platforms {
                    true => writeln!(out, "{moved}")?,
                    false => writeln!(out, "{moved} ({})", moved.platforms.join(", "))?,
                }
            }
            if moves.is_empty() && (self.update || !self.updated.is_empty()) {
                writeln!(out, "nothing moved: no newer version fits")?;
            }
            writeln!(out, "wrote {path}: {pins} pins for {}", platforms.join(", "))
        })
    }
}
