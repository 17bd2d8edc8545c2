//! `ohpack build`

use std::path::PathBuf;

use serde::Serialize;

use crate::build::Summary;
use crate::cli::Context;
use crate::cli::execute::CheckFlag;
use crate::cli::outputs::Outputs;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::transport::ImageRef;
use crate::recipe;
use crate::sandbox::check::{Access, smoke};
use crate::support::error::Result;
use crate::support::platform::Arch;
use crate::support::progress;

const EXAMPLES: &str = "Examples:
  ohpack build ohpack.toml -o oci:image
  ohpack build ohpack.toml --base alpine:3.22 -t sandbox --load
  ohpack build ohpack.toml -o dir:toolbox
  ohpack build ohpack.toml --platform linux/amd64,linux/arm64 -t registry.example/sandbox --push";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or a directory that holds ohpack.toml
    #[arg(default_value = recipe::DEFAULT_FILE)]
    recipe: PathBuf,
    /// The image to build on, in place of the recipe's
    #[arg(long, value_name = "REF")]
    base: Option<ImageRef>,
    /// linux/amd64, linux/arm64 or both [default: the host's]
    #[arg(long = "platform", value_name = "OS/ARCH", value_delimiter = ',')]
    platforms: Vec<Arch>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    recipe_args: RecipeArgs,
    #[command(flatten)]
    check: CheckFlag,
    /// Start each command of the named packages, and warn of the packages' files that it misses
    #[arg(long)]
    smoke: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    smoke: Option<Vec<Access>>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        self.outputs.check_platforms(self.platforms.len())?;
        let recipe = self.recipe_args.load(&self.recipe)?;
        let builder = self.recipe_args.builder(context)?;
        let checker = self.check.checker(&builder.transports.store)?;
        let tracing =
            self.smoke.then(|| self.check.runner(&builder.transports.store)).transpose()?;
        let mut built = builder.build(&recipe, self.base.as_ref(), &self.platforms)?;
        let smoke = tracing.map(|it| smoke(&built.artifact, &recipe, &it, &builder)).transpose()?;
        checker.require_pass(&built.artifact)?;
        built.artifact = self.outputs.shape(built.artifact, &builder.writer)?;

        let written = self.outputs.write(
            &built.artifact,
            &recipe.name,
            &builder.transports,
            &builder.writer,
        )?;
        if self.outputs.is_nowhere() {
            progress::note(
                "the layers are only in the cache; keep the image with -o, --load or --push",
            );
        }
        let summary = Summary::new(&built, written);
        context.print(&Report { summary: &summary, smoke }, |out| summary.write(out))
    }
}
