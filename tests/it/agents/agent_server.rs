use serde_json::Value;

use super::{build, client_python, load, require_docker};
use crate::harness::bases::Base;
use crate::harness::{Case, project, run};

const CLIENT: &str = r#"
import sys
from openhands.workspace import DockerWorkspace
from openhands.workspace.docker.workspace import find_available_tcp_port

# Below the ports of outgoing connections, and apart from those of the Ghostwriter example.
port = find_available_tcp_port(25000, 29999)
# The default of two minutes runs out when other tests have the processors.
with DockerWorkspace(server_image=sys.argv[1], host_port=port, health_check_timeout=600) as workspace:
    result = workspace.execute_command(sys.argv[2])
    print(f"status={result.exit_code}\n{result.stdout}{result.stderr}")
"#;

fn start_and_run(case: &Case, image: &str, command: &str) -> String {
    run(client_python(case).args(["-c", CLIENT, image, command])).ok()
}

/// Returns the layers that the build had to write, but for the fit.
fn is_started_on(base: Base) -> Vec<Value> {
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/agent-server.toml", base);

    let command = "echo found > note && echo \"$(id -un) $(pwd) $(rg found note)\"";
    let printed = start_and_run(&case, &image.name, command);
    assert!(printed.contains("status=0\nopenhands /workspace found"), "{base:?}: {printed}");

    let layers = image.built["layers"].as_array().unwrap().iter();
    layers.filter(|it| it["cached"] == false && it["name"] != "fit").cloned().collect()
}

#[test]
#[ignore]
fn docker_workspace_starts_the_agent_server_on_musl() {
    require_docker!();
    is_started_on(Base::Musl);
}

#[test]
#[ignore]
fn the_agent_server_moves_to_bullseye_and_scratch_with_no_new_layer() {
    require_docker!();
    build(&Case::with_shared_cache(), &format!("{:?}", project("recipes/agent-server.toml")));
    for base in [Base::Bullseye, Base::Scratch] {
        assert_eq!(is_started_on(base), Vec::<Value>::new(), "{base:?}");
    }
}

#[test]
#[ignore]
fn openhands_benchmarks_find_the_server_at_their_path() {
    require_docker!();
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/openhands-benchmarks.toml", Base::Bullseye);

    let start = "--entrypoint /agent-server/.venv/bin/python";
    let script = format!(
        "docker run --rm --network none {start} {} -m openhands.agent_server --help",
        image.name
    );
    assert!(case.sh(&script).ok().contains("--port"));
}
