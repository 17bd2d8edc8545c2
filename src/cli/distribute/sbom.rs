//! `ohpack sbom`

use crate::build::sbom;
use crate::cli::context::{Context, print_json};
use crate::cli::look::Subject;
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  ohpack sbom oci:image > sbom.cdx.json
  ohpack sbom registry.example/team/toolbox --platform linux/arm64";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let transports = context.transports()?;
        let image = self.subject.image(&transports)?;
        let digest = image.digest();
        print_json(&sbom::describe(&[image], digest, &transports.store)?)
    }
}
