//! The checks that need a sandbox. Each gets a fresh one, with `run`'s defaults.

use std::time::Duration;

use super::{Finding, Group, Status, Verdict};
use crate::build::toolbox::Spec;
use crate::oci::image::Config;
use crate::oci::layer::Merged;
use crate::recipe::Check;
use crate::sandbox::backend::Launcher;
use crate::sandbox::run::Outcome;
use crate::sandbox::runner::Runner;
use crate::sandbox::spec::Process;
use crate::support::error::{ErrorKind, Result};
use crate::support::path::ImagePath;

const CHECK_SECONDS: u64 = 60;
const ENTRYPOINT_SECONDS: u64 = 15;
pub const MAX_OUTPUT: u64 = 16_000_000;

/// An entrypoint that merely prints its arguments does not print the answer.
const QUESTION: &str = "echo ohpack-$((6 * 7))";
const ANSWER: &str = "ohpack-42";

const QUOTED_LINES: usize = 5;
const QUOTED_CHARACTERS: usize = 200;

pub struct SandboxedChecks<'a> {
    pub config: &'a Config,
    pub spec: &'a Spec,
    pub runner: &'a Runner,
    /// Or why this machine cannot run the image.
    pub launcher: Result<Box<dyn Launcher>>,
}

impl SandboxedChecks<'_> {
    /// Whether a command that is given to the image gets past an entrypoint of the base's.
    pub fn entrypoint(&self, files: &Merged) -> Result<Verdict> {
        let entrypoint = self.config.entrypoint();
        let shown = spelled(&entrypoint);
        if entrypoint.is_empty() {
            return Ok((Status::Pass, "none".to_owned()));
        }
        if self.spec.image.entrypoint.is_some() {
            return Ok((Status::Pass, format!("the recipe's own: {shown}")));
        }
        let launcher = match &self.launcher {
            Ok(launcher) => launcher,
            Err(reason) => return Ok((Status::Skip, reason.to_string())),
        };

        let shells = [self.spec.shell.clone(), ImagePath::new("/bin/sh")];
        let Some(shell) = shells.iter().find(|shell| files.follow(shell).is_some()) else {
            return Ok((Status::Warn, format!("there is no shell to try the base's {shown} with")));
        };
        let command = [shell.to_string(), "-c".to_owned(), QUESTION.to_owned()];
        let outcome =
            self.run(&**launcher, [&entrypoint, &command[..]].concat(), ENTRYPOINT_SECONDS, None)?;
        if outcome.stdout.contains(ANSWER) {
            return Ok((Status::Pass, format!("the base's {shown} passes the command on")));
        }

        let status = if self.spec.image.cmd.is_some() { Status::Fail } else { Status::Warn };
        let fix = "`entrypoint = []` under [image] removes it";
        Ok((status, format!("the base's {shown} swallows the command; {fix}")))
    }

    pub fn recorded(&self, check: &Check) -> Result<Finding> {
        let name = check.name.clone().unwrap_or_else(|| spelled(&check.run));
        let ((status, detail), duration_ms) = match &self.launcher {
            Err(reason) => ((Status::Skip, reason.to_string()), 0),
            Ok(launcher) => {
                let outcome = self.run(&**launcher, check.run.clone(), seconds_for(check), None)?;
                (evaluate(&outcome, check.expect.as_deref()), outcome.duration_ms)
            }
        };
        Ok(Finding { group: Group::Check, name, status, detail, duration_ms })
    }

    pub fn run(
        &self,
        launcher: &dyn Launcher,
        arguments: Vec<String>,
        seconds: u64,
        user: Option<&str>,
    ) -> Result<Outcome> {
        let mut job = self.runner.job(Duration::from_secs(seconds));
        job.max_output = Some(MAX_OUTPUT);
        job.spec.process = Process::in_image(self.config, arguments);
        job.spec.process.user = user.map(str::to_owned).or(job.spec.process.user);

        let outcome = job.run(launcher)?;
        match &outcome.error {
            Some(fault) if fault.kind() == ErrorKind::Interrupted => Err(fault.clone()),
            _ => Ok(outcome),
        }
    }
}

pub fn seconds_for(check: &Check) -> u64 {
    check.timeout.unwrap_or(CHECK_SECONDS)
}

fn evaluate(outcome: &Outcome, expect: Option<&str>) -> Verdict {
    let output = format!("{}\n{}", outcome.stdout, outcome.stderr);
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let shorten = |line: &&str| line.chars().take(QUOTED_CHARACTERS).collect::<String>();
    let last = lines[lines.len().saturating_sub(QUOTED_LINES)..].iter();
    let quoted: String = last.map(|line| format!("\n{}", shorten(line))).collect();

    match (&outcome.error, expect) {
        (Some(fault), _) if outcome.exit_code.is_none() => (Status::Fail, fault.to_string()),
        (Some(fault), _) => (Status::Fail, format!("{fault}{quoted}")),
        (None, Some(expect)) if !output.contains(expect) => {
            (Status::Fail, format!("the output lacks {expect:?}{quoted}"))
        }
        (None, _) => {
            let telling = lines.iter().find(|line| line.contains(expect.unwrap_or_default()));
            (Status::Pass, telling.map(shorten).unwrap_or_default())
        }
    }
}

fn spelled(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}
