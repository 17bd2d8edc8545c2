//! Commands that look inside images.

mod cat;
mod extract;
mod ls;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::builder::{OsStringValueParser, TypedValueParser};

use super::Context;
use crate::error::Result;
use crate::image::Image;
use crate::inspect::Surveyed;
use crate::path::ImagePath;
use crate::platform::Platform;
use crate::transport::{ImageRef, Transports};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List an image's files, or one layer's
    Ls(ls::Args),
    /// Print a file of an image
    Cat(cat::Args),
    /// Unpack an image's files into a directory
    Extract(extract::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let transports = &context.transports()?;
        match self {
            Self::Ls(args) => args.run(context, transports)?,
            Self::Cat(args) => args.run(context, transports)?,
            Self::Extract(args) => args.run(context, transports)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The image that a command looks at.
#[derive(clap::Args)]
struct Subject {
    /// NAME[:TAG], oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE[:TAG], docker-daemon:NAME,
    /// rootfs:DIR, or a path
    #[arg(value_name = "REF")]
    reference: String,
    /// Which image of an index to take [default: this machine's, or else the first]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
}

impl Subject {
    fn reference(&self) -> Result<ImageRef> {
        self.reference.parse()
    }

    fn image(&self, transports: &Transports) -> Result<Image> {
        transports.image(&self.reference()?, self.platform.as_ref())
    }

    fn survey(&self, transports: &Transports) -> Result<Surveyed> {
        Surveyed::new(self.image(transports)?, &transports.store)
    }
}

/// A path in an image is bytes, which need not be UTF-8.
fn image_path() -> impl TypedValueParser<Value = ImagePath> {
    OsStringValueParser::new().map(|path: OsString| ImagePath::new(path.as_encoded_bytes()))
}
