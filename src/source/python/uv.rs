//! Running uv for the target's platform. Its index is whatever uv's own settings name.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde::Serialize;

use super::config::Config;
use super::requirements::Requirements;
use super::target::Target;
use super::{answers, installed, pylock};
use crate::oci::layer::Pack;
use crate::recipe::Recipe;
use crate::recipe::lock::Pin;
use crate::source::fetcher::Fetcher;
use crate::source::git;
use crate::source::interpreter::Interpreter;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::program;
use crate::support::redact::without_credentials;
use crate::support::tree::Tree;

const SUPPLY: &str = "install uv, or build in ohpack's builder image";

pub struct Uv<'a> {
    pub fetcher: Fetcher<'a>,
    pub recipe: &'a Recipe,
    pub target: &'a Target,
    pub requirements: &'a Requirements,
}

impl Uv<'_> {
    /// The key of what uv makes of `input`. Every field is named, so a new one must be decided on.
    pub fn key(&self, input: impl Serialize) -> Digest {
        let Self { fetcher: _, recipe: _, target, requirements } = self;
        let Requirements { options, wanted: _, constraints: _, locals: _, secret_urls: _ } =
            requirements;
        // The other options say only where to look.
        let forms: Vec<_> = options.iter().filter(|it| it.contains("-binary")).collect();
        Digest::of_json(&("python-2", target, forms, self.config().of_builds(), input))
    }

    /// `earlier` is a `pylock.toml` of the pins to keep where they fit.
    pub fn compile(&self, wanted: &[String], earlier: &str) -> Result<Vec<Pin>> {
        let Requirements { constraints, options, .. } = self.requirements;
        let is_of_pypi = options.is_empty() && self.config().is_default();
        let question = is_of_pypi.then(|| self.key((wanted, constraints, earlier)));

        answers::recent_or(self.fetcher, question, || {
            let work = self.fetcher.store().scratch()?;
            fs_err::write(work.join("constraints.txt"), constraints.join("\n"))?;

            let mut command = self.command(&["pip", "compile"])?;
            command.arg("--constraints").arg(work.join("constraints.txt"));
            pylock::compile(&mut command, earlier, work.path(), |uv| {
                self.run_on(uv, work.path(), wanted)
            })
        })
    }

    /// Installs these and none of their dependencies, and files the result under `key`.
    pub fn install(&self, lines: &[String], key: &Digest) -> Result<Pack> {
        let work = self.fetcher.store().scratch()?;
        Pack::from_tree(self.fetcher.store(), key, &self.install_in(work.path(), lines)?)
    }

    /// A command for the target's Python with the settings of another `project`, for [`run`].
    pub fn command_in(&self, project: &Path, arguments: &[&str]) -> Result<Command> {
        self.command_with(&Config::read(self.fetcher.settings, Some(project)), arguments)
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        self.command_with(&self.config(), arguments)
    }

    fn command_with(&self, config: &Config, arguments: &[&str]) -> Result<Command> {
        let mut command = config.command(self.requirements.names_index())?;
        command.args(arguments);
        command.args(interpreter(&self.target.python, self.fetcher, self.recipe)?);
        if arguments.first() == Some(&"pip") {
            command.args(["--python-version", self.target.python.version()]);
            command.arg("--python-platform").arg(self.target.platform());
        }
        Ok(command)
    }

    pub fn install_in(&self, work: &Path, lines: &[String]) -> Result<Tree> {
        fs_err::create_dir(work.join("root"))?;
        // A local package is built from a copy, from which its `[tool.uv.sources]` lead nowhere.
        let mut command = self.command(&["pip", "install", "--no-deps", "--no-sources"])?;
        self.run_on(command.arg("--prefix").arg(work.join("root")).arg("-r"), work, lines)?;
        installed::read(&work.join("root"))
    }

    fn config(&self) -> Config<'_> {
        config(self.fetcher, self.recipe)
    }

    /// The last argument is a file of these requirements.
    fn run_on(&self, command: &mut Command, work: &Path, lines: &[String]) -> Result<String> {
        let Self { fetcher, requirements, .. } = self;
        let (repositories, archives): (Vec<&String>, Vec<&String>) =
            requirements.secret_urls.iter().partition(|it| it.contains("git+"));
        let with_secrets = |line: &String| {
            archives
                .iter()
                .fold(line.clone(), |line, url| line.replace(&without_credentials(url), url))
        };
        let file: Vec<String> =
            requirements.options.iter().cloned().chain(lines.iter().map(with_secrets)).collect();
        fs_err::write(work.join("requirements.txt"), file.join("\n"))?;

        command.arg(work.join("requirements.txt"));
        let urls = repositories.iter().filter_map(|it| it.split_once("git+")).map(|(_, url)| url);
        git::configure(command, git::authorizations(urls), fetcher.settings);
        run(command, *fetcher).map_err(|fault| without_our_line_numbers(fault, work))
    }
}

