//! `ohpack workspace`, which is also the whole of the program when it is called `codex-workspace`.

mod create;
mod exec;
mod ls;
mod reset;
mod rm;
mod settings;
mod tunnel;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use super::{Cli, Context, GlobalArgs};
use crate::support::error::{Result, error};

const LAUNCHER: &str = "codex-workspace";

const EXAMPLES: &str = "Examples (`codex-workspace` and `ohpack workspace` are the same):
  codex-workspace create OWNER/REPO    clone it into a new workspace
  codex-workspace exec NAME            open a shell there
  codex-workspace rm NAME              remove it, after asking

Environment:
  GH_TOKEN, GITHUB_TOKEN    lent to git while a command runs, for GITHUB_HOST alone
  GITHUB_HOST               where OWNER/REPO is [default: github.com]
  CODEX_WORKSPACE_AUTH      where the token comes from: auto, gh, env or none
  CODEX_WORKSPACE_PREFIX    what names start with [default: codex-ws]
  DOCKER_HOST               the engine [default: the one that `docker` uses]";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep an isolated, lasting workspace for a repository on a Docker engine
    #[command(subcommand, after_help = EXAMPLES, disable_help_subcommand = true)]
    Workspace(Action),
}

/// Keep an isolated, lasting workspace for a repository on a Docker engine.
#[derive(Parser)]
#[command(name = LAUNCHER, version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Launcher {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a workspace, and clone repositories into it
    Create(create::Args),
    /// List the workspaces, stopped ones too
    Ls(ls::Args),
    /// Remove a workspace and its volumes
    Rm(rm::Args),
    /// Run a command, or a shell, in a workspace
    Exec(exec::Args),
    /// Put git checkouts back to their remote's branch
    Reset(reset::Args),
    /// Reach a workspace from VS Code or a browser
    Tunnel(tunnel::Args),
}

/// Parses the command line if the program was called by the launcher's name.
pub(super) fn parse_as_launcher(args: &[OsString]) -> Option<Result<Cli, clap::Error>> {
    let as_cli = |Launcher { action, global }| Cli {
        command: super::Command::Workspace(Command::Workspace(action)),
        global,
    };
    let program = Path::new(args.first()?).file_name()?;
    (program == LAUNCHER).then(|| Launcher::try_parse_from(args).map(as_cli))
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Self::Workspace(action) = self;
        match action {
            Action::Create(_) | Action::Reset(_) if context.offline => {
                return Err(error!(Usage, "this pulls and fetches, which --offline rules out"));
            }
            Action::Create(args) => args.run(context)?,
            Action::Ls(args) => args.run(context)?,
            Action::Rm(args) => args.run(context)?,
            Action::Reset(args) => args.run(context)?,
            Action::Exec(args) => return args.run().map(ExitCode::from),
            Action::Tunnel(args) => return args.run(context).map(ExitCode::from),
        }
        Ok(ExitCode::SUCCESS)
    }
}
