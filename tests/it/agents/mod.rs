//! The agent sandboxes, on the Docker engine and with the real software; and the sources they use.

mod agent_server;
mod apps;
mod codex_flow;
mod ghostwriter;
mod inside;
mod openhands;
mod packages;
mod python;
mod uv;

use std::process::Command;

use serde_json::Value;

use crate::harness::bases::{Base, once};
use crate::harness::{Case, project, run};

/// Leaves a test unless an engine answers, and the programs that these recipes need are here.
macro_rules! require_docker {
    () => {
        $crate::harness::require!("docker", "uv", "umoci", "mmdebstrap");
        if !std::process::Command::new("docker").arg("info").output().unwrap().status.success() {
            return $crate::harness::skip("a Docker engine");
        }
    };
}
use require_docker;

/// An image in the engine, until it is dropped.
pub struct Loaded {
    pub name: String,
    pub built: Value,
}

/// Builds a recipe, by its path in the checkout or an absolute one, and loads it.
pub fn load(case: &Case, recipe: &str, base: Base) -> Loaded {
    let directory = case.path("").file_name().unwrap().to_string_lossy().to_lowercase();
    let name = format!("{directory}:{base:?}").to_lowercase();
    let (recipe, base) = (project(recipe), base.reference());
    let built = build(case, &format!("{recipe:?} --base {base} --load --tag {name}"));
    Loaded { built, name }
}

/// From the cache if an earlier test has filled it: resolving hundreds of packages again is slow.
pub fn build(case: &Case, arguments: &str) -> Value {
    let cached = case.ohpack(&format!("build {arguments} --json --offline"));
    match cached.stdout.contains(r#""error_type": "offline""#) {
        true => case.ohpack(&format!("build {arguments} --json")).json(),
        false => cached.json(),
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rmi", &self.name]).output();
    }
}

/// OpenHands' client asks for 65,536 open files, which a machine with a lower hard limit refuses.
/// This `docker` asks for that limit instead, and changes nothing else.
const WITHIN_THE_HARD_LIMIT: &str = r#"#!/bin/bash
most=$(ulimit -Hn)
[[ $most != unlimited ]] && ((most < 65536)) || most=65536
PATH=${PATH#*:} exec docker "${@/#nofile=65536:65536/nofile=$most:$most}"
"#;

/// A Python on the host that has OpenHands' client.
pub fn client_python(case: &Case) -> Command {
    let done = once("openhands-client.done", |done| {
        let script = r#"rm -rf "$1"
            micromamba create -qy -p "$1" --override-channels -c conda-forge python=3.12
            uv pip install -q --python "$1/bin/python" openhands-workspace"#;
        run(Command::new("sh").args(["-ec", script, "sh"]).arg(done.with_extension(""))).ok();
        std::fs::write(done, "").unwrap();
    });
    case.write("bin/docker", WITHIN_THE_HARD_LIMIT);
    case.sh("chmod +x bin/docker").ok();

    let mut python = case.command(done.with_extension("").join("bin/python"));
    let path = format!("{}:{}", case.path("bin").display(), std::env::var("PATH").unwrap());
    python.env("PATH", path).env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    python
}
