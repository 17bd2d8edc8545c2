//! `ohpack check`, and the `--check` of the commands that make images.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::Context;
use crate::cli::context::{print, print_json};
use crate::cli::engines::EngineArgs;
use crate::cli::recipe_args;
use crate::oci::transport::ImageRef;
use crate::recipe::lock::Policy;
use crate::sandbox::check::Checker;
use crate::sandbox::check::render::{junit, table};
use crate::sandbox::{Keep, Runner, check};
use crate::support::error::{Context as _, Result, error};
use crate::support::platform::Platform;
use crate::support::staging::StagedFile;
use crate::support::store::Store;

const EXAMPLES: &str = "Examples:
  ohpack check oci:image
  ohpack check oci:image --format junit
  ohpack check oci:image --junit report.xml
  ohpack check oci:image --trace

The status is 1 if anything failed or could not be run. Warnings do not change it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An image that ohpack built
    #[arg(value_name = "IMAGE")]
    image: ImageRef,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write the result to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Which image of an index to check [default: this machine's]
    #[arg(long)]
    platform: Option<Platform>,
    /// Also list the files that bundled programs missed or took from the base
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
    Junit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.trace && matches!(self.format, Format::Junit) {
            return Err(error!(Usage, "JUnit has no place for a trace").help("use --junit FILE"));
        }
        let transports = context.transports()?;
        let runner = self.engine.runner(&self.engine.needs(), &transports.store)?;
        let image = transports.image(&self.image, self.platform.as_ref())?;
        let mut report = check::check(&image, &runner, Keep::Cached).context(|| &self.image)?;
        if self.trace {
            let builder = recipe_args::builder(
                transports,
                Default::default(),
                Policy::Prefer,
                context.offline,
            )?;
            report.trace = Some(check::trace(&image, &runner, &builder).context(|| &self.image)?);
        }

        if let Some(path) = &self.junit {
            let mut staged = StagedFile::beside(path)?;
            junit(&report, &mut staged)?;
            staged.publish(path)?;
        }
        match if context.json { Format::Json } else { self.format } {
            Format::Table => print(|out| table(&report, out))?,
            Format::Json => print_json(&report)?,
            Format::Junit => print(|out| junit(&report, out))?,
        }
        Ok(if report.success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

#[derive(clap::Args)]
pub struct CheckFlag {
    /// Do what `ohpack check` does first, and write nothing that fails
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

impl CheckFlag {
    /// Ask before the work, to learn before it that there is no engine.
    pub fn checker(&self, store: &Store) -> Result<Checker> {
        self.check.then(|| self.runner(store)).transpose().map(Checker)
    }

    pub fn runner(&self, store: &Store) -> Result<Runner> {
        self.engine.runner(&self.engine.needs(), store)
    }
}
