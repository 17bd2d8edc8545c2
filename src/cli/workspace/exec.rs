//! `ohpack workspace exec`

use super::settings;
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  codex-workspace exec NAME                          a shell
  codex-workspace exec NAME git -C OWNER/REPO pull
  echo 'print(6 * 7)' | codex-workspace exec NAME python3";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Run as root
    #[arg(long, conflicts_with = "user")]
    root: bool,
    /// Run as this user [default: codex]
    #[arg(short, long)]
    user: Option<String>,
    /// The workspace, with or without its prefix
    name: String,
    /// The command, which starts in /work [default: zsh, bash or sh]
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let user = if self.root { Some("0") } else { self.user.as_deref() };
        settings::connect()?.get(&self.name)?.exec(user, &self.command, &settings::auth()?)
    }
}
