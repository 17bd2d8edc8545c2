//! `ohpack why`

use super::{Context, ImageArgs, image_path};
use crate::inspect::report;
use crate::inspect::why::Why;
use crate::oci::transport::Transports;
use crate::support::error::Result;
use crate::support::path::ImagePath;

const EXAMPLES: &str = "Examples:
  ohpack why oci:image libsoftokn3.so
  ohpack why oci:image typing-extensions
  ohpack why debian:trixie /usr/bin/perl";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
    /// A path in the image, a name that only one file has, or a package of its toolbox
    #[arg(value_parser = image_path())]
    path: ImagePath,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<()> {
        let why = Why::of(&self.image.scan(transports)?, &self.path)?;
        context.print(&why, |out| report::findings::why(out, &why))
    }
}
