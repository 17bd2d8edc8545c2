//! One program in a sandbox of its own, from start to removal.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Serialize, Serializer};

use super::backend::{Launcher, Running, Stream, Usage};
use super::interrupt;
use super::output::{OutputFile, OutputFolder};
use super::spec::Spec;
use super::watch::Watch;
use crate::support::error::{Error, ErrorKind, Result, error};

#[derive(Clone, Default)]
pub struct Job {
    pub spec: Spec,
    pub timeout: Option<Duration>,
    /// For each of stdout and stderr.
    pub max_output: Option<u64>,
    /// Where on the host the output files go.
    pub output: Option<PathBuf>,
    /// Whether the program reads our stdin.
    pub shares_stdin: bool,
    /// Whether it writes to our stdout and stderr, and not into the [`Outcome`].
    pub shares_output: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub success: bool,
    /// `None` if the program never started.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub stdout_truncated: bool,
    pub stderr_truncated: bool,
    pub duration_ms: u64,
    pub peak_memory_bytes: Option<u64>,
    pub files: Vec<OutputFile>,
    #[serde(serialize_with = "error_as_json")]
    pub error: Option<Error>,
}

impl Job {
    /// Whatever the program does is an outcome. An error means that the engine or the host failed.
    pub fn run(&self, launcher: &dyn Launcher) -> Result<Outcome> {
        let mut folder = self.output.as_deref().map(OutputFolder::new).transpose()?;
        let spec = Spec { has_output: folder.is_some(), ..self.spec.clone() };

        let _guard = interrupt::Guard::new();
        let (sandbox, Running { stdin, events }) = match launcher.start(&spec) {
            Err(fault) if fault.kind() == ErrorKind::StartFailed => return Ok(fault.into()),
            started => started?,
        };
        let started = Instant::now();
        self.feed(stdin);

        let mut captured = [Vec::new(), Vec::new()];
        let watch = Watch {
            sandbox: &*sandbox,
            limits: &spec.limits,
            baseline: Usage::default(),
            timeout: self.timeout,
            max_output: self.max_output,
            wanted: &|| Ok(()),
            stop: &|| sandbox.kill(),
        };
        let ending = watch.follow(Vec::new(), &events, |stream, chunk: &[u8]| {
            match self.shares_output {
                true => pass_on(stream, chunk)?,
                false => captured[stream as usize].extend_from_slice(chunk),
            }
            Ok(ControlFlow::Continue(()))
        });
        let duration_ms = started.elapsed().as_millis() as u64;

        let uncollected = folder.as_mut().and_then(|folder| sandbox.collect(folder).err());
        let failed = ending.status.filter(|status| *status != 0).map(|status| {
            error!(ProgramFailed, "the program exited with status {status}")
                .detail("exit_code", status)
        });
        let error = ending.fault.or(uncollected).or(failed);

        let [stdout, stderr] = captured.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Outcome {
            success: error.is_none(),
            exit_code: ending.status,
            stdout,
            stderr,
            stdout_truncated: ending.truncated.contains(&Stream::Stdout),
            stderr_truncated: ending.truncated.contains(&Stream::Stderr),
            duration_ms,
            peak_memory_bytes: ending.peak_memory,
            files: folder.map(|folder| folder.files).unwrap_or_default(),
            error,
        })
    }

    fn feed(&self, stdin: Option<Box<dyn Write + Send>>) {
        if let Some(mut stdin) = stdin.filter(|_| self.shares_stdin) {
            // Never joined: our stdin may stay open after the program has ended.
            thread::spawn(move || io::copy(&mut io::stdin(), &mut stdin));
        }
    }
}

impl Outcome {
    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.error.as_ref().map(Error::kind)
    }

    /// What a shell would report, with `timeout`'s 124.
    pub fn status(&self) -> u8 {
        match self.error_kind() {
            None => 0,
            Some(ErrorKind::ProgramFailed) => self.exit_code.unwrap_or(1) as u8,
            Some(ErrorKind::Timeout) => 124,
            Some(ErrorKind::StartFailed) => 127,
            Some(ErrorKind::Interrupted) => 130,
            Some(ErrorKind::OutOfMemory | ErrorKind::ProcessLimit | ErrorKind::OutputLimit) => 137,
            Some(ErrorKind::ClosedPipe) => 141,
            Some(_) => 1,
        }
    }
}

/// The outcome of a program that never started.
impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

fn pass_on(stream: Stream, chunk: &[u8]) -> Result<()> {
    let written = match stream {
        Stream::Stdout => io::stdout().write_all(chunk).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(chunk),
    };
    written.map_err(|fault| match fault.kind() {
        io::ErrorKind::BrokenPipe => error!(ClosedPipe, "{} was closed", stream.name()),
        _ => fault.into(),
    })
}

fn error_as_json<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::to_json).serialize(serializer)
}
