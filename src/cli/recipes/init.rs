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
    /// Replace a file that is there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let suite = apt::usable_suite(&source_settings::read());
        let text = match &self.from {
            Some(xml) => SandboxConfig::read(xml)?.to_recipe(&starter::file(&self.path), &suite)?,
            None => starter::text(&suite),
        };
        let path = starter::write(&self.path, &text, self.force)?.display().to_string();
        context.print(&json!({"path": path}), |out| {
            writeln!(out, "wrote {path}; build it with: ohpack build {path} -o oci:image")
        })
    }
}
