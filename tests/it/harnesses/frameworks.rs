//! SWE-ReX and Inspect find their programs in the image, and install nothing.

use serde_json::json;

use super::agents::NATIVE_AGENTS;
use super::{DockerCase, on_host, toolbox};
use crate::execute::lab::Lab;
use crate::execute::services::current_docker;
use crate::harness::bases::Base;
use crate::harness::{current, project, require, require_root, run};

const PACKAGES: &str =
    "swe-rex==1.4.0 aiohttp inspect-ai==0.3.298 inspect-swe==0.2.72 anthropic openai";

/// SWE-ReX publishes its port on every address. This `docker` keeps it on loopback.
const ON_LOOPBACK: &str = r#"#!/bin/bash
for word; do
    [[ $last != -p ]] || word=127.0.0.1:$word
    words+=("$word") last=$word
done
PATH=${PATH#*:} exec docker "${words[@]}"
"#;

#[test]
#[ignore = "needs a Docker engine"]
fn swe_rex_opens_a_session_on_musl() {
    require!("docker", "micromamba", "uv", "umoci", "musl-gcc");
    let lab = DockerCase::new();
    let image = lab.overlay(&toolbox("swe-rex"), &Base::Musl.reference());
    lab.case.write("bin/docker", ON_LOOPBACK);
    lab.case.sh("chmod +x bin/docker").ok();

    let mut python = lab.command(on_host(PACKAGES).join("python"));
    python.env(
        "PATH",
        format!("{}:{}", lab.case.path("bin").display(), std::env::var("PATH").unwrap()),
    );
    let said = run(python.arg(project("tests/it/harnesses/swe_rex.py")).arg(image)).ok();
    assert!(said.contains("the session says 42\n"), "{said}");
}

#[test]
#[ignore = "needs a Docker engine"]
fn inspect_runs_the_sandboxs_own_claude_code_and_codex() {
    require!(
        "docker",
        "micromamba",
        "uv",
        "mmdebstrap",
        current("docker-compose").to_str().unwrap()
    );
    require_root!();
    // Inspect refuses a Docker older than 24.
    let lab = DockerCase::in_engine(current_docker(Lab::runc(), &[]));
    let image = lab.load(&Base::Trixie.reference());
    let mounts = format!("mount {} --for compose --service default", toolbox(NATIVE_AGENTS));

    let mut compose = lab.case.ohpack(&mounts).json();
    let own = json!({"image": image, "x-local": true, "network_mode": "none", "init": true, "command": "sleep infinity"});
    compose["services"]["default"]
        .as_object_mut()
        .unwrap()
        .extend(own.as_object().cloned().unwrap());
    lab.case.write("compose.yaml", compose.to_string());

    let mut python = lab.command(on_host(PACKAGES).join("python"));
    let said = run(python.arg(project("tests/it/harnesses/inspect_agents.py"))).ok();
    for agent in ["claude_code", "codex_cli"] {
        assert!(said.contains(&format!("{agent} says hello from the mock")), "{said}");
    }
}
