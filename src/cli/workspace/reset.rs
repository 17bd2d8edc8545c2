//! `ohpack workspace reset`

use super::{Context, settings};
use crate::sandbox::workspace::{RemoteRef, Scope};
use crate::support::error::Result;
use crate::support::text;

const EXAMPLES: &str = "Examples:
  codex-workspace reset repo NAME /work/OWNER/REPO --ref origin/release
  codex-workspace reset work-repos NAME --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    target: Target,
    /// The branch to end on; where it is missing, the remote's default one
    #[arg(long = "ref", global = true, default_value = "origin/main", value_name = "REF")]
    to: RemoteRef,
    /// Do not ask
    #[arg(short, long, global = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Target {
    /// One checkout
    Repo {
        /// The workspace, with or without its prefix
        name: String,
        /// Absolute, or below /work
        #[arg(value_name = "DIR", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        directory: String,
    },
    /// Every checkout below a directory
    WorkRepos {
        /// The workspace, with or without its prefix
        name: String,
        /// Where to look
        #[arg(long, default_value = "/work", value_name = "DIR")]
        root: String,
        /// How far below it a .git may be
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..1000))]
        depth: u32,
    },
    /// The checkout at ~/.private
    PrivateRepo {
        /// The workspace, with or without its prefix
        name: String,
    },
    /// The kits in /opt
    OptRepos {
        /// The workspace, with or without its prefix
        name: String,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let (name, scope) = match self.target {
            Target::Repo { name, directory } => (name, Scope::Repo { directory }),
            Target::WorkRepos { name, root, depth } => (name, Scope::Below { root, depth }),
            Target::PrivateRepo { name } => (name, Scope::Private),
            Target::OptRepos { name } => (name, Scope::Kits),
        };
        let resets = settings::connect()?.get(&name)?.reset(
            &scope,
            &self.to,
            self.yes,
            &settings::auth()?,
        )?;
        context.print(&resets, |out| {
            resets.iter().try_for_each(|reset| {
                let line = format!("reset: {} to {}", reset.path, reset.reached);
                writeln!(out, "{}", text::printable(&line))
            })
        })
    }
}
