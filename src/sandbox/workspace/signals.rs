//! Signals that end the program, unless there is something to undo or someone to pass them to.
//!
//! They need a handler even to end it: in the launcher we are process 1, which has no defaults.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use tokio::sync::{Mutex, mpsc};

use crate::support::error::{Result, error};

pub struct Signals {
    deferred: Arc<AtomicBool>,
    caught: Mutex<mpsc::UnboundedReceiver<i32>>,
}

/// While this lives, signals wait for [`Signals::next`].
pub struct Deferral<'a>(&'a AtomicBool);

impl Signals {
    pub fn listen() -> Result<Self> {
        let mut arrivals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let deferred = Arc::new(AtomicBool::new(false));

        let signals = Self { deferred: deferred.clone(), caught: Mutex::new(receiver) };
        std::thread::spawn(move || {
            for signal in arrivals.forever() {
                if !deferred.load(Ordering::SeqCst) || sender.send(signal).is_err() {
                    std::process::exit(128 + signal);
                }
            }
        });
        Ok(signals)
    }

    pub fn defer(&self) -> Deferral<'_> {
        self.deferred.store(true, Ordering::SeqCst);
        Deferral(&self.deferred)
    }

    /// Fails if a signal has been deferred.
    pub fn check(&self) -> Result<()> {
        match self.caught.blocking_lock().try_recv() {
            Ok(_) => Err(error!(Interrupted, "interrupted")),
            Err(_) => Ok(()),
        }
    }

    pub async fn next(&self) -> i32 {
        self.caught.lock().await.recv().await.expect("the listener never stops")
    }
}

impl Drop for Deferral<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::SeqCst);
    }
}
