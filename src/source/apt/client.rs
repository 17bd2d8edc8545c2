//! Running apt against one archive, with none of the host's state, sources, keys or hooks.

use std::path::Path;
use std::process::Command;

use super::archive::Archive;
use super::host;
use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::progress::{self, Task};
use crate::support::redact::without_credentials;
use crate::support::staging::StagedDir;
use crate::support::store::{Store, StoredBlob};
use crate::support::text::{self, unescape_url};
use crate::support::{program, workers};

const SUPPLY: &str = "install apt, or take a built toolbox out of an image with [[from_image]]";
const DOWNLOADER: &str = "/usr/lib/apt/apt-helper";

/// Packages to one connection. Waiting for them takes no core, so several go at once.
const BATCH: usize = 16;
const CONNECTIONS: usize = 4;

pub struct Client<'a> {
    archive: Archive,
    store: &'a Store,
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

    pub fn resolve(&self, names: &[String]) -> Result<Vec<Pin>> {
        let Archive { arch, keyring, suite, .. } = &self.archive;
        if !keyring.exists() {
            let package = suite.distribution.keyring_package();
            return Err(error!(Source, "the keyring {} is missing", keyring.display())
                .help(format!("install the package {package}, or set `keyring` under [apt]")));
        }
        let keys = fs_err::read(keyring)?;
        self.trust(&keys)?;
        // Lists that one keyring verified must not pass for another's.
        let keys = Digest::of(keys);
        let state =
            self.store.state("apt-1", &Digest::of_json(&(arch, self.sources(&[]), keys)))?;
        self.store.update_sealed(&state.path.join("lists"), || self.update(&state.path))?;

        let mut command = self.apt_get(&state.path);
        command
            .args(["install", "--print-uris", "--yes", "--no-install-recommends", "--"])
            .args(names);
        let printed = program::output(&mut command, SUPPLY)?;
        printed.lines().filter(|line| line.starts_with('\'')).map(|line| self.pin(line)).collect()
    }

    /// The packages, in their order, in the cache.
    pub fn download(&self, pins: &[&Pin]) -> Result<Vec<StoredBlob>> {
        let task = Task::items("downloading", pins.len());
        let batches: Vec<&[&Pin]> = pins.chunks(BATCH).collect();
        let fetched = workers::try_map(&batches, CONNECTIONS, |batch| {
            // One at a time, each package can be looked for elsewhere, and be named if it is lost.
            let blobs = self
                .fetch(batch, 0)
                .or_else(|_| batch.iter().map(|pin| self.search(pin)).collect());
            task.advance(batch.len() as u64);
            blobs
        })?;

        let blobs = fetched.concat();
        let size = text::size(blobs.iter().map(|blob| blob.size).sum());
        task.finish(format_args!("{} packages, {size}", pins.len()));
        Ok(blobs)
    }

    /// apt tells a keyring's format by its name, and cannot be given a path that has a space.
    fn trust(&self, keys: &[u8]) -> Result<()> {
        let is_armoured = keys.trim_ascii_start().starts_with(b"-----BEGIN");
        let name = if is_armoured { "keys/mirror.asc" } else { "keys/mirror.gpg" };
        fs_err::create_dir_all(self.private.join("keys"))?;
        Ok(fs_err::write(self.private.join(name), keys)?)
    }

    /// Leaves out the updates or the fixes if the mirror has no such suite.
    fn update(&self, state: &Path) -> Result<()> {
        fs_err::create_dir_all(state.join("lists/partial"))?;
        let mut absent: Vec<String> = Vec::new();
        loop {
            fs_err::write(self.private.join("sources.list"), self.sources(&absent))?;
            let Err(fault) = program::output(self.apt_get(state).arg("update"), SUPPLY) else {
                return Ok(());
            };

            let said = fault.to_string();
            let optional = self.archive.pockets().into_iter().skip(1).map(|(_, suite)| suite);
            let lacking = |suite: &String| {
                said.contains(&format!(" {suite} Release' does not have"))
                    && !absent.contains(suite)
            };
            let missing: Vec<String> = optional.filter(lacking).collect();
            if missing.is_empty() {
                let help =
                    "check `suite`, `mirror` and `keyring` under [apt]; --offline needs no mirror";
                return Err(if fault.fix().is_some() { fault } else { fault.help(help) });
            }
            if self.archive.expects_security && missing.iter().any(|it| !it.ends_with("-updates")) {
                progress::warn(format_args!(
                    "the mirror has no security fixes for {}",
                    self.archive.suite.name
                ));
            }
            absent.extend(missing);
        }
    }

    /// Reads `'URL' NAME_VERSION_ARCH.deb SIZE SHA256:HEX`.
    fn pin(&self, line: &str) -> Result<Pin> {
        let parse = || {
            let (url, rest) = line.strip_prefix('\'')?.split_once("' ")?;
            let [file, _, hash] = rest.split(' ').collect::<Vec<_>>()[..] else { return None };
            let [name, version, _] = file.split('_').collect::<Vec<_>>()[..] else { return None };

            let below =
                |mirror: &&str| Some(unescape_url(url).split_once(&location(mirror))?.1.to_owned());
            let path = self.archive.places("").iter().find_map(below)?;
            let digests = vec![Digest::from_hex(hash.strip_prefix("SHA256:")?).ok()?];
            Some(Pin {
                name: name.into(),
                version: unescape_url(version),
                path: Some(path),
                digests,
            })
        };
        parse().ok_or_else(|| {
            error!(Source, "apt gave no path and SHA-256 in: {}", without_credentials(line))
        })
    }

    fn search(&self, pin: &Pin) -> Result<StoredBlob> {
        let places = self.archive.places(pin.path.as_deref().unwrap_or_default()).len();
        let first = match self.fetch(&[pin], 0) {
            Ok(mut blobs) => return Ok(blobs.remove(0)),
            Err(fault) if fault.fix().is_some() => return Err(fault),
            Err(fault) => fault,
        };
        (1..places).find_map(|place| self.fetch(&[pin], place).ok()?.pop()).ok_or_else(|| {
            first.context(format_args!("{} {} cannot be downloaded", pin.name, pin.version)).help(
                "if the mirror has dropped it, run `ohpack lock --update`, or name an archive that keeps \
                 old packages with `snapshot` under [apt] or OHPACK_APT_SNAPSHOT",
            )
        })
    }

    fn fetch(&self, pins: &[&Pin], place: usize) -> Result<Vec<StoredBlob>> {
        let directory = self.store.scratch()?;
        let mut command = self.command(DOWNLOADER);
        command.arg("download-file");
        for (index, pin) in pins.iter().enumerate() {
            let path = pin.path.as_deref().unwrap_or_default();
            let mirror = without_credentials(self.archive.places(path)[place])
                .replacen("file://", "copy:", 1);
            command.arg(mirror + &path.replace('%', "%25").replace('+', "%2b"));
            command
                .arg(directory.join(index.to_string()))
                .arg(format!("SHA256:{}", pin.digest()?.hex()));
        }
        program::output(&mut command, SUPPLY)?;

        let keep = |(index, pin): (usize, &&Pin)| {
            let blob = self.store.put(fs_err::File::open(directory.join(index.to_string()))?)?;
            if blob.digest != pin.digest()? {
                return Err(error!(
                    DigestMismatch,
                    "{} has the digest {}, not its pin's", pin.name, blob.digest
                ));
            }
            Ok(blob)
        };
        pins.iter().enumerate().map(keep).collect()
    }

    fn apt_get(&self, state: &Path) -> Command {
        let mut command = self.command("apt-get");
        command.args(["-qq", "-o"]).arg(format!("Dir::State::lists={}/lists", state.display()));
        command.arg("-o").arg(format!("Dir::Cache::pkgcache={}/pkgcache.bin", state.display()));
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("APT_CONFIG", self.private.join("apt.conf")).env("LC_ALL", "C");
        command
    }

    fn sources(&self, absent: &[String]) -> String {
        let components = self.archive.suite.components.join(" ");
        let pockets =
            self.archive.pockets().into_iter().filter(|(_, suite)| !absent.contains(suite));
        let line =
            |(mirror, suite)| format!("deb {} {suite} {components}\n", without_credentials(mirror));
        pockets.map(line).collect()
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
            Acquire {{ Languages "none"; ForceHash "SHA256"; Retries "3"; }};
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
        self.archive.places("").into_iter().filter_map(login).collect()
    }
}

/// A mirror's host and path, which is how apt prints it whatever it does to the scheme.
fn location(mirror: &str) -> String {
    let bare = without_credentials(mirror);
    unescape_url(bare.split_once("://").map_or(&bare, |(_, rest)| rest))
}
