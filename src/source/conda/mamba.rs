//! Running micromamba for a platform that need not be the host's.

use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use walkdir::WalkDir;

use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::source::fetcher::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::program;
use crate::support::store::StateDir;
use crate::support::tree::{Origin, Scan};

const SUPPLY: &str = "install micromamba, or build in ohpack's builder image";
pub const INSTALL: &str = "conda install --channel conda-forge micromamba";
const CHANNEL_INDEXES: &str = "cache";

/// What the solver is told of the target, in place of what it would find on the host.
const TARGET: [(&str, &str); 3] = [("GLIBC", "2.28"), ("LINUX", "5.10"), ("CUDA", "")];

pub struct Mamba<'a> {
    fetcher: Fetcher<'a>,
    channel: String,
    state: StateDir,
}

#[derive(Deserialize)]
struct Solved {
    name: String,
    version: String,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
    sha256: String,
}

impl<'a> Mamba<'a> {
    pub fn new(fetcher: Fetcher<'a>, channel: &str) -> Result<Self> {
        let state = fetcher.store().state("conda-1", &Digest::of(""))?;
        Ok(Self { fetcher, channel: channel.into(), state })
    }

    pub fn solve(&self, specs: &[String]) -> Result<Vec<Pin>> {
        let unreadable =
            |fault| error!(Source, "micromamba's answer cannot be read").caused_by(fault);
        let mut answer: serde_json::Value =
            serde_json::from_str(&self.create(specs, &["--dry-run", "--json"])?)
                .map_err(unreadable)?;
        let solved: Vec<Solved> =
            serde_json::from_value(answer["actions"]["LINK"].take()).map_err(unreadable)?;

        let pin = |Solved { name, version, subdir, file, sha256 }| {
            Ok(Pin {
                name,
                version,
                path: Some(format!("{subdir}/{file}")),
                digests: vec![Digest::from_hex(&sha256)?],
            })
        };
        solved.into_iter().map(pin).collect()
    }

    /// Puts the packages' files in the cache.
    pub fn download(&self, pins: &[&Pin]) -> Result<()> {
        self.clear_leftovers()?;
        let exact = |pin: &&Pin| {
            let build = stem(file_name(pin)).rsplit('-').next().unwrap_or_default();
            format!("{}={}={build}", pin.name, pin.version)
        };
        self.create(
            &pins.iter().map(exact).collect::<Vec<_>>(),
            &["--download-only", "--no-deps", "--quiet"],
        )?;

        // Where micromamba puts an archive depends on its version.
        let walk = WalkDir::new(self.state.path.join("pkgs")).into_iter();
        let archives: Vec<PathBuf> = walk
            .filter_entry(|it| !it.path().join("info/index.json").exists())
            .flatten()
            .map(|it| it.into_path())
            .collect();
        let pack = |pin: &Pin| {
            let archive = archives.iter().find(|path| path.ends_with(file_name(pin)));
            self.pack(
                pin,
                archive.ok_or_else(|| {
                    error!(Source, "micromamba did not download {}", file_name(pin))
                })?,
            )
        };
        pins.par_iter().try_for_each(|pin| pack(pin).map(drop))
    }

    /// micromamba would take what an interrupted download left for the whole package.
    fn clear_leftovers(&self) -> Result<()> {
        for entry in std::fs::read_dir(self.state.path.join("pkgs")).into_iter().flatten() {
            let path = entry?.path();
            match path.is_dir() {
                true if path.ends_with(CHANNEL_INDEXES) => {}
                true => fs_err::remove_dir_all(path)?,
                false => fs_err::remove_file(path)?,
            }
        }
        Ok(())
    }

    fn pack(&self, pin: &Pin, archive: &Path) -> Result<Pack> {
        let unpacked = archive.with_file_name(stem(file_name(pin)));
        let (digest, pinned) = (Digest::of_reader(fs_err::File::open(archive)?)?, pin.digest()?);
        let skip = |path: &Path| {
            path.ends_with("__pycache__")
                || path == Path::new("info/recipe")
                || path == Path::new("info/test")
        };
        let pack = match digest == pinned {
            true => Scan { origin: &Origin::named(&pin.name), verbatim: false, skip: &skip }
                .read(&unpacked, &ImagePath::root())
                .and_then(|tree| Pack::from_tree(self.fetcher.store(), &digest, &tree)),
            false => Err(error!(
                DigestMismatch,
                "{} has the digest {digest}, and its pin {pinned}",
                file_name(pin)
            )
            .help("if the channel has replaced it, run `ohpack lock --update`")),
        };
        fs_err::remove_file(archive)?;
        fs_err::remove_dir_all(unpacked)?;
        pack
    }

    /// The channel goes in a file, since its URL may hold credentials.
    fn create(&self, specs: &[String], flags: &[&str]) -> Result<String> {
        let work = self.fetcher.store().scratch()?;
        let environment = json!({"channels": [self.channel, "nodefaults"], "dependencies": specs});
        fs_err::write(work.join("environment.yml"), environment.to_string())?;

        let arch = self.fetcher.arch;
        let mut command = Command::new("micromamba");
        command.current_dir(work.path()).args([
            "create",
            "--yes",
            "--file",
            "environment.yml",
            "--override-channels",
        ]);
        command
            .args(["--platform", if arch == Arch::Amd64 { "linux-64" } else { "linux-aarch64" }]);
        command.arg("--prefix").arg(work.join("env")).args(flags);
        command
            .env("MAMBA_ROOT_PREFIX", &self.state.path)
            .env("CONDA_PKGS_DIRS", self.state.path.join("pkgs"));
        for (name, value) in TARGET.into_iter().chain([("ARCHSPEC", arch.machine())]) {
            command.env(format!("CONDA_OVERRIDE_{name}"), value);
        }
        program::output(&mut command, SUPPLY)
    }
}

fn file_name(pin: &Pin) -> &str {
    pin.path.as_deref().unwrap_or_default().rsplit('/').next().unwrap_or_default()
}

fn stem(file: &str) -> &str {
    file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
}
