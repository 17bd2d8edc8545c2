//! The commands in one sandbox. They run on whether or not anyone is listening.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::http_error::sandbox_not_found;
use super::instance::{Instance, Variables};
use super::metrics::ErrorCounts;
use crate::sandbox::{Child, Signal, Stream, Supervision};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::workers::lock;

/// The SDK asks for bash by path. An image without it gets the shell that it has.
const BASH: &str = "/bin/bash";
const BASH_OR_SH: &str = r#"[ -x /bin/bash ] && exec /bin/bash "$@"; exec "$0" "$@""#;

#[derive(Clone, Deserialize, Serialize)]
pub struct Config {
    pub cmd: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub envs: Variables,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
}

pub struct Launch {
    pub config: Config,
    pub tag: Option<String>,
    pub user: Option<String>,
    pub keeps_stdin: bool,
    pub timeout: Option<Duration>,
    pub max_output: u64,
}

/// Those that are running. Clones share them.
#[derive(Clone, Default)]
pub struct Commands(Arc<Mutex<BTreeMap<u32, Arc<Command>>>>);

pub struct Command {
    pub pid: u32,
    pub config: Config,
    pub tag: Option<String>,
    stdin: Mutex<Option<Box<dyn Write + Send>>>,
    /// `None` once the command has ended. The cap on output is what bounds these queues.
    listeners: Mutex<Option<Vec<UnboundedSender<Event>>>>,
    signalled: AtomicBool,
}

#[derive(Clone)]
pub enum Event {
    Output(Stream, Bytes),
    /// With the limit that stopped it, if one did.
    Ended {
        status: Option<i32>,
        fault: Option<Error>,
    },
}

pub fn start(
    instance: &Arc<Instance>,
    commands: &Commands,
    launch: Launch,
    errors: ErrorCounts,
) -> Result<(u32, UnboundedReceiver<Event>)> {
    let Launch { config, tag, user, keeps_stdin, timeout, max_output } = launch;
    let shell = instance.session.shell.as_str();
    let program = match config.cmd.as_str() {
        BASH => vec![shell, "-c", BASH_OR_SH, shell],
        other => vec![other],
    };
    let args = program.into_iter().map(str::to_owned).chain(config.args.clone()).collect();

    let mut process = instance.process(args, user);
    process.workdir = match (config.cwd.as_deref(), process.workdir.as_str()) {
        (None, _) => process.workdir,
        (Some(cwd), _) if cwd.starts_with(['/', '~']) => cwd.to_owned(),
        (Some(cwd), "") => format!("~/{cwd}"),
        (Some(cwd), default) => format!("{default}/{cwd}"),
    };
    for (name, value) in &config.envs {
        process.set_variable(name, value);
    }

    let mut child = instance.session.spawn(&process)?;
    let (pid, stdin) = (child.pid, child.stdin.take().filter(|_| keeps_stdin).into());
    let listeners = Some(Vec::new()).into();
    let command = Arc::new(Command { pid, config, tag, stdin, listeners, signalled: false.into() });
    let events = command.listen()?;
    lock(&commands.0).insert(pid, command.clone());

    let (instance, commands) = (instance.clone(), commands.clone());
    thread::spawn(move || {
        let supervision =
            Supervision { timeout, max_output: Some(max_output), ..Supervision::default() };
        command.follow(child, &instance, &commands, &supervision, &errors);
    });
    Ok((pid, events))
}

impl Commands {
    pub fn all(&self) -> Vec<Arc<Command>> {
        lock(&self.0).values().cloned().collect()
    }
}

impl Command {
    /// From now on: what the command wrote earlier is not kept.
    pub fn listen(&self) -> Result<UnboundedReceiver<Event>> {
        let (sender, events) = unbounded_channel();
        let ended = || error!(NotFound, "process {} has ended", self.pid);
        lock(&self.listeners).as_mut().ok_or_else(ended)?.push(sender);
        Ok(events)
    }

    pub fn signal(&self, instance: &Instance, signal: Signal) {
        self.signalled.store(true, Ordering::SeqCst);
        instance.session.signal(self.pid, signal);
    }

    pub fn send_input(&self, bytes: &[u8]) -> Result<()> {
        let closed = || {
            error!(Usage, "the stdin of process {} is closed", self.pid)
                .help("start the command with stdin=True")
        };
        let mut stdin = lock(&self.stdin);
        let stdin = stdin.as_mut().ok_or_else(closed)?;
        stdin.write_all(bytes).and_then(|()| stdin.flush()).map_err(|_| closed())
    }

    pub fn close_input(&self) {
        lock(&self.stdin).take();
    }

    fn follow(
        &self,
        mut child: Child,
        instance: &Instance,
        commands: &Commands,
        supervision: &Supervision,
        errors: &ErrorCounts,
    ) {
        let ending = instance.session.follow(&mut child, supervision, |stream, chunk: &[u8]| {
            self.broadcast(&Event::Output(stream, Bytes::copy_from_slice(chunk)));
            Ok(ControlFlow::Continue(()))
        });
        drop(child);

        // An engine without counters takes any SIGKILL for the memory limit.
        let signalled = self.signalled.load(Ordering::SeqCst);
        let fault = match instance.is_over() {
            true => Some(sandbox_not_found(&instance.id)),
            false => ending.fault.filter(|it| !(signalled && it.kind() == ErrorKind::OutOfMemory)),
        };
        match (&fault, ending.status) {
            (Some(fault), _) => errors.count(fault.kind()),
            (None, Some(1..)) if !signalled => errors.count(ErrorKind::ProgramFailed),
            _ => {}
        }

        lock(&commands.0).remove(&self.pid);
        let listeners = lock(&self.listeners).take();
        for listener in listeners.into_iter().flatten() {
            let _ = listener.send(Event::Ended { status: ending.status, fault: fault.clone() });
        }
        // Closing blocks, so it must not be left to an async task that holds the command last.
        self.close_input();
    }

    fn broadcast(&self, event: &Event) {
        if let Some(listeners) = &mut *lock(&self.listeners) {
            listeners.retain(|listener| listener.send(event.clone()).is_ok());
        }
    }
}
