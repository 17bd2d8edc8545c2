//! Waiting for what happens in the background, with no fixed sleeps.

use std::process::Child;
use std::time::{Duration, Instant};

use super::Ran;

const PATIENCE: Duration = Duration::from_secs(120);

/// For a child whose output fits its pipes.
pub fn finish(mut child: Child) -> Ran {
    drop(child.stdin.take());
    eventually("the command ends", || child.try_wait().unwrap().is_some());
    Ran::new("a spawned command".to_owned(), &child.wait_with_output().unwrap())
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    awaited(what, || holds().to_string(), |seen| seen == "true");
}

/// Looks again and again until what it sees is as wanted.
#[track_caller]
pub fn awaited(
    wanted: &str,
    mut look: impl FnMut() -> String,
    is_it: impl Fn(&str) -> bool,
) -> String {
    let started = Instant::now();
    loop {
        let seen = look();
        if is_it(&seen) {
            return seen;
        }
        assert!(started.elapsed() < PATIENCE, "waited for {wanted:?}, and last saw:\n{seen}");
        std::thread::sleep(Duration::from_millis(30));
    }
}
