//! `run_code`: one IPython in each sandbox, started by the first cell and kept for the next.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::http_error;
use super::instance::{Instance, Variables};
use super::metrics::{ErrorCounts, type_name};
use crate::sandbox::{Child, Ending, Signal, Stream, Supervision};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;

const SCRIPT: &str = "/.ohpack/kernel.py";
const FIRST_THAT_EXISTS: &str = r#"for python; do
    command -v "$python" >/dev/null && exec "$python" "$0"
done
echo "this image has no Python" >&2; exit 127"#;

const END: &[u8] = br#"{"type": "end_of_execution"}"#;
const ERROR: &[u8] = br#"{"type": "error""#;

/// How long an interrupted cell has to end before its kernel is killed.
const GRACE: Duration = Duration::from_secs(3);
const MAX_STDERR: usize = 4000;

pub fn script() -> (ImagePath, Vec<u8>) {
    (ImagePath::new(SCRIPT), include_bytes!("guest/kernel.py").to_vec())
}

pub struct Kernel {
    interpreters: Vec<String>,
    process: Arc<Mutex<Option<Process>>>,
}

/// The right to run the next cell.
pub struct Turn(OwnedMutexGuard<Option<Process>>);

struct Process {
    child: Child,
    /// The start of an event whose end has not come yet.
    unfinished: Vec<u8>,
}

pub struct Cell {
    pub code: String,
    pub variables: Variables,
    pub max_output: u64,
    /// Gets the events, a line each. Closing it interrupts the cell.
    pub client: UnboundedSender<Bytes>,
}

impl Kernel {
    pub fn new(interpreters: Vec<String>) -> Self {
        Self { interpreters, process: Arc::default() }
    }

    pub async fn turn(&self) -> Turn {
        Turn(self.process.clone().lock_owned().await)
    }

    pub fn execute(
        &self,
        Turn(mut process): Turn,
        instance: &Instance,
        cell: &Cell,
        errors: &ErrorCounts,
    ) {
        let started = process.take().map_or_else(|| self.start(instance), Ok);
        match started.and_then(|started| started.run(instance, cell, errors)) {
            Ok(survivor) => *process = Some(survivor),
            Err(fault) => {
                let fault = if instance.is_over() {
                    http_error::sandbox_not_found(&instance.id)
                } else {
                    fault
                };
                errors.count(fault.kind());
                let _ = cell.client.send(error_event(&fault));
            }
        }
    }

    /// Lets go of the process of a sandbox that has been removed.
    pub fn forget(&self) {
        if let Ok(mut process) = self.process.try_lock() {
            process.take();
        }
    }

    fn start(&self, instance: &Instance) -> Result<Process> {
        let launcher =
            [&instance.session.shell, "-c", FIRST_THAT_EXISTS, SCRIPT].map(str::to_owned);
        let process = instance.process([&launcher, &self.interpreters[..]].concat(), None);
        Ok(Process { child: instance.session.spawn(&process)?, unfinished: Vec::new() })
    }
}

impl Process {
    /// Gives the process back if it can run another cell.
    fn run(mut self, instance: &Instance, cell: &Cell, errors: &ErrorCounts) -> Result<Self> {
        let request = json!({"code": cell.code, "env_vars": cell.variables}).to_string() + "\n";
        let mut stdin = self.child.stdin.take();

        let (ending, finished, stderr) = std::thread::scope(|scope| {
            // A kernel that does not read has died, as following it will show.
            let stdin = stdin.as_mut();
            scope.spawn(|| {
                stdin.map(|stdin| stdin.write_all(request.as_bytes()).and(stdin.flush()))
            });
            self.follow(instance, cell, errors)
        });
        self.child.stdin = stdin;

        let cause = match ending.fault {
            None if finished => return Ok(self),
            Some(fault) if finished && fault.kind() == ErrorKind::Timeout => {
                errors.count(ErrorKind::Timeout);
                return Ok(self);
            }
            Some(fault) => fault,
            None if stderr.contains("'IPython'") || ending.status == Some(127) => {
                return Err(error!(Unsupported, "run_code needs Python and IPython in the image")
                    .help("use the template code-interpreter-v1"));
            }
            None => {
                let status = ending.status.unwrap_or_default();
                error!(ProgramFailed, "Python exited with status {status}\n{stderr}")
            }
        };
        instance.session.signal(self.child.pid, Signal::Kill);
        Err(cause.context("the cells' state is lost"))
    }

    /// Also says whether the cell came to its end, and what Python itself wrote to stderr.
    fn follow(
        &mut self,
        instance: &Instance,
        cell: &Cell,
        errors: &ErrorCounts,
    ) -> (Ending, bool, String) {
        let interrupted = OnceLock::new();
        let supervision = Supervision {
            timeout: None,
            max_output: Some(cell.max_output),
            wanted: &|| match cell.client.is_closed() {
                true => Err(error!(Timeout, "the client stopped waiting for the cell")),
                false => Ok(()),
            },
            signal: &|| match interrupted.get() {
                None if cell.client.is_closed() => {
                    interrupted.get_or_init(Instant::now);
                    Some(Signal::Interrupt)
                }
                Some(since) if since.elapsed() < GRACE => None,
                _ => Some(Signal::Kill),
            },
        };

        let Self { child, unfinished } = self;
        let (mut finished, mut stderr) = (false, Vec::new());
        let ending = instance.session.follow(child, &supervision, |stream, chunk: &[u8]| {
            match stream {
                Stream::Stdout => finished = relay(unfinished, chunk, cell, errors),
                Stream::Stderr => stderr.extend(chunk.iter().take(MAX_STDERR - stderr.len())),
            }
            Ok(if finished { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        (ending, finished, String::from_utf8_lossy(&stderr).trim().to_owned())
    }
}

/// Passes on whole lines only. True if one of them ended the cell.
fn relay(unfinished: &mut Vec<u8>, chunk: &[u8], cell: &Cell, errors: &ErrorCounts) -> bool {
    let mut finished = false;
    for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
        unfinished.extend_from_slice(piece);
        if !piece.ends_with(b"\n") {
            break;
        }

        let line = std::mem::take(unfinished);
        if line.starts_with(ERROR) && !cell.client.is_closed() {
            errors.count(ErrorKind::ProgramFailed);
        }
        finished |= line.starts_with(END);
        let _ = cell.client.send(line.into());
    }
    finished
}

fn error_event(fault: &Error) -> Bytes {
    let (name, value) = (type_name(fault.kind()), http_error::message(fault));
    format!("{}\n", json!({"type": "error", "name": name, "value": value, "traceback": ""})).into()
}
