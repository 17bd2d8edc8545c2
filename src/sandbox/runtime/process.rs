//! A runtime in the foreground, seen as the process that it runs.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::SyncSender;
use std::thread;

use serde::Deserialize;

use super::root;
use crate::sandbox::backend::{self, Event, Running, Stream};
use crate::support::error::Result;
use crate::support::program;

/// Enough of stderr to hold a runtime's complaint.
const HEAD: usize = 1024;

/// `command` must log to the file `log` in the directory `notes`, which is removed at the end.
pub fn spawn(mut command: Command, notes: PathBuf, terminal: bool) -> Result<Running> {
    if !terminal {
        // In a group of its own, so that Ctrl-C reaches us and not a runtime that is halfway.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.process_group(0);
    }
    let mut child = program::logged(&mut command).spawn().map_err(root::explain)?;

    let stdin = child.stdin.take().map(|pipe| Box::new(pipe) as Box<dyn io::Write + Send>);
    let (sender, events) = backend::event_channel();
    thread::spawn(move || {
        let exit = attend(child, &notes.join("log"), &sender);
        let _ = std::fs::remove_dir_all(notes);
        sender.send(Event::Exit(exit))
    });
    Ok(Running { stdin, events })
}

fn attend(mut child: Child, log: &Path, sender: &SyncSender<Event>) -> Result<i32> {
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let stderr_head = thread::scope(|scope| {
        scope.spawn(|| stdout.map(|pipe| relay(pipe, Stream::Stdout, sender)));
        stderr.map(|pipe| relay(pipe, Stream::Stderr, sender)).unwrap_or_default()
    });

    let exit = child.wait()?;
    let status = exit.code().unwrap_or_else(|| 128 + exit.signal().unwrap_or(0));
    let complaint = match status {
        1 | 255 => logged_error(log).or_else(|| backend::exec_failure(status, &stderr_head)),
        _ => None,
    };
    complaint.map_or(Ok(status), |complaint| Err(backend::start_failure(&complaint)))
}

/// Reads to the end even if nobody listens, or the runtime could never exit. Returns the head.
fn relay(mut pipe: impl Read, stream: Stream, sender: &SyncSender<Event>) -> Vec<u8> {
    let mut buffer = vec![0; 64 << 10];
    let mut head = Vec::new();
    loop {
        match pipe.read(&mut buffer) {
            Ok(count @ 1..) => {
                head.extend_from_slice(&buffer[..count.min(HEAD - head.len())]);
                let _ = sender.send(Event::Output(stream, buffer[..count].to_vec()));
            }
            Err(fault) if fault.kind() == io::ErrorKind::Interrupted => {}
            _ => return head,
        }
    }
}

fn logged_error(log: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Line {
        level: String,
        msg: String,
    }

    let log = std::fs::read_to_string(log).ok()?;
    let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Line>(line).ok());
    lines.rfind(|line| line.level == "error").map(|line| line.msg)
}
