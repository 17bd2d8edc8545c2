//! Running uv for the target's platform. Its index is whatever uv's own settings name.

use std::path::Path;
use std::process::Command;

use pep508_rs::pep440_rs::VersionSpecifiers;

use super::requirements::Requirements;
use super::target::Target;
use super::{installed, pylock};
use crate::oci::layer::Pack;
use crate::recipe::Recipe;
use crate::recipe::lock::Pin;
use crate::source::fetcher::Fetcher;
use crate::source::git;
use crate::source::settings::Settings;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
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
    pub fn compile(&self, wanted: &[String]) -> Result<Vec<Pin>> {
        let work = self.fetcher.store().scratch()?;
        fs_err::write(work.join("constraints.txt"), self.requirements.constraints.join("\n"))?;

        let arguments = [
            "compile",
            "--format",
            "pylock.toml",
            "--constraints",
            "constraints.txt",
            "requirements.txt",
        ];
        pylock::pins(&self.pip(work.path(), wanted, &arguments)?)
    }

    pub fn install_pins(&self, pins: &[Pin], key: &Digest) -> Result<Pack> {
        self.install(&pins.iter().map(pylock::requirement).collect::<Vec<_>>(), key)
    }

    /// Installs these and none of their dependencies, and files the result under `key`.
    pub fn install(&self, lines: &[String], key: &Digest) -> Result<Pack> {
        let work = self.fetcher.store().scratch()?;
        Pack::from_tree(self.fetcher.store(), key, &self.install_in(work.path(), lines)?)
    }

    /// uv takes no notice of an upper bound on Python, so the packages themselves are asked.
    pub fn require_fit(&self, pins: &[Pin]) -> Result<()> {
        let work = self.fetcher.store().scratch()?;
        let tree = self
            .install_in(work.path(), &pins.iter().map(pylock::requirement).collect::<Vec<_>>())?;
        let ours = self.target.markers.python_full_version();

        for metadata in installed::all_metadata(tree.iter())? {
            let field = |name| installed::fields(&metadata, name).next().unwrap_or_default();
            let wanted = field("Requires-Python");
            if wanted.parse::<VersionSpecifiers>().is_ok_and(|it| !it.contains(&ours.version)) {
                let (name, version) = (field("Name"), field("Version"));
                return Err(error!(
                    Platform,
                    "{name} {version} requires Python {wanted}, and this one is {ours}"
                )
                .help("put it in a [[python_app]] whose `python` fits, as in python = \"3.12\""));
            }
        }
        Ok(())
    }

    /// A command for the target's Python, to be given to [`run`].
    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new("uv");
        command
            .args(arguments)
            .arg("--python")
            .arg(self.target.python.on_host(self.fetcher, self.recipe)?);
        if arguments.first() == Some(&"pip") {
            command.args(["--python-version", self.target.python.version()]);
            command.arg("--python-platform").arg(self.target.platform());
        }
        Ok(command)
    }

    fn install_in(&self, work: &Path, lines: &[String]) -> Result<Tree> {
        fs_err::create_dir(work.join("root"))?;
        // A local package is built from a copy, from which its `[tool.uv.sources]` lead nowhere.
        let flags =
            ["install", "--no-deps", "--no-sources", "--prefix", "root", "-r", "requirements.txt"];
        self.pip(work, lines, &flags)?;
        installed::read(&work.join("root"))
    }

    fn pip(&self, work: &Path, lines: &[String], arguments: &[&str]) -> Result<String> {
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

        let mut command = self.command(&[&["pip"], arguments].concat())?;
        use_index(command.current_dir(work), fetcher.settings);
        let urls = repositories.iter().filter_map(|it| it.split_once("git+")).map(|(_, url)| url);
        git::configure(&mut command, git::authorizations(urls), fetcher.settings);
        run(&mut command, *fetcher).map_err(|fault| without_our_line_numbers(fault, work))
    }
}

/// Runs uv with our cache, and returns what it printed.
pub fn run(uv: &mut Command, fetcher: Fetcher) -> Result<String> {
    let cache = fetcher.store().state("uv-1", &Digest::of(""))?;
    uv.arg("--quiet").args(fetcher.offline.then_some("--offline"));
    uv.env("UV_CACHE_DIR", &cache.path)
        .env("UV_COMPILE_BYTECODE", "0")
        .env("UV_LINK_MODE", "hardlink");
    // Where two wheels hold one path, the same one must win every time.
    uv.env("UV_CONCURRENT_INSTALLS", "1");
    uv.env_remove("PYTHONHOME").env_remove("PYTHONPATH");

    program::output(uv, SUPPLY).map_err(|fault| match fault.kind() {
        ErrorKind::Source if fetcher.offline => {
            fault.with_kind(ErrorKind::Offline).help("build once without --offline")
        }
        _ => fault,
    })
}

/// uv reads files that we wrote, whose line numbers are not the user's: quotes the line instead.
fn without_our_line_numbers(fault: Error, work: &Path) -> Error {
    let said = fault.to_string();
    let quote = |name: &str| {
        let (before, rest) = said.split_once(&format!("{name}:"))?;
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
        let number: usize = rest.split(':').next()?.parse().ok()?;
        let text = std::fs::read_to_string(work.join(name)).ok()?;
        let line = without_credentials(text.lines().nth(number.checked_sub(1)?)?);
        Some(Error::new(fault.kind(), format!("{before}`{line}`{after}")))
    };
    ["requirements.txt", "constraints.txt"].into_iter().find_map(quote).unwrap_or(fault)
}

/// Points uv at the index that the settings name, if they name one.
pub fn use_index(uv: &mut Command, settings: &Settings) {
    uv.envs(settings.python_index.iter().map(|index| ("UV_DEFAULT_INDEX", index)));
}
