//! `ohpack workspace ls`

use std::io::{self, Write};

use super::{Context, settings};
use crate::inspect::report::table::{self, Align};
use crate::sandbox::workspace::Summary;
use crate::support::error::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  codex-workspace ls --long\n  codex-workspace ls --json")]
pub struct Args {
    /// Also show the state, repository, image and time of creation
    #[arg(short, long)]
    long: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let workspaces = settings::connect()?.list()?;
        context.print(&workspaces, |out| match self.long {
            true => write_table(out, &workspaces),
            false => {
                workspaces.iter().try_for_each(|workspace| writeln!(out, "{}", workspace.name))
            }
        })
    }
}

fn write_table(out: &mut dyn Write, workspaces: &[Summary]) -> io::Result<()> {
    let mut rows = vec![["NAME", "STATE", "REPO", "IMAGE", "CREATED"]];
    for Summary { name, state, repo, image, created_at } in workspaces {
        rows.push([name, state, repo.as_deref().unwrap_or("-"), image, created_at]);
    }
    table::write(out, "", [Align::Left; 5], rows.into_iter().map(|row| row.map(str::to_owned)))
}
