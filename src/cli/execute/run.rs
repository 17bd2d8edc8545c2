//! `ohpack run`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::limits::LimitArgs;
use super::templates::resolver;
use crate::cli::Context;
use crate::cli::context::print_json;
use crate::cli::engines::EngineArgs;
use crate::oci::image::Image;
use crate::sandbox::{
    Code, Job, Mount, Needs, Request, Runner, SandboxConfig, Spec, Template, dependencies,
};
use crate::support::error::{ErrorKind, Result, error};
use crate::support::platform::Platform;
use crate::support::{progress, text};

const CAPTURED_OUTPUT: u64 = 1_000_000;

/// Those that act on the sandbox's own files and processes alone.
const CAPABILITIES: [&str; 9] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "NET_BIND_SERVICE",
    "SETGID",
    "SETUID",
];

const EXAMPLES: &str = "Examples:
  ohpack run oci:image -- oh-tmux -V
  ohpack run oci:image --tty -- sh
  ohpack run oci:image --memory 256 --code 'print(6 * 7)' --json
  ohpack run --config sandbox.xml --code plot.py --output results

The status is the command's; or 124 after a time-out, 127 if it could not be started,
and 137 if it was stopped at another limit.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An image, a recipe, or one of the templates `base` and `code-interpreter-v1`
    #[arg(value_name = "IMAGE", required_unless_present = "config")]
    image: Option<String>,
    /// The command, which replaces the image's `cmd`; or the arguments of --code
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Take the template, limits and dependencies from this XML; IMAGE and flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Python to run: a snippet, or the path of a file
    #[arg(long, value_name = "CODE|FILE", allow_hyphen_values = true)]
    code: Option<String>,
    /// Replace the image's entrypoint; '' removes it
    #[arg(long, value_name = "PROGRAM", conflicts_with = "code")]
    entrypoint: Option<String>,
    /// Stop after this many seconds; 0 for never [default: 10 for --code, else never]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    limits: LimitArgs,
    /// Stop when stdout or stderr exceeds this [default: 1MB for --json and --code]
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    max_output: Option<u64>,
    /// Show a host path in the sandbox, read-only unless `:rw` is added
    #[arg(short = 'v', long, value_name = "HOST:TARGET[:rw]")]
    mount: Vec<Mount>,
    /// Log each subprocess, request and cache hit; twice, every decision
    // Replaces the global flag, whose `-v` is `--mount` here, as it is in `docker run`.
    #[arg(long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Set a variable; without a value, pass on ours
    #[arg(short, long, value_name = "NAME[=VALUE]", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// Who runs the command [default: the image's user]
    #[arg(short, long, value_name = "USER[:GROUP]")]
    user: Option<String>,
    /// Where the command starts [default: the image's directory]
    #[arg(short, long, value_name = "DIR")]
    workdir: Option<String>,
    /// Let root keep these capabilities
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = CAPABILITIES)]
    cap_add: Vec<String>,
    /// Give the command a terminal
    #[arg(short, long, conflicts_with = "max_output")]
    tty: bool,
    /// Copy the files that are left in /output to this new or empty folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Which image of an index to run [default: this machine's]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Platform>,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.tty && (context.json || !io::stdin().is_terminal()) {
            return Err(error!(
                Usage,
                "--tty needs a terminal on stdin, and cannot go with --json"
            ));
        }
        let code = self.code.as_deref().map(Code::from_argument).transpose()?;
        let config = self.config.as_deref().map(SandboxConfig::read).transpose()?;
        let job = self.job(config.as_ref(), context.json);

        let needs = Needs { limits: job.spec.limits, network: job.spec.network };
        let runner = self.engine.runner(&needs, &context.store()?)?;
        let image = self.image(config.as_ref(), &runner, context)?;

        let Self { command, entrypoint, env, user, workdir, .. } = self;
        let request = Request { command, entrypoint, code, env, user, workdir };
        let outcome = request.run(job, image, &runner)?;

        // A program that fails has spoken for itself.
        let is_news = |kind| !matches!(kind, ErrorKind::ProgramFailed | ErrorKind::ClosedPipe);
        if let Some(error) = outcome.error.as_ref().filter(|error| is_news(error.kind())) {
            progress::print(&format!("error: {}", error.describe()));
        }
        if context.json {
            print_json(&outcome)?;
        }
        Ok(ExitCode::from(outcome.status()))
    }

    fn image(
        &self,
        config: Option<&SandboxConfig>,
        runner: &Runner,
        context: &Context,
    ) -> Result<Image> {
        let resolve = resolver(context, self.platform.clone())?;
        let image = match (&self.image, config) {
            (None, Some(config)) => config.with_template(resolve)?,
            (named, _) => resolve(&Template::or_image(named.as_deref().unwrap_or_default())?)?,
        };
        let Some(config) = config else { return Ok(image) };
        let settings = crate::cli::source_settings::read();
        config.with_dependencies(|all| {
            dependencies::add(&image, all, runner, &settings, context.offline)
        })
    }

    fn job(&self, config: Option<&SandboxConfig>, json: bool) -> Job {
        let is_code = self.code.is_some();
        let timeout = self.timeout.or(config.map(|config| config.timeout));
        let timeout = timeout.or(is_code.then_some(Code::DEFAULT_TIMEOUT));
        let Needs { limits, network } =
            self.limits.needs(config.map(|config| config.memory_mb), &self.engine);
        Job {
            spec: Spec {
                limits,
                network,
                mounts: self.mount.clone(),
                terminal: self.tty,
                capabilities: self.cap_add.clone(),
                ..Spec::default()
            },
            timeout: timeout.filter(|timeout| !timeout.is_zero()),
            max_output: self.max_output.or((json || is_code).then_some(CAPTURED_OUTPUT)),
            output: self.output.clone(),
            shares_stdin: self.tty || !io::stdin().is_terminal(),
            shares_output: !json,
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| error!(Usage, "expected a number of seconds, such as 30 or 0.5"))
}

fn parse_variable(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some(("", _)) => Err(error!(Usage, "a variable needs a name")),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => std::env::var(text)
            .map(|value| (text.to_owned(), value))
            .map_err(|_| error!(Usage, "{text} is not set here, so give it a value")),
    }
}
