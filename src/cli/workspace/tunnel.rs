//! `ohpack workspace tunnel`

use super::{Context, settings};
use crate::sandbox::workspace::TunnelName;
use crate::support::error::Result;
use crate::support::text;

const EXAMPLES: &str = "Examples:
  codex-workspace tunnel NAME --local --detach   print the address of an editor for your browser
  codex-workspace tunnel NAME --name laptop      VS Code's tunnel, if the image has `code`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The workspace, with or without its prefix
    #[arg(value_name = "NAME")]
    workspace: String,
    /// The tunnel's name, of up to 20 characters [env: CODEX_WORKSPACE_TUNNEL_NAME]
    #[arg(long, value_name = "TUNNEL")]
    name: Option<TunnelName>,
    /// Leave it running in the background
    #[arg(long)]
    detach: bool,
    /// Serve the image's openvscode-server on a loopback port, behind a token
    #[arg(long, conflicts_with = "name")]
    local: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<u8> {
        if self.local {
            return self.serve_editor(context);
        }
        let name = match self.name {
            None => settings::parsed("CODEX_WORKSPACE_TUNNEL_NAME")?,
            given => given,
        };
        settings::connect()?.get(&self.workspace)?.tunnel(name, self.detach)
    }

    fn serve_editor(&self, context: &Context) -> Result<u8> {
        let workspaces = settings::connect()?;
        let workspace = workspaces.get(&self.workspace)?;
        let editor = workspace.open_editor()?;
        context.print(&editor, |out| writeln!(out, "url: {}", text::printable(&editor.url)))?;
        if self.detach || editor.already_running {
            Ok(0)
        } else {
            workspace.wait_for_editor(&editor)
        }
    }
}
