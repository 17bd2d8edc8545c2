//! What we use of a `pylock.toml`, in which uv gives its answers.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use toml::{Table, toml};

use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::progress;
use crate::support::redact::without_credentials;

pub fn pins(text: &str) -> Result<Vec<Pin>> {
    let resolution: Resolution = toml::from_str(text)
        .map_err(|fault| error!(Source, "uv's answer cannot be read: {}", fault.message()))?;
    resolution.packages.into_iter().map(Resolved::pin).collect()
}

/// Has `run` run a `uv pip compile`, which keeps what fits of the file that it is to overwrite.
pub fn compile(
    uv: &mut Command,
    earlier: &str,
    work: &Path,
    run: impl FnOnce(&mut Command) -> Result<String>,
) -> Result<Vec<Pin>> {
    let file = work.join("pylock.toml");
    fs_err::write(&file, earlier)?;
    run(uv.args(["--no-universal", "--format=pylock.toml", "--output-file"]).arg(&file))?;
    pins(&fs_err::read_to_string(file)?)
}

/// The pins to keep. A commit is kept only for one of the `unchanged` requirements, since a pin does
/// not say which branch it came from.
pub fn earlier(kept: &[Pin], unchanged: &[&String]) -> String {
    let package = |pin: &Pin| {
        let (name, version) = (pin.name.clone(), pin.version.clone());
        let Some(path) = &pin.path else {
            return Some(toml! { name = name version = version });
        };
        let (url, commit) = revision(path).and_then(|(url, commit)| Some((url, commit?)))?;
        let (_, asked) =
            unchanged.iter().filter_map(|line| revision(line)).find(|it| it.0 == url)?;
        let mut vcs = toml! { type = "git" url = url commit-id = commit };
        vcs.extend(asked.map(|it| ("requested-revision".into(), it.into())));
        Some(toml! { name = name vcs = vcs })
    };
    let packages: Vec<Table> = kept.iter().filter_map(package).collect();
    toml! { lock-version = "1.0" created-by = "ohpack" packages = packages }.to_string()
}

/// The URL and any revision in `name @ git+URL@REVISION#subdirectory=x`.
fn revision(line: &str) -> Option<(&str, Option<&str>)> {
    let url = line.split_once("git+")?.1.split(['#', ' ', ';']).next()?;
    let (_, after_scheme) = url.split_once("://")?;
    let path = url.len() - after_scheme.len() + after_scheme.find('/')?;
    Some(
        url[path..]
            .rfind('@')
            .map_or((url, None), |at| (&url[..path + at], Some(&url[path + at + 1..]))),
    )
}

/// A line of a requirements file that installs exactly this.
pub fn requirement(Pin { name, version, path, digests }: &Pin) -> String {
    let place = path.as_ref().map_or(format!("=={version}"), |url| format!(" @ {url}"));
    let hashes: String = digests.iter().map(|digest| format!(" --hash={digest}")).collect();
    format!("{name}{place}{hashes}")
}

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

impl Resolved {
    fn pin(self) -> Result<Pin> {
        let repository = self.vcs.map(|Checkout { url, commit_id, subdirectory }| {
            let subdirectory =
                subdirectory.map(|it| format!("#subdirectory={it}")).unwrap_or_default();
            format!("git+{url}@{commit_id}{subdirectory}")
        });
        let path = repository.or(self.archive.as_ref().and_then(|it| it.url.clone()));

        if path.as_ref().is_some_and(|url| url.contains('?')) {
            progress::warn(format_args!(
                "the URL of {} has a query, which goes in the lock and the image; if that is a \
                 secret, download the file and name its path",
                self.name
            ));
        }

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
