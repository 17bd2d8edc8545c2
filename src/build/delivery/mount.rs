//! The mounts that give a container a toolbox, as each tool spells them.
//!
//! The prefix is mounted at its place, and one small launcher under the name of each exported
//! command in `/usr/local/bin`. So no variable of the task's changes.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::prefix::Prefix;
use crate::build::toolbox::exports::LAUNCHER;
use crate::oci::image::Name;
use crate::recipe::SHELL;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;

const COMMANDS: &str = "/usr/local/bin";
const ANNOTATION: &str = "ohpack.dev/launcher";

/// All of them read-only, the prefix's first.
pub struct Mounts(pub Vec<Bind>);

#[derive(Serialize)]
pub struct Bind {
    pub source: String,
    pub target: String,
}

/// Where a pod gets the prefix from.
pub enum Volume {
    Image(Name),
    /// A folder on the node.
    HostPath(String),
}

impl Mounts {
    pub fn new(prefix: &Prefix, unpacked: &Path) -> Result<Self> {
        let source = unpacked.to_str().ok_or_else(|| {
            error!(Unsupported, "the cache's path is not UTF-8")
                .help("set OHPACK_CACHE_DIR to one that is")
        })?;
        let whole = Bind { source: source.to_owned(), target: prefix.path.to_string() };
        let launcher = |target| Bind { source: format!("{source}/{LAUNCHER}"), target };
        Ok(Self([whole].into_iter().chain(launcher_paths(prefix).map(launcher)).collect()))
    }

    /// For `docker run`, `podman run` and `apptainer exec`, which all read a row of CSV.
    pub fn arguments(&self, more: &[&str]) -> Vec<String> {
        let field = |text: String| match text.contains([',', '"', '\n']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text,
        };
        let argument = |Bind { source, target }: &Bind| {
            let [source, target] =
                [format!("source={source}"), format!("destination={target}")].map(field);
            [&["type=bind", &source, &target, "readonly"], more].concat().join(",")
        };
        self.0.iter().flat_map(|bind| ["--mount".to_owned(), argument(bind)]).collect()
    }

    /// For `harbor run --mounts`, which hands them to Compose. There `$` would start a variable.
    pub fn volumes(&self) -> Value {
        let volume = |Bind { source, target }: &Bind| json!({"type": "bind", "source": source.replace('$', "$$"), "target": target, "read_only": true});
        self.0.iter().map(volume).collect()
    }

    /// A file for a second `-f`.
    pub fn compose(&self, service: &str) -> Value {
        json!({"services": {service: {"volumes": self.volumes()}}})
    }
}

impl Volume {
    /// A patch for a pod. No single file can be mounted out of an image, so the launcher, which is
    /// one line, travels as an annotation.
    pub fn pod(&self, prefix: &Prefix, container: &str) -> Value {
        let mut whole = json!({"name": "ohpack", "mountPath": prefix.path, "readOnly": true});
        let mut volumes = vec![match self {
            Self::Image(name) => {
                json!({"name": "ohpack", "image": {"reference": name.qualified()}})
            }
            Self::HostPath(path) => {
                json!({"name": "ohpack", "hostPath": {"path": path, "type": "Directory"}})
            }
        }];
        if matches!(self, Self::Image(_)) && !prefix.top.is_root() {
            whole["subPath"] = String::from_utf8_lossy(prefix.top.relative()).into();
        }

        let mut metadata = json!({});
        if !prefix.exports.is_empty() {
            metadata["annotations"] = json!({ANNOTATION: launcher_text(&prefix.path)});
            let field = json!({"fieldPath": format!("metadata.annotations['{ANNOTATION}']")});
            let item = json!({"path": "launcher", "mode": 0o755, "fieldRef": field});
            volumes.push(json!({"name": "ohpack-launcher", "downwardAPI": {"items": [item]}}));
        }
        let launcher = |path| json!({"name": "ohpack-launcher", "mountPath": path, "subPath": "launcher", "readOnly": true});
        let mounts: Vec<Value> =
            [whole].into_iter().chain(launcher_paths(prefix).map(launcher)).collect();

        let containers = [json!({"name": container, "volumeMounts": mounts})];
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"volumes": volumes, "containers": containers}})
    }
}

fn launcher_paths(prefix: &Prefix) -> impl Iterator<Item = String> {
    prefix.exports.all().map(|name| ImagePath::new(COMMANDS).join(name).to_string())
}

/// As `recipes/tools/export.toml` has it.
fn launcher_text(prefix: &ImagePath) -> String {
    format!("#!{prefix}/{SHELL} {prefix}/libexec/ohpack/launch\n")
}
