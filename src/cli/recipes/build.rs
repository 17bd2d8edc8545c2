//! `ohpack build`

use std::path::PathBuf;

use crate::build::Summary;
use crate::cli::Context;
use crate::cli::execute::CheckFlag;
use crate::cli::outputs::Outputs;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::transport::ImageRef;
use crate::recipe;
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
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        self.outputs.check_platforms(self.platforms.len())?;
        let recipe = self.recipe_args.load(&self.recipe)?;
        let builder = self.recipe_args.builder(context)?;
        let checker = self.check.checker(&builder.transports.store)?;
        let mut built = builder.build(&recipe, self.base.as_ref(), &self.platforms)?;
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
        context.print(&summary, |out| summary.write(out))
    }
}
