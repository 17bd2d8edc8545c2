//! `ohpack verify`

use std::process::ExitCode;

use super::{Context, ImageArgs, print_report};
use crate::inspect::report;
use crate::inspect::verify::Verification;
use crate::oci::transport::Transports;
use crate::support::error::Result;
use crate::support::store::Store;

const EXAMPLES: &str = "Examples:
  ohpack verify oci:image                     every platform of an index
  ohpack verify image.tar --platform arm64 --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("platform", |arg| arg.help("Check one image of an index [default: all]")))]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<ExitCode> {
        // An empty cache, so that what is checked is the source and not our copy of it.
        let scratch = transports.store.scratch()?;
        let empty = Store::at(scratch.path())?.with_limits(transports.store.limits);
        let afresh = context.transports_over(empty)?;
        let transports = if context.offline { transports } else { &afresh };

        let opened = transports.open(&self.image.reference()?)?;
        let verification =
            Verification::of(&opened, self.image.platform.as_ref(), &transports.store)?;
        print_report(context, &verification, verification.failure(), |out| {
            report::findings::verification(out, &verification)
        })
    }
}
