//! The recipes, bases and registry that rounds share, and the commands that they run.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::Command;

use super::wire::Wire;
use crate::build::project::{Project, files};
use crate::distribute::lab::{Lab, noise};
use crate::harness::{Ran, run};

pub const BASES: [&str; 3] = ["one", "two", "three"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// From a base in one registry to a layout, both kinds of archive, and another registry.
    Build,
    BuildFromPackages,
    OverlayToRegistry,
    OverlayToLayout,
    Publish,
}

impl Job {
    pub const ALL: [Self; 5] = [
        Self::Build,
        Self::BuildFromPackages,
        Self::OverlayToRegistry,
        Self::OverlayToLayout,
        Self::Publish,
    ];
}

#[derive(Clone, Copy)]
pub enum Version {
    Earlier,
    Current,
}

pub struct Site {
    lab: Lab,
    /// Holds the apt mirror.
    packages: Project,
    pub wire: Wire,
    rounds: Cell<usize>,
}

impl Site {
    pub fn new() -> Self {
        let (lab, wire) = (Lab::new(), Wire::new());
        for base in BASES {
            lab.native_base(&wire.registry.name(&format!("bases/{base}")), base);
        }
        lab.write("bases", BASES.map(|base| wire.main.name(&format!("bases/{base}"))).join("\n"));

        for version in ["earlier", "current"] {
            // A file outside the prefix is placed by the base's files, which are thus downloaded.
            let files = files("tool", "/openhands/tool") + &files("note", "/etc/note");
            lab.write(&format!("{version}/tool"), noise(version));
            lab.write(&format!("{version}/note"), version);
            lab.write(&format!("{version}/files.toml"), format!("schema = 1\n{files}"));
            let packages = format!("schema = 1\napt.packages = ['greeting']\n{files}");
            lab.write(&format!("{version}/packages.toml"), packages);
        }
        Self { lab, packages: Project::with_mirror(""), wire, rounds: Cell::new(0) }
    }

    pub fn round(&self, job: Job) -> Round<'_> {
        let name = format!("round{}", self.rounds.replace(self.rounds.get() + 1));
        Round { site: self, job, name }
    }
}

/// A directory with a `cache` and an `out`, and repositories, that nothing has used before.
pub struct Round<'a> {
    pub site: &'a Site,
    pub job: Job,
    pub name: String,
}

impl Round<'_> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.site.lab.path(&self.name).join(name)
    }

    /// The repositories that the job writes to, below the round's name.
    pub fn repositories(&self) -> &[&str] {
        match self.job {
            Job::Build | Job::Publish => &["app"],
            Job::OverlayToRegistry => &BASES,
            Job::BuildFromPackages | Job::OverlayToLayout => &[],
        }
    }

    pub fn run(&self, version: Version) -> Ran {
        run(&mut self.command("exec", version))
    }

    /// The job, as the arguments of `launcher`.
    pub fn command(&self, launcher: &str, version: Version) -> Command {
        let Site { lab, packages, .. } = self.site;
        let mut command = lab.script(&format!("{launcher} $OHPACK {}", self.arguments(version)));
        command.env("OHPACK_CACHE_DIR", self.path("cache"));
        command.env("OHPACK_APT_MIRROR", packages.path("mirror"));
        command.env("OHPACK_APT_KEYRING", packages.path("keyring.gpg"));
        command.env_remove("OHPACK_APT_SECURITY_MIRROR").env_remove("OHPACK_APT_SNAPSHOT");
        command
    }

    fn arguments(&self, version: Version) -> String {
        let (directory, revision) = match version {
            Version::Earlier => ("earlier", "1111111"),
            Version::Current => ("current", "2222222"),
        };
        let Wire { main, other, .. } = &self.site.wire;
        let (out, remote) = (format!("{}/out", self.name), main.name(&self.name));
        let overlay =
            format!("overlay {directory}/files.toml --bases bases --results {out}/results");

        match self.job {
            Job::Build => format!(
                "build {directory}/files.toml --base {} -o oci:{out}/layout -o {remote}/app \
                 -o oci-archive:{out}/oci.tar -o docker-archive:{out}/docker.tar",
                other.name("bases/one")
            ),
            Job::BuildFromPackages => {
                format!("build {directory}/packages.toml -o oci:{out}/layout")
            }
            Job::OverlayToRegistry => format!("{overlay} --to {remote}/{{name}}"),
            Job::OverlayToLayout => format!("{overlay} --to oci:{out}/layout:{{name}}"),
            Job::Publish => {
                format!("publish {directory}/files.toml --repo {remote}/app --revision {revision}")
            }
        }
    }
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.path(""));
    }
}
