//! `ohpack sbom`

use crate::build::sbom;
use crate::cli::context::{Context, print_json};
use crate::cli::inspection::ImageArgs;
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  ohpack sbom oci:image > sbom.cdx.json
  ohpack sbom registry.example/team/toolbox --platform linux/arm64";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let transports = context.transports()?;
        let image = self.image.image(&transports)?;
        let digest = image.digest();
        print_json(&sbom::describe(&[image], digest, &transports.store)?)
    }
}
