//! What a user asks to run, joined with what the image says by Docker's rules.

use super::backend::Keep;
use super::code::Code;
use super::dependencies;
use super::run::{Job, Outcome};
use super::runner::Runner;
use super::spec::Process;
use crate::oci::image::{Config, Image};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::progress;

pub struct Request {
    pub command: Vec<String>,
    pub entrypoint: Option<String>,
    pub code: Option<Code>,
    pub env: Vec<(String, String)>,
    pub user: Option<String>,
    pub workdir: Option<String>,
}

impl Request {
    pub fn run(self, mut job: Job, image: Image, runner: &Runner) -> Result<Outcome> {
        let fits_itself = job.spec.capabilities.iter().any(|name| name == "SETUID");
        let image = if fits_itself { image } else { runner.fit_ahead(image)? };

        job.spec.process = self.process(&image.config, job.spec.terminal)?;
        if let Some(user) = &job.spec.process.user
            && let Err(fault) = runner.require_user(user)
        {
            if self.user.is_some() {
                return Err(fault);
            }
            progress::warn(format_args!("{fault}, so it runs as the sandbox's root"));
        }

        let launcher = runner.prepare(&image, Keep::Cached)?;
        match self.code {
            Some(code) => code.run(job, &image.config, &*launcher),
            None => job.run(&*launcher),
        }
    }

    fn process(&self, config: &Config, terminal: bool) -> Result<Process> {
        let mut process = Process::in_image(config, self.arguments(config)?);
        if terminal && !process.has_variable("TERM") {
            process.set_variable("TERM", "xterm");
        }
        for (name, value) in &self.env {
            process.set_variable(name, &dependencies::still_found(config, name, value));
        }
        if let Some(workdir) = &self.workdir {
            let base = if workdir.starts_with('/') { "/" } else { &process.workdir };
            process.workdir = ImagePath::new(base).join(workdir).to_string();
        }
        process.user = self.user.clone().or(process.user);
        Ok(process)
    }

    fn arguments(&self, config: &Config) -> Result<Vec<String>> {
        let command = self.command.clone();
        let arguments = match self.entrypoint.as_deref() {
            _ if self.code.is_some() => return Ok(command),
            Some("") => command,
            Some(entrypoint) => [vec![entrypoint.to_owned()], command].concat(),
            None if command.is_empty() => [config.entrypoint(), config.cmd()].concat(),
            None => [config.entrypoint(), command].concat(),
        };
        if arguments.is_empty() {
            return Err(error!(Usage, "no command was given, and the image has none of its own")
                .help("put one after `--`, as in `ohpack run IMAGE -- ls /`"));
        }
        Ok(arguments)
    }
}
