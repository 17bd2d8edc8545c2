//! Running uv for the target's platform. Its index is whatever uv's own settings name.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::installed;
use super::requirements::Requirements;
use super::target::Target;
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

const SUPPLY: &str = "install uv, or build in ohpack's builder image";

pub struct Uv<'a> {
    pub fetcher: Fetcher<'a>,
    pub recipe: &'a Recipe,
    pub target: &'a Target,
    pub requirements: &'a Requirements,
}

/// What we use of a `pylock.toml`.
#[derive(Deserialize)]
struct Resolution {
    #[serde(default)]
    packages: Vec<Resolved>,
}

#[derive(Deserialize)]
struct Resolved {
    name: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    wheels: Vec<File>,
    sdist: Option<File>,
    archive: Option<File>,
    vcs: Option<Checkout>,
}

#[derive(Deserialize)]
struct File {
    url: Option<String>,
    #[serde(default)]
    hashes: std::collections::HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Checkout {
    url: String,
    commit_id: String,
    subdirectory: Option<String>,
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
        let printed = self.pip(work.path(), wanted, &arguments)?;
        let resolution: Resolution = toml::from_str(&printed)
            .map_err(|fault| error!(Source, "uv's answer cannot be read: {}", fault.message()))?;
        resolution.packages.into_iter().map(Resolved::pin).collect()
    }

    pub fn install_pins(&self, pins: &[Pin], key: &Digest) -> Result<Pack> {
        let line = |Pin { name, version, path, digests }: &Pin| {
            let place = path.as_ref().map_or(format!("=={version}"), |url| format!(" @ {url}"));
            let hashes: String = digests.iter().map(|digest| format!(" --hash={digest}")).collect();
            format!("{name}{place}{hashes}")
        };
        self.install(&pins.iter().map(line).collect::<Vec<_>>(), key)
    }

    /// Installs these and none of their dependencies, and files the result under `key`.
    pub fn install(&self, lines: &[String], key: &Digest) -> Result<Pack> {
        let work = self.fetcher.store().scratch()?;
        fs_err::create_dir(work.join("root"))?;
        self.pip(
            work.path(),
            lines,
            &["install", "--no-deps", "--prefix", "root", "--requirements", "requirements.txt"],
        )?;
        Pack::from_tree(self.fetcher.store(), key, &installed::read(&work.join("root"))?)
    }

    fn pip(&self, work: &Path, lines: &[String], arguments: &[&str]) -> Result<String> {
        let Self { fetcher, target, requirements, .. } = self;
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

        let mut command = Command::new("uv");
        command.current_dir(work).arg("pip").args(arguments).args([
            "--quiet",
            "--python-version",
            target.python.version(),
        ]);
        command.arg("--python-platform").arg(target.platform());
        command.arg("--python").arg(target.python.on_host(*fetcher, self.recipe)?);
        command.args(fetcher.offline.then_some("--offline"));

        let cache = fetcher.store().state("uv-1", &Digest::of(""))?;
        command
            .env("UV_CACHE_DIR", &cache.path)
            .env("UV_COMPILE_BYTECODE", "0")
            .env("UV_LINK_MODE", "hardlink");
        // Where two wheels hold one path, the same one must win every time.
        command.env("UV_CONCURRENT_INSTALLS", "1");
        command.env_remove("PYTHONHOME").env_remove("PYTHONPATH");
        use_index(&mut command, fetcher.settings);
        let urls = repositories.iter().filter_map(|it| it.split_once("git+")).map(|(_, url)| url);
        git::configure(&mut command, git::authorizations(urls), fetcher.settings);
        program::output(&mut command, SUPPLY).map_err(|fault| match fault.kind() {
            ErrorKind::Source if fetcher.offline => {
                fault.with_kind(ErrorKind::Offline).help("build once without --offline")
            }
            _ => without_our_line_numbers(fault, work),
        })
    }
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

impl Resolved {
    fn pin(self) -> Result<Pin> {
        let repository = self.vcs.map(|Checkout { url, commit_id, subdirectory }| {
            let subdirectory =
                subdirectory.map(|it| format!("#subdirectory={it}")).unwrap_or_default();
            format!("git+{url}@{commit_id}{subdirectory}")
        });
        let path = repository.or(self.archive.as_ref().and_then(|it| it.url.clone()));

        let files = if self.wheels.is_empty() {
            self.sdist.into_iter().chain(self.archive).collect()
        } else {
            self.wheels
        };
        let digests = files
            .iter()
            .filter_map(|file| file.hashes.get("sha256"))
            .map(|hex| Digest::from_hex(hex));
        let (path, digests) =
            (path.map(|it| without_credentials(&it)), digests.collect::<Result<_>>()?);
        Ok(Pin { name: self.name, version: self.version, path, digests })
    }
}
