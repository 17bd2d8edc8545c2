//! Asking before work is thrown away.

use std::io::{self, IsTerminal, Write};

use crate::support::error::{Result, error};

/// Only a person at a terminal can agree: text on a pipe is not consent.
pub fn confirm(already_agreed: bool) -> Result<()> {
    if already_agreed {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(error!(Declined, "there is no terminal to ask on, so nothing was changed")
            .help("add --yes, or give `docker run` the flags -it"));
    }

    write!(io::stderr(), "Proceed? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(error!(Declined, "Aborted; nothing was changed")),
    }
}
