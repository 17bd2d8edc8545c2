//! Python code, run by the image's own interpreter once that has accepted its syntax.

use std::path::Path;
use std::time::Duration;

use super::backend::Launcher;
use super::run::{Job, Outcome};
use crate::build::toolbox::Label;
use crate::oci::image::Config;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::text;

const SCRIPT: &str = "/.ohpack/main.py";
const CHECK_SYNTAX: &str = include_str!("check_syntax.py");
const FIRST_PROCESS: &str = include_str!("first_process.py");

#[derive(Clone)]
pub struct Code(Vec<u8>);

impl Code {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// The contents of the file that `argument` names, or else `argument` itself.
    pub fn from_argument(argument: &str) -> Result<Self> {
        let meant_as_file = argument.ends_with(".py") && !argument.contains(char::is_whitespace);
        if !meant_as_file && !Path::new(argument).is_file() {
            return Ok(Self(argument.into()));
        }

        // Python cannot read UTF-16, but it can read other encodings that a file declares.
        let bytes = fs_err::read(argument)?;
        Ok(Self(text::decode(&bytes).map_or(bytes, String::into_bytes)))
    }

    /// Runs the code with the job's arguments as its own.
    pub fn run(self, mut job: Job, config: &Config, launcher: &dyn Launcher) -> Result<Outcome> {
        job.spec.files.push((ImagePath::new(SCRIPT), self.0));

        let (python, checked) = run_python(&job, config, launcher, &["-Sc", CHECK_SYNTAX, SCRIPT])?;
        if !checked.success {
            return Ok(checked);
        }
        if let Some(mistake) = syntax_error(&checked.stdout) {
            return Ok(mistake.into());
        }

        // Unbuffered, so that what was printed before a limit struck is not lost.
        job.spec
            .process
            .args
            .splice(..0, [&python, "-Sc", FIRST_PROCESS, "-u", SCRIPT].map(str::to_owned));
        job.run(launcher)
    }
}

/// The names that an image's Python may have, best first.
pub fn interpreters(config: &Config) -> Result<Vec<String>> {
    let ours = Label::read(config)?.map(|label| label.spec.prefix.join("bin/oh-python"));
    let ours = ours.iter().map(ImagePath::to_string);
    Ok(ours.chain(["python3", "python"].map(str::to_owned)).collect())
}

/// Runs the first interpreter that starts, within `job`'s limits, and captures what it prints.
pub fn run_python(
    job: &Job,
    config: &Config,
    launcher: &dyn Launcher,
    arguments: &[&str],
) -> Result<(String, Outcome)> {
    let mut probe = Job { spec: job.spec.clone(), timeout: job.timeout, ..Job::default() };
    probe.spec.terminal = false;
    probe.max_output = Some(1 << 20);

    for python in interpreters(config)? {
        probe.spec.process.args = vec![python.clone()];
        probe.spec.process.args.extend(arguments.iter().map(|argument| (*argument).to_owned()));

        let outcome = probe.run(launcher)?;
        let is_missing = |fault: &Error| {
            fault.kind() == ErrorKind::StartFailed && fault.to_string().contains(&python)
        };
        if outcome.error_kind() == Some(ErrorKind::ProgramFailed) {
            let broken = error!(StartFailed, "{python} does not work: {}", outcome.stderr.trim());
            return Ok((python, broken.help("check the image's PYTHON variables").into()));
        }
        if !outcome.error.as_ref().is_some_and(is_missing) {
            return Ok((python, outcome));
        }
    }

    let missing = error!(StartFailed, "this image has no Python")
        .help("add a [python] section to its recipe, or use the template `base`");
    Ok((String::new(), missing.into()))
}

/// Reads what `check_syntax.py` printed.
fn syntax_error(report: &str) -> Option<Error> {
    let mut fields = report.split('\n');
    let (line, column) = (fields.next()?.parse::<u64>().ok(), fields.next()?.parse::<usize>().ok());
    let (message, text) = (fields.next()?, fields.next()?);

    let place = line.map(|line| format!(" on line {line}")).unwrap_or_default();
    let error = error!(Syntax, "the code has a syntax error{place}: {message}")
        .detail("line", line)
        .detail("column", column);
    Some(match column {
        Some(column @ 1..200) => error.excerpt(format!("    {text}\n    {:>column$}", "^")),
        _ => error,
    })
}
