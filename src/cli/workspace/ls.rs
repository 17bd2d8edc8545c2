//! `ohpack workspace ls`

use std::io::{self, Write};

use super::Context;
use crate::error::Result;
use crate::text;
use crate::workspace::{Summary, Workspaces};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  codex-workspace ls --long\n  codex-workspace ls --json")]
pub struct Args {
    /// Also show the state, repository, image and time of creation
    #[arg(short, long)]
    long: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let workspaces = Workspaces::connect()?.list()?;
        context.print(&workspaces, |out| match self.long {
            true => write_table(out, &workspaces),
            false => {
                workspaces.iter().try_for_each(|workspace| writeln!(out, "{}", workspace.name))
            }
        })
    }
}

fn write_table(out: &mut dyn Write, workspaces: &[Summary]) -> io::Result<()> {
    let mut rows = vec![["NAME", "STATE", "REPO", "IMAGE", "CREATED"].map(text::printable)];
    for Summary { name, state, repo, image, created_at } in workspaces {
        let repo = repo.as_deref().unwrap_or("-");
        rows.push([name, state, repo, image, created_at].map(text::printable));
    }

    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for [cells @ .., last] in &rows {
        for (column, cell) in cells.iter().enumerate() {
            write!(out, "{cell:0$}  ", width(column))?;
        }
        writeln!(out, "{last}")?;
    }
    Ok(())
}
