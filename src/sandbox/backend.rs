//! What an OCI runtime and an engine's API have in common.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::output::OutputFolder;
use super::spec::{Process, Spec};
use crate::support::error::{Error, Result, error};

/// How many chunks may wait for a slow reader before the program is made to wait too.
const BACKLOG: usize = 16;

/// An image that is ready to run.
pub trait Launcher: Send + Sync {
    fn start(&self, spec: &Spec) -> Result<(Box<dyn Sandbox>, Running)>;
}

/// A container. Dropping it ends its processes and removes every trace of it.
pub trait Sandbox: Send + Sync {
    /// Starts one more process in it.
    fn exec(&self, process: &Process) -> Result<Running>;

    fn usage(&self) -> Usage;

    /// Ends every process. Too early in the start this does nothing, so callers repeat it.
    fn kill(&self);

    /// Does now what dropping would.
    fn remove(&self);

    /// Hands over the regular files in the output directory, once the sandbox has ended.
    fn collect(&self, folder: &mut OutputFolder) -> Result<()>;

    /// The bytes that have been written to the throwaway root.
    fn disk_used(&self) -> u64;
}

/// Whether a prepared image outlives its [`Launcher`], to make the next run fast.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Cached,
    Throwaway,
}

pub struct Running {
    /// Dropping it closes the process's stdin. `None` if the process reads our terminal itself.
    pub stdin: Option<Box<dyn Write + Send>>,
    /// Ends with one [`Event::Exit`].
    pub events: Receiver<Event>,
}

pub enum Event {
    Output(Stream, Vec<u8>),
    /// The status as a shell gives it, or why the process did not start.
    Exit(Result<i32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

/// `None` where this host or engine does not count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub memory: Option<u64>,
    pub peak_memory: Option<u64>,
    pub page_cache: Option<u64>,
    pub cpu_micros: Option<u64>,
    pub processes: Option<u64>,
    pub oom_kills: Option<u64>,
    pub refused_forks: Option<u64>,
}

pub fn event_channel() -> (SyncSender<Event>, Receiver<Event>) {
    mpsc::sync_channel(BACKLOG)
}

pub fn start_failure(complaint: &str) -> Error {
    let cause = complaint.rsplit("unable to start container process: ").next().unwrap_or(complaint);
    let failure = error!(StartFailed, "the program could not be started: {cause}");
    if cause.starts_with("exec /") && cause.contains("no such file") {
        return failure
            .help("the file is there, but the loader or interpreter that it names is not");
    }
    failure
}

/// The complaint of a runtime that made the container and then could not execute its program.
/// Nothing but this line on stderr tells that apart from a program that failed.
pub fn exec_failure(status: i32, stderr: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(stderr).ok()?.trim_end();
    let from_runtime = ["exec /", "exec ./", "exec container process"];
    let matches = from_runtime.iter().any(|start| text.starts_with(start))
        && text.contains(": ")
        && !text.contains('\n');
    (matches && matches!(status, 1 | 255)).then(|| text.to_owned())
}
