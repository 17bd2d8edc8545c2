//! Running apt against one archive, with none of the host's state, sources, keys or hooks.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::archive::Archive;
use super::host;
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::redact::without_credentials;
use crate::support::staging::StagedDir;
use crate::support::store::Store;
use crate::support::text::unescape_url;
use crate::support::{program, progress};

const SUPPLY: &str = "install apt, or take a built toolbox out of an image with [[from_image]]";
const DOWNLOADER: &str = "/usr/lib/apt/apt-helper";

pub struct Client<'a> {
    pub archive: Archive,
    pub store: &'a Store,
    /// Holds the configuration, and with it any credentials, for as long as the client lives.
    private: StagedDir,
}

impl<'a> Client<'a> {
    pub fn new(archive: Archive, store: &'a Store) -> Result<Self> {
        let client = Self { private: store.scratch()?, archive, store };
        fs_err::create_dir_all(client.private.join("empty/partial"))?;
        for name in ["status", "sources.list"] {
            fs_err::write(client.private.join(name), "")?;
        }
        fs_err::write(client.private.join("auth.conf"), client.logins())?;
        fs_err::write(client.private.join("apt.conf"), client.configuration()?)?;
        Ok(client)
    }

    /// apt tells a keyring's format by its name, and cannot be given a path that has a space.
    pub fn trust(&self, keys: &[u8]) -> Result<()> {
        let is_armoured = keys.trim_ascii_start().starts_with(b"-----BEGIN");
        let name = if is_armoured { "keys/mirror.asc" } else { "keys/mirror.gpg" };
        fs_err::create_dir_all(self.private.join("keys"))?;
        Ok(fs_err::write(self.private.join(name), keys)?)
    }

    pub fn use_sources(&self, list: &str) -> Result<()> {
        Ok(fs_err::write(self.private.join("sources.list"), list)?)
    }

    /// `state` holds the indexes.
    pub fn apt_get(&self, state: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = self.command("apt-get");
        command.args(["-qq", "-o"]).arg(format!("Dir::State::lists={}/lists", state.display()));
        command.arg("-o").arg(format!("Dir::Cache::pkgcache={}/pkgcache.bin", state.display()));
        program::output(command.args(arguments), SUPPLY)
    }

    /// Each URL to the path beside it, if it has that digest.
    pub fn download_files(&self, files: &[(String, PathBuf, Digest)]) -> Result<()> {
        let mut command = self.command(DOWNLOADER);
        command.arg("download-file");
        for (url, path, digest) in files {
            command.arg(url).arg(path).arg(format!("SHA256:{}", digest.hex()));
        }
        program::output(&mut command, SUPPLY).map(drop)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("APT_CONFIG", self.private.join("apt.conf")).env("LC_ALL", "C");
        command
    }

    fn configuration(&self) -> Result<String> {
        let (private, arch) = (self.private.path().display().to_string(), self.archive.arch);
        if private.contains(['"', '\n']) {
            return Err(error!(
                Io,
                "apt cannot work in a cache whose path holds a quote or a newline"
            )
            .help("set OHPACK_CACHE_DIR to a plainer path"));
        }
        let host = host::network_settings().join("\n");
        // apt waits longer before each retry, and another mirror is the better one.
        let retries = if self.archive.mirrors.len() > 1 { 1 } else { 3 };
        Ok(format!(
            r#"{host}
            Dir::Etc {{ main "{private}/none"; parts "{private}/empty"; netrc "{private}/auth.conf";
                sourcelist "{private}/sources.list"; sourceparts "{private}/empty";
                preferences "{private}/none"; preferencesparts "{private}/empty";
                trusted "{private}/none"; trustedparts "{private}/keys"; }};
            Dir::State "{private}"; Dir::State::status "{private}/status"; Dir::Log "{private}";
            Dir::Cache "{private}"; Dir::Cache::archives "{private}/empty"; Dir::Cache::srcpkgcache "";
            APT {{ Architecture "{arch}"; Architectures {{ "{arch}"; }}; Sandbox::User "root";
                Update::Error-Mode "any"; Cmd::Pattern-Only "true"; }};
            Acquire {{ Languages "none"; ForceHash "SHA256"; Retries "{retries}"; }};
            Debug::NoLocking "true";
            "#
        ))
    }

    /// Credentials go to apt in a file, and so appear on no command line.
    fn logins(&self) -> String {
        let login = |mirror: &str| {
            let url = url::Url::parse(mirror).ok().filter(|url| !url.username().is_empty())?;
            let [user, password] =
                [url.username(), url.password().unwrap_or_default()].map(unescape_url);
            Some(format!(
                "machine {} login {user} password {password}\n",
                without_credentials(mirror)
            ))
        };
        self.archive.places().iter().filter_map(|place| login(place)).collect()
    }
}

/// Says in one line that `next` takes the place of `mirror`, and why.
pub fn warn_of_failure(mirror: &str, fault: &Error, next: &str) {
    let said = fault.to_string();
    tracing::debug!("{said}");

    // apt gives the cause after the file's URL, or else in the first line under our own.
    let cause = said.lines().find_map(|it| it.split_once("Failed to fetch ")?.1.split_once("  "));
    let cause =
        cause.map(|(_, cause)| cause).or(said.lines().take(2).last()).unwrap_or_default().trim();
    let (mirror, next) = (without_credentials(mirror), without_credentials(next));
    progress::warn(format_args!("the mirror {mirror} failed ({cause}); using {next}"));
}
