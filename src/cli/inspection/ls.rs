//! `ohpack ls`

use super::{Context, ImageArgs, image_path};
use crate::inspect::report::listing::{self, Form};
use crate::oci::transport::Transports;
use crate::support::error::Result;
use crate::support::path::ImagePath;

const EXAMPLES: &str = "Examples:
  ohpack ls oci:image /etc -l
  ohpack ls image.tar --tree /openhands/bin
  ohpack ls alpine:3.22 -R --layer 0 --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
    /// A directory or file in the image
    #[arg(default_value = "/", value_parser = image_path())]
    path: ImagePath,
    /// Show mode, owner, size, layer and link target
    #[arg(short, long)]
    long: bool,
    /// List everything below, by full path
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Draw everything below as a tree
    #[arg(long, conflicts_with = "recursive")]
    tree: bool,
    /// List this layer's own entries, whiteouts included; the lowest is 0
    #[arg(long, value_name = "N")]
    layer: Option<usize>,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<()> {
        let scanned = self.image.scan(transports)?;
        let listed = scanned.list(&self.path, self.layer, self.recursive || self.tree)?;

        let form = match (self.tree, self.recursive) {
            (true, _) => Form::Tree,
            (_, true) => Form::Paths,
            _ => Form::Names,
        };
        context.print(&listed.rows, |out| listing::write(out, &listed, form, self.long))
    }
}