/// The project is the folder of the user's recipe.
pub fn config<'a>(fetcher: Fetcher<'a>, recipe: &Recipe) -> Config<'a> {
    let project = recipe.fragments.iter().rev().find_map(|it| it.source.directory.as_deref());
    Config::read(fetcher.settings, project)
}

/// The flags that choose the Python which uv runs. Where ours cannot start, uv finds one or
/// downloads it. Any will do for wheels, but only it says whether they are to be free-threaded.
pub fn interpreter(
    python: &Interpreter,
    fetcher: Fetcher,
    recipe: &Recipe,
) -> Result<Vec<OsString>> {
    let chosen = match fetcher.settings.skips_linux_programs {
        false => python.on_host(fetcher, recipe)?.into(),
        true if python.is_free_threaded() => format!("{}t", python.minor()).into(),
        true => return Ok(Vec::new()),
    };
    Ok(vec!["--python".into(), chosen])
}

/// Runs uv with our cache, and returns what it printed.
pub fn run(uv: &mut Command, fetcher: Fetcher) -> Result<String> {
    let cache = fetcher.store().state_after("uv-1", "uv-2", &Digest::of(""))?;
    uv.arg("--quiet").args(fetcher.offline.then_some("--offline"));
    uv.env("UV_COMPILE_BYTECODE", "0").env("UV_LINK_MODE", "hardlink");
    // Where two wheels hold one path, the same one must win every time.
    uv.env("UV_CONCURRENT_INSTALLS", "1");
    uv.env_remove("PYTHONHOME").env_remove("PYTHONPATH");

    let output = cache.lend(|path| program::output(uv.env("UV_CACHE_DIR", path), SUPPLY))?;
    output.map_err(|fault| match fault.kind() {
        ErrorKind::Source if fetcher.offline => {
            fault.with_kind(ErrorKind::Offline).help("build once without --offline")
        }
        _ if fault.to_string().contains("Required uv version") => {
            fault.help("put that version of uv first on PATH, or set UV_NO_CONFIG=1")
        }
        _ => fault,
    })
}

/// uv reads files that we wrote, whose line numbers are not the user's: quotes the line instead.
fn without_our_line_numbers(fault: Error, work: &Path) -> Error {
    let said = fault.to_string();
    let quote = |name: &str| {
        let (before, rest) = said.split_once(&format!("{name}:"))?;
        let before = before.strip_suffix(&format!("{}/", work.display())).unwrap_or(before);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
        let number: usize = rest.split(':').next()?.parse().ok()?;
        let text = std::fs::read_to_string(work.join(name)).ok()?;
        let line = without_credentials(text.lines().nth(number.checked_sub(1)?)?);
        Some(Error::new(fault.kind(), format!("{before}`{line}`{after}")))
    };
    ["requirements.txt", "constraints.txt"].into_iter().find_map(quote).unwrap_or(fault)
}
