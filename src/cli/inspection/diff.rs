//! `ohpack diff`

use std::process::ExitCode;

use super::{Context, print_report};
use crate::inspect::ScannedImage;
use crate::inspect::diff::Diff;
use crate::inspect::report;
use crate::oci::transport::Transports;
use crate::support::error::{Context as _, Result, error};
use crate::support::platform::Platform;

const EXAMPLES: &str = "Examples:
  ohpack diff oci:image:v1 oci:image:v2
  ohpack diff alpine:3.22 oci:overlaid      shows that nothing of the base changed
  ohpack diff first.tar second.tar --times --exit-code";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The older image, or the base
    #[arg(value_name = "A")]
    before: String,
    /// The newer image, or the overlay
    #[arg(value_name = "B")]
    after: String,
    /// Which image of an index to take [default: this machine's, or else the first]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
    /// List each file in a directory that was added or removed whole
    #[arg(short, long)]
    all: bool,
    /// Count a file as changed if only its modification time differs
    #[arg(long)]
    times: bool,
    /// Fail if the digests differ
    #[arg(long)]
    exit_code: bool,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<ExitCode> {
        let open = |text: &str| -> Result<_> {
            let opened = transports.open(&text.parse()?)?;
            Ok((opened.image(self.platform.as_ref()).context(|| text)?, opened))
        };
        let ((before, old), (after, new)) = (open(&self.before)?, open(&self.after)?);

        // One after the other, so that a layer of both is read once.
        let before = ScannedImage::new(before, &transports.store)?;
        let after = ScannedImage::new(after, &transports.store)?;
        let mut diff = Diff::between(&before, &after, self.times)?;
        if diff.identical && self.platform.is_none() {
            diff.compare_indexes(&old, &new);
        }

        let failure =
            (self.exit_code && !diff.identical).then(|| error!(Check, "the images differ"));
        print_report(context, &diff, failure, |out| report::diff::write(out, &diff, self.all))
    }
}
