//! Running the host's programs, with errors that say how to get one that is missing.

use std::io;
use std::process::{Command, Stdio};

use crate::support::error::{Error, Result, error};
use crate::support::redact::without_credentials;

/// How much of a failed program's output is worth repeating.
const OUTPUT_LINES: usize = 25;

/// Runs `command` to its end and returns its stdout. `supply` says how to install the program.
pub fn output(command: &mut Command, supply: &str) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = logged(command)
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| start_failure(&name, &cause, supply))?;

    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }

    let said = stdout + &String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    let tail = lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n    ");
    Err(error!(Source, "{name} failed ({}):\n    {}", output.status, without_credentials(&tail)))
}

/// Logs a command that is about to start. Secrets travel in its environment, which is not shown.
pub fn logged(command: &mut Command) -> &mut Command {
    let words = || std::iter::once(command.get_program()).chain(command.get_args());
    tracing::debug!("running {:?}", words().collect::<Vec<_>>());
    command
}

pub fn start_failure(name: &str, cause: &io::Error, supply: &str) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => {
            error!(MissingProgram, "{name} is not installed, or not on PATH")
                .detail("program", name)
                .help(supply)
        }
        _ => error!(Io, "{name} could not be started: {cause}"),
    }
}
