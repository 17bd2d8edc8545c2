//! A directory with a recipe in it, which reaches no mirror but its own and no engine but runc.

use std::ffi::OsStr;
use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::harness::bases::once;
use crate::harness::{Case, OHPACK, Ran, run};
use crate::inspection::fixture::{Image, Tar, blob_path, digest};

const MIRROR_FUNCTIONS: &str = include_str!("mirror.sh");

/// Leaves a test unless it can make a mirror, compile programs and run images.
macro_rules! require_mirror {
    () => {
        $crate::harness::require!("apt-get", "dpkg-scanpackages", "gpg", "busybox", "cc", "runc")
    };
}
pub(crate) use require_mirror;

pub struct Project(Case);

impl Project {
    pub fn new(recipe: &str) -> Self {
        let project = Self(Case::new());
        project.recipe(recipe);
        project
    }

    /// With a mirror that holds the runtime's packages, and `greeting` 1.0.
    pub fn with_mirror(recipe: &str) -> Self {
        let made = once(&format!("mirror-{}", &digest(MIRROR_FUNCTIONS)[7..15]), |path| {
            let maker = Self::new("");
            maker.publish("runtime; greeting 1.0");
            let path = path.display();
            maker
                .sh(&format!(
                    "rm -f gnupg/S.*; mkdir -p '{path}.partial'; cp -a mirror gnupg keyring.gpg '{path}.partial'"
                ))
                .ok();
            maker.sh(&format!("mv '{path}.partial' '{path}'")).ok();
        });

        let project = Self::new(recipe);
        project.sh(&format!("cp -a '{}'/* .", made.display())).ok();
        project
    }

    pub fn recipe(&self, text: &str) {
        self.write("ohpack.toml", format!("schema = 1\n{text}\n"));
    }

    /// Changes the mirror, with the functions of `mirror.sh`.
    pub fn publish(&self, script: &str) {
        self.sh(&format!("{MIRROR_FUNCTIONS}\n{script}\npublish")).ok();
    }

    /// Writes the layout `base`.
    pub fn base(&self, files: Tar) {
        Image::of(&[files]).write(self, "base");
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.0.command(program);
        command.env("OHPACK", OHPACK).env("OHPACK_ENGINE", "runc");
        command.env("OHPACK_APT_MIRROR", self.path("mirror"));
        command.env("OHPACK_APT_KEYRING", self.path("keyring.gpg"));
        command.env_remove("OHPACK_APT_SECURITY_MIRROR").env_remove("OHPACK_APT_SNAPSHOT");
        command
    }

    pub fn ohpack(&self, arguments: &str) -> Ran {
        run(self.command(OHPACK).args(shlex::split(arguments).unwrap()))
    }

    pub fn sh(&self, script: &str) -> Ran {
        run(self.command("bash").args(["-euo", "pipefail", "-c", script]))
    }

    /// Builds the layout `image`, and returns the summary.
    #[track_caller]
    pub fn build(&self, flags: &str) -> Value {
        self.ohpack(&format!("build --json -o oci:image {flags}")).json()
    }

    /// Asserts that a build fails, says each of `phrases`, and leaves no output.
    #[track_caller]
    pub fn refuses(&self, flags: &str, phrases: &[&str]) {
        self.ohpack(&format!("build -o oci:refused {flags}")).fails_with(phrases);
        assert!(!self.path("refused").exists());
    }

    /// Runs the image, and returns stdout.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.ohpack(&format!("run oci:image {arguments}")).ok()
    }

    #[track_caller]
    pub fn cat(&self, path: &str) -> String {
        self.ohpack(&format!("cat oci:image {path}")).ok()
    }

    /// The image's entry at `path`, as `ls` gives it; null if there is none.
    #[track_caller]
    pub fn entry(&self, path: &str) -> Value {
        let listed = self.ohpack("ls -R --json oci:image").json();
        let found = listed.as_array().unwrap().iter().find(|entry| entry["path"] == path);
        found.cloned().unwrap_or_default()
    }

    pub fn has(&self, path: &str) -> bool {
        !self.entry(path).is_null()
    }

    /// The mode and owner of a path, as in `755 0:0`.
    #[track_caller]
    pub fn access(&self, path: &str) -> String {
        let entry = self.entry(path);
        assert!(!entry.is_null(), "the image has no {path}");
        format!("{:o} {}:{}", entry["mode"].as_u64().unwrap(), entry["uid"], entry["gid"])
    }

    pub fn manifest(&self) -> Value {
        let index: Value = serde_json::from_str(&self.read("image/index.json")).unwrap();
        self.blob(&index["manifests"][0])
    }

    pub fn config(&self) -> Value {
        self.blob(&self.manifest()["config"])
    }

    /// The JSON that a descriptor names.
    pub fn blob(&self, descriptor: &Value) -> Value {
        serde_json::from_str(&self.read(&blob_of(descriptor))).unwrap()
    }
}

impl Deref for Project {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.0
    }
}

/// Where the layout `image` keeps what a descriptor names.
pub fn blob_of(descriptor: &Value) -> String {
    blob_path("image", descriptor["digest"].as_str().unwrap())
}

/// One `[[files]]` entry.
pub fn files(from: &str, to: &str) -> String {
    format!("[[files]]\nfrom = '{from}'\nto = '{to}'\n")
}

/// A recipe's line that gives the prefix one small file.
pub const NOTE: &str = "files = [{ text = 'noted', to = '@PREFIX@/note' }]\n";

/// The names of the layers that a build had to write.
pub fn written(summary: &Value) -> Vec<&str> {
    let fresh = summary["layers"].as_array().unwrap().iter().filter(|it| it["cached"] == false);
    fresh.map(|layer| layer["name"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_holds(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
}
