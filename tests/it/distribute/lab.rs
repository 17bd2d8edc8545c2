//! A case with a home directory of its own, and small bases and toolboxes to fill registries with.

use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use crate::harness::NATIVE;
use crate::harness::registry::{PASSWORD, auth_field};
use crate::harness::{Case, OHPACK, Ran, run};

/// Large enough to count as a layer, and not as a document that is fetched in one piece.
pub const LAYER_SIZE: usize = 200_000;

pub struct Lab(Case);

impl Deref for Lab {
    type Target = Case;

    fn deref(&self) -> &Case {
        &self.0
    }
}

impl Lab {
    pub fn new() -> Self {
        Self::around(Case::new())
    }

    /// Writes `tool.toml`, a recipe that needs no package.
    pub fn around(case: Case) -> Self {
        case.write("tool.toml", "schema = 1\n[[files]]\nfrom = 'tool'\nto = '/openhands/tool'\n");
        case.write("tool", noise("tool"));
        case.write("home/.keep", "");
        Self(case)
    }

    /// A script that sees none of the user's credentials, proxies, engine or CI.
    pub fn script(&self, script: &str) -> Command {
        let mut command = self.command("bash");
        let is_foreign = |name: &String| {
            ["GITHUB_", "XDG_", "REGISTRY_", "DOCKER_", "COSIGN_", "OHPACK_CA_", "OHPACK_INSECURE"]
                .iter()
                .any(|start| name.starts_with(start))
                || name.to_lowercase().ends_with("_proxy") && self.cache.starts_with(self.path(""))
        };
        for name in std::env::vars().map(|(name, _)| name).filter(is_foreign) {
            command.env_remove(name);
        }

        command.env("DOCKER_CONFIG", self.path("home/.docker")).env("OHPACK", OHPACK);
        command.env("XDG_CONFIG_HOME", self.path("home/.config"));
        command.env("DOCKER_HOST", format!("unix://{}", self.path("no-engine").display()));
        command.args(["-euo", "pipefail", "-c", script]);
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        run(&mut self.script(script))
    }

    pub fn ohpack(&self, arguments: &str) -> Ran {
        self.sh(&format!("exec $OHPACK {arguments}"))
    }

    pub fn log_in(&self, host: &str) {
        self.configure(json!({"auths": {host: {"auth": auth_field(PASSWORD)}}}));
    }

    pub fn configure(&self, docker_config: Value) {
        self.write("home/.docker/config.json", docker_config.to_string());
    }

    /// Has crane push an image whose one file, `/data`, is `noise(seed)`. Returns its layer's digest.
    pub fn base(&self, name: &str, seed: &str, platform: &str) -> String {
        self.write("data", noise(seed));
        self.sh(&format!(
            "tar --mtime=@0 -cf layer.tar data
            crane append -f layer.tar -t {name} && crane mutate --set-platform {platform} -t {name} {name}"
        ))
        .ok();
        self.layers(name).remove(0)
    }

    pub fn native_base(&self, name: &str, seed: &str) -> String {
        self.base(name, seed, NATIVE)
    }

    /// Builds `tool.toml` on scratch into `oci:toolbox`.
    pub fn toolbox(&self, platforms: &str) {
        self.ohpack(&format!("build tool.toml --platform {platforms} -o oci:toolbox")).ok();
    }

    /// Builds `tool.toml` on `base`, and writes it to `to`.
    pub fn build(&self, base: &str, to: &str) -> Ran {
        self.ohpack(&format!("build tool.toml --base {base} -o {to}"))
    }

    pub fn manifest(&self, name: &str) -> Value {
        self.sh(&format!("crane manifest {name}")).json()
    }

    pub fn layers(&self, name: &str) -> Vec<String> {
        column(&self.manifest(name)["layers"], "digest")
    }

    pub fn digest(&self, name: &str) -> String {
        self.sh(&format!("crane digest {name}")).ok().trim().to_owned()
    }

    /// Asserts that crane can fetch all of an image, and finds it consistent.
    #[track_caller]
    pub fn validate(&self, name: &str) {
        let said = self.sh(&format!("crane validate --remote {name}")).ok();
        assert!(said.starts_with("PASS"), "{said}");
    }

    pub fn exists(&self, name: &str) -> bool {
        self.sh(&format!("crane manifest {name}")).status == Some(0)
    }

    pub fn forget_cache(&self) {
        std::fs::remove_dir_all(&self.cache).unwrap();
    }
}

/// Text that hardly compresses.
pub fn noise(seed: &str) -> String {
    let block = |index| hex::encode(Sha256::digest(format!("{seed} {index}")));
    (0..LAYER_SIZE / 32).map(block).collect()
}

/// One field of each object in a list.
pub fn column(rows: &Value, field: &str) -> Vec<String> {
    let text = |row: &Value| row[field].as_str().unwrap_or_default().to_owned();
    rows.as_array().unwrap().iter().map(text).collect()
}
