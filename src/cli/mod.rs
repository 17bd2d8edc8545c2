//! The command line: one small file for each command, which parses arguments, calls the library
//! and prints. Results go to stdout; progress, warnings and plain errors to stderr.

mod cache;
mod context;
mod distribute;
mod doctor;
mod engines;
mod environment;
mod execute;
mod inspection;
mod log;
mod outputs;
mod recipe_args;
mod recipes;
mod source_settings;
mod variables;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ContextKind;
use clap::{CommandFactory, Parser, Subcommand};

use context::{Context, GlobalArgs};

use crate::support::error::{Error, ErrorKind, Result};
use crate::support::progress;

const EXAMPLES: &str = "Examples:
  ohpack init                                  write ohpack.toml
  ohpack build ohpack.toml -o oci:image        build it into an OCI layout
  ohpack inspect oci:image                     see what is in it
  ohpack run oci:image -- jq -n '6 * 7'        run a command in it";

/// Build a portable toolbox for AI-agent sandboxes, and add it to any container image.
#[derive(Parser)]
#[command(name = "ohpack", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Recipes(recipes::Command),
    #[command(flatten)]
    Distribute(distribute::Command),
    #[command(flatten)]
    Inspection(inspection::Command),
    #[command(flatten)]
    Execute(execute::Command),
    #[command(flatten)]
    Workspace(workspace::Command),
    /// Show the cache's size, or make it smaller
    #[command(subcommand)]
    Cache(cache::Command),
    /// Say what this host can do, and how to fix what it cannot
    Doctor,
    /// Print a script that completes commands in this shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command line in `args`, whose first item is the program's name.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let args: Vec<OsString> = args.into_iter().collect();
    let parsed = workspace::parse_as_launcher(&args).unwrap_or_else(|| Cli::try_parse_from(&args));
    let Cli { command, global } = match parsed {
        Ok(cli) => cli,
        Err(usage) => return report_usage(&usage, &args),
    };

    let json = global.json;
    command.run(&Context::new(global)).unwrap_or_else(|error| report(&error, json))
}

impl Command {
    fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Distribute(command) => return command.run(context),
            Self::Inspection(command) => return command.run(context),
            Self::Execute(command) => return command.run(context),
            Self::Workspace(command) => return command.run(context),
            Self::Recipes(command) => command.run(context)?,
            Self::Cache(command) => command.run(context)?,
            Self::Doctor => doctor::run(context)?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "ohpack", &mut script);
                context::print(|out| out.write_all(&script))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn report(error: &Error, json: bool) -> ExitCode {
    if error.kind() == ErrorKind::ClosedPipe {
        return ExitCode::SUCCESS;
    }
    progress::print(&format!("error: {}", error.describe()));
    if json {
        // The message is on stderr already, should stdout be closed.
        let _ = context::print_json(&error.to_json());
    }
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Interrupted => 130,
        _ => 1,
    })
}

fn report_usage(usage: &clap::Error, args: &[OsString]) -> ExitCode {
    let _ = usage.print();
    if lacks_separator(usage) {
        progress::print("help: put -- before the command to run");
    }
    let wants_json = args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    if wants_json && usage.use_stderr() {
        let text = usage.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let _ = context::print_json(&Error::new(ErrorKind::Usage, cause).to_json());
    }
    ExitCode::from(usage.exit_code() as u8)
}

/// Docker takes the command straight after the image.
fn lacks_separator(usage: &clap::Error) -> bool {
    let said = |kind| usage.get(kind).map(ToString::to_string).unwrap_or_default();
    usage.kind() == clap::error::ErrorKind::UnknownArgument
        && !said(ContextKind::InvalidArg).starts_with('-')
        && said(ContextKind::Usage).contains("-- <COMMAND>")
}
