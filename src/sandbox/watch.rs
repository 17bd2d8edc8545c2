//! Following a process to its end, stopping it at the first limit it meets, and naming that limit.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::backend::{Event, Sandbox, Stream, Usage};
use super::interrupt;
use super::spec::Limits;
use crate::support::error::{Error, Result, error};
use crate::support::text;

const TICK: Duration = Duration::from_millis(50);

/// How long a stopped process is waited for. One that left its group can hold the streams open.
const PATIENCE: Duration = Duration::from_secs(10);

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
    /// Fails once nobody wants the process any more.
    pub wanted: &'a (dyn Fn() -> Result<()> + Sync),
    /// Ends the process and all that it started. Called until that has happened.
    pub stop: &'a (dyn Fn() + Sync),
}

pub trait Sink: FnMut(Stream, &[u8]) -> Result<ControlFlow<()>> {}
impl<F: FnMut(Stream, &[u8]) -> Result<ControlFlow<()>>> Sink for F {}

pub struct Ending {
    /// `None` if the process never started, or was not followed to its end.
    pub status: Option<i32>,
    /// A limit, an interruption or a failure to start. A status other than 0 is not one of them.
    pub fault: Option<Error>,
    /// The streams that went over the cap.
    pub truncated: Vec<Stream>,
    pub peak_memory: Option<u64>,
}

impl Watch<'_> {
    /// Hands output to `sink` until the process ends or `sink` has heard enough. If `sink` fails,
    /// the process is stopped. Limits are watched from another thread, so they hold while it blocks.
    /// `early` are events that have been taken from `events` already.
    pub fn follow(&self, early: Vec<Event>, events: &Receiver<Event>, sink: impl Sink) -> Ending {
        let fault = OnceLock::new();
        let mut tally = Tally { cap: self.max_output.unwrap_or(u64::MAX), ..Tally::default() };

        let (exit, sampled_peak) = thread::scope(|scope| {
            let (following, ended) = mpsc::channel::<()>();
            let fault = &fault;
            let enforcer = scope.spawn(move || self.enforce_limits(&ended, fault));

            let mut early = early.into_iter();
            let next = || early.next().map_or_else(|| events.recv_timeout(TICK), Ok);
            let exit = tally.relay(next, sink, fault);
            drop(following);
            (exit, enforcer.join().unwrap_or_default())
        });

        let usage = self.sandbox.usage();
        let status = exit.clone().and_then(Result::ok);
        let fault = fault.into_inner().or(exit.and_then(Result::err));
        let fault = fault.or_else(|| self.breach(&usage));
        let fault = fault.or_else(|| self.uncounted_breach(&usage, status, &tally.stderr_tail));
        Ending {
            status,
            fault,
            truncated: tally.truncated,
            peak_memory: usage.peak_memory.max(sampled_peak),
        }
    }

    /// Returns the most memory that it saw in use.
    fn enforce_limits(&self, ended: &Receiver<()>, fault: &OnceLock<Error>) -> Option<u64> {
        let started = Instant::now();
        let mut peak = None;
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let usage = self.sandbox.usage();
            peak = peak.max(usage.memory).max(usage.peak_memory);

            let unwanted = interrupt::check().and_then(|()| (self.wanted)()).err();
            let late = self.timeout.filter(|timeout| started.elapsed() >= *timeout).map(timed_out);
            if let Some(found) = unwanted.or(late).or_else(|| self.breach(&usage)) {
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
        let is_full =
            |usage: &Usage| self.limits.pids.is_some_and(|most| usage.processes >= Some(most));
        let filled = usage.refused_forks.is_none() && is_full(usage) && !is_full(&self.baseline);

        if rose(usage.oom_kills, self.baseline.oom_kills) {
            Some(self.out_of_memory())
        } else if rose(usage.refused_forks, self.baseline.refused_forks) || filled {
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
        let Some(limit) = self.limits.pids else {
            return error!(ProcessLimit, "the host refused the program another process");
        };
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
    cap: u64,
    written: [u64; 2],
    truncated: Vec<Stream>,
    stderr_tail: Vec<u8>,
}

impl Tally {
    /// Returns the process's exit, if it came to that.
    fn relay(
        &mut self,
        mut next: impl FnMut() -> Result<Event, RecvTimeoutError>,
        mut sink: impl Sink,
        fault: &OnceLock<Error>,
    ) -> Option<Result<i32>> {
        let mut stopped: Option<Instant> = None;
        while stopped.is_none_or(|since| since.elapsed() < PATIENCE) {
            match next() {
                Ok(Event::Output(stream, chunk)) => {
                    let allowed = self.admit(stream, &chunk);
                    let flow = match allowed {
                        0 => Ok(ControlFlow::Continue(())),
                        _ => sink(stream, &chunk[..allowed]),
                    };
                    if allowed < chunk.len() {
                        fault.get_or_init(|| self.overflow(stream));
                    }
                    match flow {
                        Ok(ControlFlow::Break(())) => return None,
                        Ok(ControlFlow::Continue(())) => {}
                        Err(cause) => drop(fault.set(cause)),
                    }
                }
                Ok(Event::Exit(exit)) => return Some(exit),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Some(Err(error!(Engine, "the engine lost track of the process")));
                }
            }
            stopped = stopped.or(fault.get().map(|_| Instant::now()));
        }
        None
    }

    /// How much of `chunk` the cap allows.
    fn admit(&mut self, stream: Stream, chunk: &[u8]) -> usize {
        if stream == Stream::Stderr {
            self.stderr_tail.extend_from_slice(chunk);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        }

        let written = &mut self.written[stream as usize];
        let allowed = (self.cap - *written).min(chunk.len() as u64);
        *written += allowed;
        if allowed < chunk.len() as u64 && !self.truncated.contains(&stream) {
            self.truncated.push(stream);
        }
        allowed as usize
    }

    fn overflow(&self, stream: Stream) -> Error {
        let (most, name) = (text::size(self.cap), stream.name());
        error!(OutputLimit, "the program wrote more than {most} to {name}")
            .detail("max_output_bytes", self.cap)
            .help("raise the limit with --max-output")
    }
}
