//! Commands that inspect images.

mod cat;
mod diff;
mod extract;
mod inspect;
mod ls;
mod verify;
mod why;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::Serialize;
use serde_json::Value;

use super::Context;
use crate::inspect::ScannedImage;
use crate::oci::image::Image;
use crate::oci::transport::{ImageRef, Transports};
use crate::support::error::{Error, Result};
use crate::support::path::ImagePath;
use crate::support::platform::Platform;
use crate::support::progress;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an image's layers, packages and wasted space, as text, a TUI or a page
    Inspect(inspect::Args),
    /// List an image's files, or one layer's
    Ls(ls::Args),
    /// Print a file of an image
    Cat(cat::Args),
    /// Unpack an image's files into a directory
    Extract(extract::Args),
    /// Compare two images, and say why their digests differ
    Diff(diff::Args),
    /// Say which layer, package and line of the recipe brought a file in
    Why(why::Args),
    /// Check an image's digests, sizes and media types, and its toolbox's libraries
    Verify(verify::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let transports = &context.transports()?;
        match self {
            Self::Inspect(args) => return args.run(context, transports),
            Self::Ls(args) => args.run(context, transports)?,
            Self::Cat(args) => args.run(context, transports)?,
            Self::Extract(args) => args.run(context, transports)?,
            Self::Diff(args) => return args.run(context, transports),
            Self::Why(args) => args.run(context, transports)?,
            Self::Verify(args) => return args.run(context, transports),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints a report that may end in a failure. As JSON the two are one object, and a closed pipe
/// does not turn the failure into a success.
fn print_report(
    context: &Context,
    report: &impl Serialize,
    failure: Option<Error>,
    plain: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<ExitCode> {
    #[derive(Serialize)]
    struct WithFailure<'a, T> {
        #[serde(flatten)]
        report: &'a T,
        #[serde(flatten)]
        failure: Option<Value>,
    }

    let whole = WithFailure { report, failure: failure.as_ref().map(Error::to_json) };
    let printed = context.print(&whole, plain);
    let Some(failure) = failure else { return printed.map(|()| ExitCode::SUCCESS) };
    progress::print(&format!("error: {}", failure.describe()));
    Ok(ExitCode::FAILURE)
}

/// The image that a command reads.
#[derive(clap::Args)]
pub struct ImageArgs {
    /// NAME[:TAG], oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE[:TAG], docker-daemon:NAME,
    /// rootfs:DIR, or a path
    #[arg(value_name = "REF")]
    reference: String,
    /// Which image of an index to take [default: this machine's, or else the first]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
}

impl ImageArgs {
    fn reference(&self) -> Result<ImageRef> {
        self.reference.parse()
    }

    pub fn image(&self, transports: &Transports) -> Result<Image> {
        transports.image(&self.reference()?, self.platform.as_ref())
    }

    fn scan(&self, transports: &Transports) -> Result<ScannedImage> {
        ScannedImage::new(self.image(transports)?, &transports.store)
    }
}

/// A path in an image is bytes, which need not be UTF-8.
fn image_path() -> impl TypedValueParser<Value = ImagePath> {
    OsStringValueParser::new().map(|path: OsString| ImagePath::new(path.as_encoded_bytes()))
}
