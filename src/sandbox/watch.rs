//! Following a process to its end, stopping it at the first limit it meets, and naming that limit.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::backend::{Event, Sandbox, Stream, Usage};
use super::interrupt;
use super::spec::Limits;
use crate::error::{Error, Result, error};
use crate::text;

const TICK: Duration = Duration::from_millis(50);

/// What programs say when a fork is refused. Used only where refusals are not counted.
const FORK_COMPLAINTS: [&str; 4] =
    ["Resource temporarily unavailable", "can't fork", "Cannot fork", "can't start new thread"];
const STDERR_TAIL: usize = 1024;

pub struct Watch<'a> {
    pub sandbox: &'a dyn Sandbox,
    pub limits: &'a Limits,
    /// The counters from before the process started.
    pub baseline: Usage,
    pub timeout: Option<Duration>,
    /// For each stream.
    pub max_output: Option<u64>,
    /// Ends the process and all that it started. Called until that has happened.
    pub stop: &'a (dyn Fn() + Sync),
}

pub struct Ending {
    /// `None` if the process never started.
    pub status: Option<i32>,
    /// A limit, an interruption or a failure to start. A status other than 0 is not one of them.
    pub fault: Option<Error>,
    /// The streams that went over the cap.
    pub cut: Vec<Stream>,
    pub peak_memory: Option<u64>,
}

impl Watch<'_> {
    /// Hands output to `sink`, whose failure stops the process. The limits are watched from
    /// another thread, so they hold while `sink` is blocked.
    pub fn follow(
        &self,
        events: &Receiver<Event>,
        mut sink: impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Ending {
        let fault = OnceLock::new();
        let mut tally = Tally::default();

        let (exit, sampled_peak) = thread::scope(|scope| {
            let (following, ended) = mpsc::channel::<()>();
            let fault = &fault;
            let guard = scope.spawn(move || self.guard(&ended, fault));

            let exit = loop {
                match events.recv() {
                    Ok(Event::Output(stream, chunk)) => {
                        if let Err(cause) = tally.pass(stream, &chunk, self.max_output, &mut sink) {
                            let _ = fault.set(cause);
                        }
                    }
                    Ok(Event::Exit(exit)) => break exit,
                    Err(_) => break Err(error!(Engine, "the engine lost track of the process")),
                }
            };
            drop(following);
            (exit, guard.join().unwrap_or_default())
        });

        let usage = self.sandbox.usage();
        let status = exit.as_ref().ok().copied();
        let fault = fault.into_inner().or(exit.err()).or_else(|| self.breach(&usage));
        let fault = fault.or_else(|| self.uncounted_breach(&usage, status, &tally.stderr_tail));
        Ending { status, fault, cut: tally.cut, peak_memory: usage.peak_memory.max(sampled_peak) }
    }

    /// Returns the most memory that it saw in use.
    fn guard(&self, ended: &Receiver<()>, fault: &OnceLock<Error>) -> Option<u64> {
        let started = Instant::now();
        let mut peak = None;
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let late = self.timeout.filter(|timeout| started.elapsed() >= *timeout);
            let found = interrupt::check().err().or(late.map(timed_out)).or_else(|| {
                let usage = self.sandbox.usage();
                peak = peak.max(usage.memory).max(usage.peak_memory);
                self.breach(&usage)
            });
            if let Some(found) = found {
                let _ = fault.set(found);
            }
            if fault.get().is_some() {
                (self.stop)();
            }
        }
        peak
    }

    fn breach(&self, usage: &Usage) -> Option<Error> {
        let rose = |now: Option<u64>, before: Option<u64>| now.unwrap_or(0) > before.unwrap_or(0);
        let is_full = usage.refused_forks.is_none() && usage.processes >= Some(self.limits.pids);

        if rose(usage.oom_kills, self.baseline.oom_kills) {
            Some(self.out_of_memory())
        } else if rose(usage.refused_forks, self.baseline.refused_forks) || is_full {
            Some(self.too_many_processes())
        } else {
            None
        }
    }

    /// Where the kernel's counters are out of reach, the way the process died has to tell.
    fn uncounted_breach(&self, usage: &Usage, status: Option<i32>, stderr: &[u8]) -> Option<Error> {
        let stderr = String::from_utf8_lossy(stderr);
        let complained = FORK_COMPLAINTS.iter().any(|complaint| stderr.contains(complaint));
        match status? {
            137 if usage.oom_kills.is_none() && self.limits.memory_mb.is_some() => {
                Some(self.out_of_memory())
            }
            1.. if usage.refused_forks.is_none() && complained => Some(self.too_many_processes()),
            _ => None,
        }
    }

    fn out_of_memory(&self) -> Error {
        match self.limits.memory_mb {
            Some(limit) => error!(OutOfMemory, "the program needed more than {limit} MB of memory")
                .detail("memory_mb", limit)
                .help("raise the limit with --memory"),
            None => error!(OutOfMemory, "the host ran out of memory and killed the program"),
        }
    }

    fn too_many_processes(&self) -> Error {
        let limit = self.limits.pids;
        error!(ProcessLimit, "the program needed more than {limit} processes and threads")
            .detail("pids", limit)
            .help("raise the limit with --pids")
    }
}

fn timed_out(limit: Duration) -> Error {
    error!(Timeout, "the program was stopped after {} s", limit.as_secs_f64())
        .detail("timeout_ms", limit.as_millis() as u64)
}

#[derive(Default)]
struct Tally {
    written: [u64; 2],
    cut: Vec<Stream>,
    stderr_tail: Vec<u8>,
}

impl Tally {
    /// Passes on as much of `chunk` as the cap allows.
    fn pass(
        &mut self,
        stream: Stream,
        chunk: &[u8],
        cap: Option<u64>,
        sink: &mut impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if stream == Stream::Stderr {
            self.stderr_tail.extend_from_slice(chunk);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        }

        let cap = cap.unwrap_or(u64::MAX);
        let written = &mut self.written[stream as usize];
        let allowed = &chunk[..(cap - *written).min(chunk.len() as u64) as usize];
        *written += allowed.len() as u64;
        if !allowed.is_empty() {
            sink(stream, allowed)?;
        }

        if allowed.len() == chunk.len() || self.cut.contains(&stream) {
            return Ok(());
        }
        self.cut.push(stream);
        let (most, name) = (text::size(cap), stream.name());
        Err(error!(OutputLimit, "the program wrote more than {most} to {name}")
            .detail("max_output_bytes", cap)
            .help("raise the limit with --max-output"))
    }
}
