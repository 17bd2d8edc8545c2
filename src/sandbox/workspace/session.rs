//! A command in a workspace that behaves like a local one: terminal, input, signals and status.

use std::io::{self, IsTerminal, Read};

use bollard::container::LogOutput;
use bollard::query_parameters::ResizeExecOptions;
use futures_util::TryStreamExt;
use signal_hook::consts::SIGPIPE;
use signal_hook::low_level::signal_name;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use super::command::{Attached, Input, Output, Script};
use super::token::{Auth, Loan};
use super::{ROOT, USER, Workspace};
use crate::support::error::{ErrorKind, Result, error};
use crate::support::terminal::{self, RawMode};

/// Starts the line on which the script reports its process ID, before the command takes over.
const GREETING: &str = "codex-workspace-pid=";

impl Workspace<'_> {
    /// Runs `command`, or a shell if it is empty, and returns its status.
    pub fn exec(&self, user: Option<&str>, command: &[String], auth: &Auth) -> Result<u8> {
        let user = user.unwrap_or(USER);
        let token = auth.token()?;
        self.start()?;

        let loan = self.lend(token.as_ref(), user)?;
        self.session(user, Loan::variable(&loan), command)
    }

    pub(super) fn session(
        &self,
        user: &str,
        variable: Option<String>,
        command: &[impl ToString + Clone],
    ) -> Result<u8> {
        let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let (columns, rows) = terminal::size().filter(|_| is_terminal).unwrap_or_default();
        let script = Script::new(include_str!("scripts/session.sh"))
            .args([GREETING.to_owned(), rows.to_string(), columns.to_string()])
            .args(command.iter().cloned())
            // The image may not know the host's own terminal, and every image knows this one.
            .env(is_terminal.then(|| "TERM=xterm-256color".to_owned()))
            .env(variable)
            .user(user)
            .terminal(is_terminal);

        let _deferral = self.host.signals.defer();
        let _raw = is_terminal.then(RawMode::enter).transpose()?;
        self.engine().block_on(self.converse(script, is_terminal))
    }

    async fn converse(&self, script: Script, is_terminal: bool) -> Result<u8> {
        let Attached { id, input, output } = self.attach(script).await?;
        let (announce, mut announced) = watch::channel(None);

        let steer = async {
            // Keys sent any sooner would be echoed into the greeting.
            let Ok(Some(pid)) = announced.wait_for(Option::is_some).await.map(|pid| *pid) else {
                return;
            };
            let resize = async {
                if is_terminal {
                    self.follow_window(&id).await
                }
            };
            tokio::join!(feed(input, is_terminal), resize, self.pass_signals(pid));
        };
        let finish = async {
            show(output, &announce).await?;
            self.status(&id).await
        };
        let outcome = tokio::select! {
            outcome = finish => outcome,
            () = steer => unreachable!("signals are passed on for ever"),
        };

        let pid = *announce.borrow();
        if let (Err(fault), Some(pid)) = (&outcome, pid)
            && fault.kind() == ErrorKind::ClosedPipe
        {
            self.signal(pid, SIGPIPE).await;
        }
        outcome
    }

    async fn follow_window(&self, id: &str) {
        let Ok(mut changes) = signal(SignalKind::window_change()) else { return };
        loop {
            if let Some((columns, rows)) = terminal::size() {
                let size = ResizeExecOptions { h: rows.into(), w: columns.into() };
                // It fails only for a command that has just ended.
                let _ = self.engine().docker.resize_exec(id, size).await;
            }
            changes.recv().await;
        }
    }

    async fn pass_signals(&self, pid: u32) {
        loop {
            self.signal(pid, self.host.signals.next().await).await;
        }
    }

    /// The engine cannot signal a command that it started, so a second command does.
    async fn signal(&self, pid: u32, signal: i32) {
        let name = signal_name(signal).unwrap_or("SIGTERM").trim_start_matches("SIG");
        let script = Script::new(r#"kill "-$1" "-$2" || kill "-$1" "$2""#);
        let _ = self.capture(script.user(ROOT).args([name, &pid.to_string()]), "").await;
    }
}

/// Copies the command's output to ours, but for the greeting, whose process ID it announces.
async fn show(mut output: Output, announce: &watch::Sender<Option<u32>>) -> Result<()> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    let mut opening = Some(Vec::new());

    while let Some(chunk) = output.try_next().await? {
        match (&chunk, &mut opening) {
            (LogOutput::StdErr { message }, _) => write(&mut stderr, message).await?,
            (_, None) => write(&mut stdout, chunk.as_ref()).await?,
            (_, Some(seen)) => {
                seen.extend(chunk.as_ref());
                if let Some((pid, rest)) = split_greeting(seen) {
                    announce.send_replace(Some(pid));
                    write(&mut stdout, rest).await?;
                    opening = None;
                }
            }
        }
    }

    // With no greeting the script never ran, and what came instead is the engine's complaint.
    opening.map_or(Ok(()), |said| {
        let cause = String::from_utf8_lossy(&said);
        Err(error!(StartFailed, "the command did not start: {}", cause.trim()))
    })
}

fn split_greeting(seen: &[u8]) -> Option<(u32, &[u8])> {
    let start = memchr::memmem::find(seen, GREETING.as_bytes())? + GREETING.len();
    let end = start + memchr::memchr(b'\n', &seen[start..])?;
    Some((str::from_utf8(&seen[start..end]).ok()?.trim().parse().ok()?, &seen[end + 1..]))
}

async fn write(to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> Result<()> {
    let written = async { to.write_all(bytes).await.and(to.flush().await) };
    written.await.map_err(|fault| match fault.kind() {
        io::ErrorKind::BrokenPipe => error!(ClosedPipe, "the output was closed"),
        _ => fault.into(),
    })
}

/// Copies our stdin to the command's, and then closes that.
async fn feed(mut input: Input, is_terminal: bool) {
    let (sender, mut chunks) = mpsc::channel(4);
    // A read cannot be cancelled, so it gets a thread that nothing waits for.
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
            if sender.blocking_send(buffer[..count].to_vec()).is_err() {
                break;
            }
        }
    });

    while let Some(chunk) = chunks.recv().await {
        if input.write_all(&chunk).await.is_err() {
            return;
        }
    }
    if !is_terminal {
        let _ = input.shutdown().await;
    }
}
