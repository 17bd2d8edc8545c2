//! A sandbox that stays, and runs one process after another.
//!
//! Its first process is a shell that reaps orphans and sends the signals that we write to its
//! stdin. That needs no fork, so it works at the process limit. And when we die, however we die,
//! the shell reads the end of its input and takes the sandbox with it.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use super::backend::{self, Event, Launcher, Running, Sandbox, Stream, Usage};
use super::spec::{Limits, Process, Spec};
use super::watch::{Ending, Sink, Watch};
use crate::build::toolbox::Label;
use crate::oci::image::Config;
use crate::recipe::SHELL;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::path::ImagePath;

/// Programs such as `timeout` leave their process group, so a kill goes to the whole session.
const SUPERVISE: &str = r#"exec 3<&0
while read -r signal group; do
    kill "-$signal" "-$group"
    [ "$signal" != 9 ] || for stat in /proc/[0-9]*/stat; do
        read -r fields <"$stat" && set -- ${fields##*) } && [ "$4" = "$group" ] && kill -9 "${fields%% *}"
    done
done <&3 2>/dev/null &
echo $$
wait $!"#;

/// Runtimes give each process a group of its own, whose number this prints before anything else.
const ANNOUNCE: &str = r#"case $1 in '' | '~' | '~/'*) cd -- "$HOME${1#?}" ;; *) cd -- "$1" ;; esac || exit
shift; echo $$; exec "$@""#;

/// Debian's `/etc/profile` resets `PATH`, which would hide the toolbox from a login shell.
const PROFILE: (&str, &str) =
    ("/etc/profile.d/00-ohpack-path.sh", "export PATH=\"${OHPACK_PATH:-$PATH}\"\n");

const START_PATIENCE: Duration = Duration::from_secs(60);

/// Each costs the host a process and some threads, which the sandbox's limits do not cover.
const MAX_CHILDREN: usize = 64;

pub struct Session {
    /// A POSIX shell, with the usual commands at hand.
    pub shell: String,
    /// The image's user, environment and directory. An empty directory means the user's home.
    pub defaults: Process,
    pub limits: Limits,
    sandbox: Box<dyn Sandbox>,
    signals: SyncSender<String>,
    ended: Arc<AtomicBool>,
    children: Arc<AtomicUsize>,
}

pub struct Child {
    /// As the sandbox sees it.
    pub pid: u32,
    pub stdin: Option<Box<dyn Write + Send>>,
    events: Receiver<Event>,
    /// Output that came with the pid.
    early: Vec<Event>,
    /// The counters from before the start, until the first [`Session::follow`].
    baseline: Option<Usage>,
    _counted: Counted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt = 2,
    Kill = 9,
    Terminate = 15,
}

/// When a child is stopped, besides at the sandbox's limits, and how.
pub struct Supervision<'a> {
    pub timeout: Option<Duration>,
    pub max_output: Option<u64>,
    pub wanted: &'a (dyn Fn() -> Result<()> + Sync),
    /// Asked again and again, until the child has stopped. `None` waits.
    pub signal: &'a (dyn Fn() -> Option<Signal> + Sync),
}

impl Default for Supervision<'_> {
    fn default() -> Self {
        Self { timeout: None, max_output: None, wanted: &|| Ok(()), signal: &|| Some(Signal::Kill) }
    }
}

impl Session {
    /// Takes the limits, network, mounts and files from `spec`.
    pub fn start(launcher: &dyn Launcher, config: &Config, spec: &Spec) -> Result<Self> {
        let start =
            |shell: &str| Self::start_with(shell.to_owned(), launcher, config, spec.clone());
        let ours = Label::read(config)?.map(|label| label.spec.prefix.join(SHELL));
        match ours.map(|shell| start(&shell.to_string())) {
            // A toolbox of plain files has no shell.
            Some(Err(fault)) if fault.kind() == ErrorKind::StartFailed => start("/bin/sh"),
            Some(started) => started,
            None => start("/bin/sh"),
        }
    }

