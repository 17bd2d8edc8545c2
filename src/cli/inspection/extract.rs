//! `ohpack extract`

use std::path::PathBuf;

use super::{Context, ImageArgs, image_path};
use crate::oci::layer::Extracted;
use crate::oci::transport::Transports;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::{progress, text};

const EXAMPLES: &str = "Examples:
  ohpack extract oci:image rootfs
  ohpack extract oci:image out /etc /openhands/bin      only these, as out/etc and so on";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
    /// A new or empty directory
    #[arg(value_name = "DIR")]
    destination: PathBuf,
    /// What to unpack [default: everything]
    #[arg(value_name = "PATH", value_parser = image_path())]
    paths: Vec<ImagePath>,
    /// Leave out the layers above this one; the lowest is 0
    #[arg(long, value_name = "N")]
    layer: Option<usize>,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<()> {
        let scanned = self.image.scan(transports)?.up_to(self.layer)?;
        let extracted = scanned.extract(&self.paths, &self.destination)?;

        let Extracted { entries, bytes, devices_left_out, attributes_left_out } = extracted;
        if devices_left_out > 0 {
            progress::note(format_args!("device nodes left out: {devices_left_out}"));
        }
        if attributes_left_out > 0 {
            progress::warn(format_args!(
                "owners and extended attributes that could not be set here: {attributes_left_out}"
            ));
        }
        context.print(&extracted, |out| {
            let (size, destination) = (text::size(bytes), self.destination.display());
            writeln!(out, "{destination}: {size} in {entries} entries")
        })
    }
}
