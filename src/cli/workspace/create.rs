//! `ohpack workspace create`

use super::Context;
use crate::sandbox::workspace::{Plan, Request, Workspaces};
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  codex-workspace create OWNER/REPO OWNER/OTHER
  codex-workspace create --no-work-repos --name scratchpad
  codex-workspace create --image alpine:3.22 --toolbox OWNER/REPO";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    request: Request,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let plan = Plan::new(self.request)?;
        let created = Workspaces::connect()?.create(&plan, || context.transports())?;
        context.print(&created, |out| {
            writeln!(out, "workspace: {}", created.workspace)?;
            if let Some(repo) = &created.repo {
                writeln!(out, "repo: {repo}")?;
            }
            writeln!(out, "path: {}", created.path)
        })
    }
}
