//! `ohpack tools`

use serde_json::json;

use crate::cli::Context;
use crate::recipe::builtin;
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  ohpack tools
  ohpack tools chromium > my-chromium.toml      then: tools = [\"./my-chromium.toml\"]";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print this definition, to read or to copy
    name: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(name) = self.name {
            let text = builtin::require_tool(&name)?.text;
            return context
                .print(&json!({"name": name, "definition": text}), |out| write!(out, "{text}"));
        }

        let tools = builtin::tools()?;
        context.print(&tools, |out| {
            tools
                .iter()
                .try_for_each(|tool| writeln!(out, "{:<24} {}", tool.name, tool.description))
        })
    }
}
