//! `ohpack cache`

use std::time::Duration;

use serde_json::json;

use super::{Context, environment};
use crate::support::error::{Result, error};
use crate::support::store::upkeep;
use crate::support::text;

const DAY: u64 = 24 * 60 * 60;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show where the cache is and how large; OHPACK_CACHE_DIR moves it
    Info,
    /// Empty the cache, or trim it to an age or a size
    #[command(after_help = "Example:\n  ohpack cache prune --older-than 30 --max-size 5GB")]
    Prune {
        /// Remove only what has not been used for this many days
        #[arg(long, value_name = "DAYS", value_parser = parse_days)]
        older_than: Option<u32>,
        /// Keep what was used last, up to this size (such as 5GB)
        #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
        max_size: Option<u64>,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let location = environment::cache_directory()?;
        match self {
            Self::Info => {
                let upkeep::Usage { entries, bytes } = upkeep::usage(&location);
                let path = location.display().to_string();
                context.print(&json!({"path": path, "entries": entries, "bytes": bytes}), |out| {
                    writeln!(out, "{path}: {} in {entries} entries", text::size(bytes))
                })
            }
            Self::Prune { older_than, max_size } => {
                let max_age = older_than.map(|days| Duration::from_secs(u64::from(days) * DAY));
                let limits = upkeep::Limits { max_age, max_bytes: max_size };
                let upkeep::Pruned { removed, spared } = upkeep::prune(&location, &limits)?;
                let result = json!({
                    "removed_entries": removed.entries, "removed_bytes": removed.bytes,
                    "spared_entries": spared.entries, "spared_bytes": spared.bytes,
                });
                context.print(&result, |out| {
                    let size = |it: &upkeep::Usage| text::size(it.bytes);
                    writeln!(out, "removed {} in {} entries", size(&removed), removed.entries)?;
                    if spared.entries > 0 {
                        writeln!(out, "spared {} that is in use or mounted", size(&spared))?;
                    }
                    Ok(())
                })
            }
        }
    }
}

fn parse_days(text: &str) -> Result<u32> {
    text.parse().map_err(|_| error!(Usage, "expected a number of days with no unit, such as 30"))
}
