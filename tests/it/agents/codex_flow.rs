//! recipes/codex-flow, on the Docker engine.

use super::inside::{docker_run, unittest};
use super::{load, require_docker};
use crate::harness::Case;
use crate::harness::bases::Base;

#[test]
#[ignore = "needs Docker"]
fn docker_runs_codex_flow_tasks_against_a_stand_in_model() {
    require_docker!();
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/codex-flow/ohpack.toml", Base::Scratch);

    unittest(&case, &image.name, "test_codex_flow");

    let tools = "id -un; pip --version; patch --version; printf 'b\\na\\n' | sort | head -n 1";
    let said = docker_run(&case, &image.name, tools).ok();
    assert!(said.starts_with("codex\npip ") && said.ends_with("\na\n"), "{said}");
    docker_run(&case, &image.name, "! command -v node").ok();
}

#[test]
#[ignore = "needs Docker"]
fn docker_runs_codex_flow_with_node_on_musl() {
    require_docker!();
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/codex-flow/node.toml", Base::Musl);

    assert_eq!(docker_run(&case, &image.name, "node -p '6 * 7'").ok(), "42\n");
    unittest(&case, &image.name, "test_codex_flow.CommandLine");
}