    fn start_with(
        shell: String,
        launcher: &dyn Launcher,
        config: &Config,
        mut spec: Spec,
    ) -> Result<Self> {
        let mut defaults = Process::in_image(config, Vec::new());
        defaults.workdir = config.working_dir().unwrap_or_default().to_owned();

        let args = vec![shell.clone(), "-c".to_owned(), SUPERVISE.to_owned()];
        spec.process = Process { user: None, ..Process::in_image(config, args) };
        spec.capabilities = vec!["KILL".to_owned()];
        spec.files.push((ImagePath::new(PROFILE.0), PROFILE.1.into()));

        let (sandbox, Running { stdin, events }) = launcher.start(&spec)?;
        let mut stdin = stdin.expect("a session has no terminal");
        read_pid(&events)?;

        let (signals, queue) = mpsc::sync_channel::<String>(MAX_CHILDREN);
        thread::spawn(move || {
            queue.iter().try_for_each(|line| stdin.write_all(line.as_bytes()).and(stdin.flush()))
        });
        let ended = Arc::new(AtomicBool::new(false));
        let flag = ended.clone();
        thread::spawn(move || {
            events.iter().for_each(drop);
            flag.store(true, Ordering::SeqCst);
        });

        let (limits, children) = (spec.limits, Arc::default());
        Ok(Self { shell, defaults, limits, sandbox, signals, ended, children })
    }

    pub fn spawn(&self, process: &Process) -> Result<Child> {
        let counted = Counted::add(&self.children)?;
        let announce = [&self.shell, "-c", ANNOUNCE, "sh", &process.workdir].map(str::to_owned);
        let args = [&announce, &process.args[..]].concat();
        let mut wrapped = Process { args, workdir: "/".to_owned(), ..process.clone() };
        if let Some(path) = process.env.iter().find_map(|pair| pair.strip_prefix("PATH=")) {
            wrapped.set_variable("OHPACK_PATH", path);
        }

        let baseline = Some(self.usage());
        let Running { stdin, events } = self.sandbox.exec(&wrapped)?;
        let (pid, early) = read_pid(&events)?;
        Ok(Child { pid, stdin, events, early, baseline, _counted: counted })
    }

    /// As [`Watch::follow`]. A child that `sink` leaves running can be followed again.
    pub fn follow(&self, child: &mut Child, supervision: &Supervision, sink: impl Sink) -> Ending {
        let pid = child.pid;
        let watch = Watch {
            sandbox: &*self.sandbox,
            limits: &self.limits,
            baseline: child.baseline.take().unwrap_or_else(|| self.usage()),
            timeout: supervision.timeout,
            max_output: supervision.max_output,
            wanted: supervision.wanted,
            stop: &|| {
                (supervision.signal)().into_iter().for_each(|signal| self.signal(pid, signal))
            },
        };
        watch.follow(std::mem::take(&mut child.early), &child.events, sink)
    }

    /// Signals a child and what it started, but for what has a session of its own.
    pub fn signal(&self, pid: u32, signal: Signal) {
        // The queue is full only if the supervisor has been tampered with.
        let _ = self.signals.try_send(format!("{} {pid}\n", signal as u8));
    }

    pub fn usage(&self) -> Usage {
        self.sandbox.usage()
    }

    pub fn disk_used(&self) -> u64 {
        self.sandbox.disk_used()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    /// Ends every process and removes the sandbox, whoever still holds the session.
    pub fn close(&self) {
        self.ended.store(true, Ordering::SeqCst);
        self.sandbox.remove();
    }
}

/// Waits for the first line of stdout. Whatever is there in place of a number says what went wrong.
fn read_pid(events: &Receiver<Event>) -> Result<(u32, Vec<Event>)> {
    const MAX_PREAMBLE: usize = 256 << 10;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());

    while stdout.len() + stderr.len() < MAX_PREAMBLE {
        match events.recv_timeout(START_PATIENCE) {
            Ok(Event::Output(Stream::Stdout, chunk)) => stdout.extend(chunk),
            Ok(Event::Output(Stream::Stderr, chunk)) => stderr.extend(chunk),
            Ok(Event::Exit(Err(fault))) => return Err(fault),
            Ok(Event::Exit(Ok(_))) | Err(_) => break,
        }

        let Some(end) = memchr::memchr(b'\n', &stdout) else { continue };
        if let Ok(pid @ 1..) = String::from_utf8_lossy(&stdout[..end]).parse::<u32>() {
            let rest = Event::Output(Stream::Stdout, stdout.split_off(end + 1));
            return Ok((pid, vec![rest, Event::Output(Stream::Stderr, stderr)]));
        }
    }

    let said: String =
        String::from_utf8_lossy(&[stdout, stderr].concat()).chars().take(500).collect();
    Err(backend::start_failure(said.trim()))
}

/// One of a session's children, for as long as it is held.
struct Counted(Arc<AtomicUsize>);

impl Counted {
    fn add(count: &Arc<AtomicUsize>) -> Result<Self> {
        let counted = Self(count.clone());
        if count.fetch_add(1, Ordering::SeqCst) >= MAX_CHILDREN {
            return Err(error!(Limit, "this sandbox is running {MAX_CHILDREN} commands already"));
        }
        Ok(counted)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
