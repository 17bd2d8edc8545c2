//! `ohpack init`

use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, source_settings};
use crate::recipe::{self, starter};
use crate::sandbox::SandboxConfig;
use crate::source::apt;
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  ohpack init
  ohpack init --tools mini-swe-agent,harbor
  ohpack init review-bot
  ohpack init --from sandbox.xml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, or a directory to write ohpack.toml in
    #[arg(default_value = recipe::DEFAULT_FILE)]
    path: PathBuf,
    /// Start from this sandbox_config XML
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Write a recipe of just these, such as claude-code or codex@1.2.3; `ohpack tools` lists them
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', conflicts_with = "from")]
    tools: Vec<String>,
    /// Replace a file that is there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let suite = apt::usable_suite(&source_settings::read());
        let text = match &self.from {
            Some(xml) => SandboxConfig::read(xml)?.to_recipe(&starter::file(&self.path), &suite)?,
            None if self.tools.is_empty() => starter::text(&suite),
            None => starter::of_tools(&self.tools, &suite)?,
        };
        let path = starter::write(&self.path, &text, self.force)?.display().to_string();
        context.print(&json!({"path": path}), |out| {
            writeln!(out, "wrote {path}; build it with: ohpack build {path} -o oci:image")
        })
    }
}
