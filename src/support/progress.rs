//! Progress and warnings on stderr: bars on a terminal, plain lines anywhere else.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::support::text;

static QUIET: AtomicBool = AtomicBool::new(false);

/// There is one stderr, and so one set of bars. Until [`show_bars`] is called, there are none.
static BARS: OnceLock<MultiProgress> = OnceLock::new();

pub fn show_bars() {
    BARS.get_or_init(MultiProgress::new);
}

/// Silences everything but warnings.
pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

pub fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        print(&message.to_string());
    }
}

pub fn warn(message: impl Display) {
    print(&format!("warning: {message}"));
}

/// Writes to stderr around the bars. A closed stderr is no reason to stop.
pub fn print(message: &str) {
    let line = text::printable_lines(message) + "\n";
    let write = || drop(io::stderr().write_all(line.as_bytes()));
    match BARS.get() {
        Some(bars) => bars.suspend(write),
        None => write(),
    }
}

/// One step of work. Its bar disappears when it is dropped; [`Task::finish`] leaves a line.
pub struct Task {
    label: String,
    bar: ProgressBar,
    started: Instant,
}

impl Task {
    pub fn bytes(label: impl Display, total: u64) -> Self {
        let template = "{msg:36!} {wide_bar} {decimal_bytes:>10}/{decimal_total_bytes:10}";
        Self::start(label, total, template)
    }

    pub fn items(label: impl Display, total: usize) -> Self {
        Self::start(label, total as u64, "{msg:36!} {wide_bar} {pos:>10}/{len:10}")
    }

    pub fn spinner(label: impl Display) -> Self {
        Self::start(label, 0, "{msg} {spinner}")
    }

    fn start(label: impl Display, total: u64, template: &str) -> Self {
        let label = text::printable(&label.to_string()).into_owned();
        let bar = match BARS.get() {
            Some(bars) if !QUIET.load(Ordering::Relaxed) => {
                let style = ProgressStyle::with_template(template).expect("templates are constant");
                let bar = bars.add(ProgressBar::new(total).with_style(style));
                bar.set_message(label.clone());
                bar.enable_steady_tick(Duration::from_millis(100));
                bar
            }
            _ => ProgressBar::hidden(),
        };
        Self { label, bar, started: Instant::now() }
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
    }

    /// Advances by every byte that is read.
    pub fn track<R: Read>(&self, reader: R) -> impl Read + use<R> {
        self.bar.wrap_read(reader)
    }

    pub fn finish(self, outcome: impl Display) {
        self.bar.finish_and_clear();
        let seconds = self.started.elapsed().as_secs_f64();
        note(format_args!("{}: {outcome} ({seconds:.1} s)", self.label));
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
