//! What `-v` and `-vv` show: ohpack's own events, on stderr, with no credentials.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

use crate::support::{progress, redact};

pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(Uptime::default())
        .with_target(false)
        .with_writer(|| Line);
    // Other crates' events can hold headers, and so tokens.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // A program that calls `run` twice, or has a subscriber of its own, keeps the first.
    let _ = tracing_subscriber::registry().with(lines.with_filter(ours)).try_init();
}

/// Is given each event whole.
struct Line;

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        progress::print(&redact::without_credentials(String::from_utf8_lossy(event).trim()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
