use super::{client_python, load, require_docker};
use crate::harness::bases::Base;
use crate::harness::{Case, run};

const CLIENT: &str = r#"
import sys
from openhands.workspace import DockerWorkspace

with DockerWorkspace(server_image=sys.argv[1]) as workspace:
    result = workspace.execute_command(sys.argv[2])
    print(f"status={result.exit_code}\n{result.stdout}{result.stderr}")
"#;

fn start_and_run(case: &Case, image: &str, command: &str) -> String {
    run(client_python(case).args(["-c", CLIENT, image, command])).ok()
}

#[test]
#[ignore]
fn docker_workspace_starts_the_agent_server_on_musl_bullseye_and_scratch() {
    require_docker!();
    let case = Case::with_shared_cache();

    for (moved, base) in [(false, Base::Musl), (true, Base::Bullseye), (true, Base::Scratch)] {
        let image = load(&case, "recipes/agent-server.toml", base);
        let command = "echo found > note && echo \"$(id -un) $(pwd) $(rg found note)\"";
        let printed = start_and_run(&case, &image.name, command);
        assert!(printed.contains("status=0\nopenhands /workspace found"), "{base:?}: {printed}");

        let layers = image.built["layers"].as_array().unwrap().iter();
        let rebuilt: Vec<_> =
            layers.filter(|it| it["cached"] == false && it["name"] != "fit").collect();
        assert!(!moved || rebuilt.is_empty(), "moving to {base:?} rebuilt {rebuilt:?}");
    }
}
