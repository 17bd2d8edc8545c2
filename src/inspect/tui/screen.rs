//! The terminal, which is put back as it was after a return, an error, a panic or a signal.

use std::io::{self, IsTerminal};
use std::thread;

use ratatui::crossterm::{cursor, execute};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::support::error::{Result, error};

pub struct Screen(DefaultTerminal);

impl Screen {
    pub fn require_terminal() -> Result<()> {
        if io::stdout().is_terminal() {
            return Ok(());
        }
        Err(error!(Usage, "--tui needs a terminal")
            .help("without one, use --html FILE, --json or `ohpack ls --tree`"))
    }

    pub fn take() -> Result<Self> {
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                // Held so that no frame is drawn over the shell.
                let _stdout = io::stdout().lock();
                restore();
                let _ = emulate_default_handler(signal);
            }
        })?;

        // This also installs the hook that restores the terminal before a panic's message.
        Ok(Self(ratatui::try_init().inspect_err(|_| restore())?))
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        let _stdout = io::stdout().lock();
        self.0.draw(render)?;
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Fails only if the terminal is gone, and then there is nothing to put back.
fn restore() {
    let _ = ratatui::try_restore();
    let _ = execute!(io::stdout(), cursor::Show);
}
