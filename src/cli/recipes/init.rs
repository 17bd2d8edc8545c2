//! `ohpack init`

use std::path::PathBuf;

use serde_json::json;

use crate::cli::Context;
use crate::error::Result;
use crate::recipe::{self, starter};
use crate::source::apt;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or a directory to write ohpack.toml in
    #[arg(default_value = recipe::DEFAULT_FILE)]
    path: PathBuf,
    /// Replace a file that is there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let text = starter::text(&apt::reachable_suite());
        let path = starter::write(&self.path, &text, self.force)?.display().to_string();
        context.print(&json!({"path": path}), |out| {
            writeln!(out, "wrote {path}; build it with: ohpack build {path} -o oci:image")
        })
    }
}
