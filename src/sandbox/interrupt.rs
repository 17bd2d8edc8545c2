//! Ctrl-C and its kin. They end the process at once, except while there is something to clean up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::support::error::{Result, error};

struct State {
    asked: Arc<AtomicBool>,
    unguarded: Arc<AtomicBool>,
    guards: Mutex<usize>,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let state = State { asked: Arc::default(), unguarded: Arc::default(), guards: Mutex::new(0) };
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        // A second signal is not put off.
        flag::register_conditional_default(signal, state.asked.clone())
            .and_then(|_| flag::register_conditional_default(signal, state.unguarded.clone()))
            .and_then(|_| flag::register(signal, state.asked.clone()))
            .expect("these signals can be handled");
    }
    state
});

/// While one of these lives, a signal only makes [`check`] fail.
pub struct Guard(());

impl Guard {
    pub fn new() -> Self {
        count_guards(1);
        Self(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        count_guards(-1);
    }
}

pub fn check() -> Result<()> {
    if STATE.asked.load(Ordering::SeqCst) {
        return Err(error!(Interrupted, "interrupted by a signal"));
    }
    Ok(())
}

/// As under `nohup`, which a handler would undo.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

fn count_guards(change: isize) {
    let mut guards = STATE.guards.lock().expect("counting does not panic");
    *guards = guards.saturating_add_signed(change);
    STATE.unguarded.store(*guards == 0, Ordering::SeqCst);
}
