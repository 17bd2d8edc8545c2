//! `ohpack workspace rm`

use serde_json::json;

use super::{Context, settings};
use crate::support::error::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  codex-workspace rm NAME\n  codex-workspace rm --all --yes")]
pub struct Args {
    /// The workspace, with or without its prefix
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// Every workspace that has our label and prefix
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let removed = settings::connect()?.remove(self.name.as_deref(), self.yes)?;
        context.print(&json!({"removed": removed}), |out| {
            removed.iter().try_for_each(|name| writeln!(out, "removed: {name}"))
        })
    }
}
