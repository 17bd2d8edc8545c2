//! Our terminal, handed over to a container's.

use std::io;

use rustix::termios::{self, OptionalActions, Termios};

/// Passes every key on as it is typed, until dropped.
pub struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}

/// Columns and rows.
pub fn size() -> Option<(u16, u16)> {
    let size = termios::tcgetwinsize(io::stdout()).or(termios::tcgetwinsize(io::stdin())).ok()?;
    (size.ws_row > 0).then_some((size.ws_col, size.ws_row))
}
