//! Running our shell scripts inside a workspace. Users' text reaches them only as arguments.

use std::pin::Pin;
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as EngineFault;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use futures_util::{Stream, TryStreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::{USER, WORK, Workspace};
use crate::support::error::{Result, error};

/// The engine's default, ctrl-p ctrl-q, would hold back a key that shells and editors use.
const UNLIKELY_KEYS: &str = "ctrl-^,ctrl-],ctrl-^,ctrl-_,ctrl-]";

pub struct Script(ExecConfig);

impl Script {
    /// Runs as the workspace's account, in its work directory.
    pub fn new(source: &str) -> Self {
        Self(ExecConfig {
            cmd: Some(["/bin/sh", "-c", source, "codex-workspace"].map(String::from).to_vec()),
            user: Some(USER.to_owned()),
            working_dir: Some(WORK.to_owned()),
            detach_keys: Some(UNLIKELY_KEYS.to_owned()),
            ..Default::default()
        })
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0.cmd.get_or_insert_default().extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    /// Adds `NAME=value` pairs.
    pub fn env(mut self, pairs: impl IntoIterator<Item = String>) -> Self {
        self.0.env.get_or_insert_default().extend(pairs);
        self
    }

    pub fn user(mut self, user: &str) -> Self {
        self.0.user = Some(user.to_owned());
        self
    }

    pub fn terminal(mut self, wanted: bool) -> Self {
        self.0.tty = Some(wanted);
        self
    }
}

pub type Input = Pin<Box<dyn AsyncWrite + Send>>;
pub type Output = Pin<Box<dyn Stream<Item = Result<LogOutput, EngineFault>> + Send>>;

/// A script that is running, with its streams.
pub struct Attached {
    pub id: String,
    pub input: Input,
    pub output: Output,
}

pub struct Finished {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its stdout; or, if it failed, an error in its own words.
    pub fn checked(self) -> Result<String> {
        let said = [&self.stderr, &self.stdout].into_iter().find(|text| !text.trim().is_empty());
        match (self.status, said) {
            (0, _) => Ok(self.stdout),
            (_, Some(said)) => {
                Err(error!(ProgramFailed, "{}", said.trim().replace('\n', "\n    ")))
            }
            (status, None) => Err(error!(ProgramFailed, "it ended with status {status}")),
        }
    }
}

impl Workspace<'_> {
    /// Runs a script to its end, or until a signal arrives that was deferred.
    pub(super) fn run(&self, script: Script) -> Result<Finished> {
        self.run_with_input(script, "")
    }

    pub(super) fn run_with_input(&self, script: Script, input: &str) -> Result<Finished> {
        self.interruptible(self.capture(script, input))
    }

    pub(super) fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.engine().block_on(async {
            tokio::select! {
                biased;
                _ = self.host.signals.next() => Err(error!(Interrupted, "interrupted")),
                outcome = work => outcome,
            }
        })
    }

    /// Starts a script that outlives this program.
    pub(super) fn spawn(&self, Script(config): Script) -> Result<()> {
        let docker = &self.engine().docker;
        let options = StartExecOptions { detach: true, ..Default::default() };
        self.engine().block_on(async {
            let id = docker.create_exec(&self.id, config).await?.id;
            Ok(docker.start_exec(&id, Some(options)).await.map(drop)?)
        })
    }

    pub(super) async fn attach(&self, Script(config): Script) -> Result<Attached> {
        let docker = &self.engine().docker;
        let on = Some(true);
        let config =
            ExecConfig { attach_stdin: on, attach_stdout: on, attach_stderr: on, ..config };
        let id = docker.create_exec(&self.id, config).await?.id;

        // Not saying `tty` again here makes Docker frame a terminal's output too. Unframed, a low
        // byte at the start of a read would be taken for a frame's header.
        match docker.start_exec(&id, None).await? {
            StartExecResults::Attached { output, input } => Ok(Attached { id, input, output }),
            StartExecResults::Detached => Err(error!(Engine, "the engine did not attach")),
        }
    }

    pub(super) async fn capture(&self, script: Script, text: &str) -> Result<Finished> {
        let Attached { id, mut input, mut output } = self.attach(script).await?;
        // A script that has already ended takes no input, and its status tells why.
        let _ = input.write_all(text.as_bytes()).await;
        let _ = input.shutdown().await;

        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while let Some(chunk) = output.try_next().await? {
            match chunk {
                LogOutput::StdErr { message } => stderr.extend(message),
                other => stdout.extend(other.into_bytes()),
            }
        }

        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ok(Finished { status: self.status(&id).await?, stdout, stderr })
    }

    /// Waits for a script's status, which the engine may record after its output has ended.
    pub(super) async fn status(&self, id: &str) -> Result<u8> {
        loop {
            let exec = self.engine().docker.inspect_exec(id).await?;
            match (exec.running, exec.exit_code) {
                (Some(false), Some(code)) => return Ok(u8::try_from(code).unwrap_or(u8::MAX)),
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }
}
