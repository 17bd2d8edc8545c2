use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{load, require_docker};
use crate::harness::bases::Base;
use crate::harness::{Case, Ran, run};

/// As the host starts it, given `SANDBOX_RUNTIME_CONTAINER_IMAGE`.
const HOST_FLAGS: &str = "--init --env VSCODE_PORT=8001 --entrypoint= --workdir /openhands/code/";
const HOST_COMMAND: &str = "/openhands/micromamba/bin/micromamba run -n openhands poetry run \
    python -u -m openhands.runtime.action_execution_server 8000 --working-dir /workspace \
    --plugins agent_skills jupyter vscode --username openhands --user-id 1000";

/// The host waits 120 s; a test shares its cores with others.
const PATIENCE: Duration = Duration::from_secs(300);

/// A container without a network. Requests are made from inside it.
struct Runtime(String);

impl Runtime {
    fn start(image: &str, flags: &str, command: &str) -> Self {
        let mut docker = Command::new("docker");
        docker.args(["run", "--detach", "--network=none"]).args(flags.split_whitespace());
        let runtime =
            Self(run(docker.arg(image).args(command.split_whitespace())).ok().trim().into());

        let started = Instant::now();
        while !runtime.request("alive", None).stdout.contains("ok") {
            let state = run(Command::new("docker").args([
                "inspect",
                "-f",
                "{{.State.Running}}",
                &runtime.0,
            ]));
            assert!(
                state.ok().trim() == "true" && started.elapsed() < PATIENCE,
                "{}",
                runtime.logs()
            );
            std::thread::sleep(Duration::from_secs(2));
        }
        runtime
    }

    fn request(&self, path: &str, body: Option<Value>) -> Ran {
        let mut wget = Command::new("docker");
        wget.args(["exec", &self.0, "/openhands/bin/busybox", "wget", "-qO-", "-T", "200"]);
        if let Some(body) = body {
            wget.args([
                "--header",
                "Content-Type: application/json",
                "--post-data",
                &body.to_string(),
            ]);
        }
        run(wget.arg(format!("http://127.0.0.1:8000/{path}")))
    }

    fn act(&self, action: &str, args: Value) -> Value {
        let body = json!({"action": {"action": action, "args": args}});
        let reply = self.request("execute_action", Some(body));
        assert_eq!(reply.status, Some(0), "{}\n{}", reply.stderr, self.logs());
        reply.json()
    }

    fn logs(&self) -> String {
        let logs = run(Command::new("docker").args(["logs", "--tail=60", &self.0]));
        logs.stdout + &logs.stderr
    }

    fn serves_a_shell_a_cell_and_a_page(&self, python3: &str) {
        let shell = self.act("run", json!({"command": "echo $(id -un) $(type -P python3 git)"}));
        assert_eq!(shell["content"], format!("openhands {python3} /openhands/bin/git"), "{shell}");
        assert_eq!(shell["extras"]["metadata"]["exit_code"], 0);

        // Under load the server may answer before a cell's output has reached it, so a file tells.
        let cell = self.act("run_ipython", json!({"code": "!echo {6 * 7} >/tmp/answer"}));
        let answer = self.act("run", json!({"command": "cat /tmp/answer"}));
        assert_eq!(answer["content"], "42", "{cell}");

        let page = self.act("browse", json!({"url": "http://127.0.0.1:8000/alive"}));
        assert_eq!(page["extras"]["error"], false, "{}", page["content"]);
        assert!(page["content"].as_str().unwrap().contains("status"), "{}", page["content"]);
        assert!(page["extras"]["screenshot"].as_str().unwrap().len() > 1000);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rm", "--force", &self.0]).output();
    }
}

fn runs_by_its_own_command_line_and_by_default(base: Base, python3: &str) {
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/openhands.toml", base);
    let as_the_host = Runtime::start(&image.name, HOST_FLAGS, HOST_COMMAND);
    as_the_host.serves_a_shell_a_cell_and_a_page(python3);
    let editor = "/openhands/bin/busybox wget -O- http://127.0.0.1:8001 2>&1";
    let refused = as_the_host.act("run", json!({"command": editor}));
    assert!(refused["content"].as_str().unwrap().contains("403"), "{refused}");
    drop(as_the_host);
    Runtime::start(&image.name, "", "").serves_a_shell_a_cell_and_a_page(python3);

    let screenshot =
        "oh-playwright screenshot data:text/html,hello /tmp/page.png && head -c 4 /tmp/page.png";
    let ran = run(Command::new("docker").args([
        "run",
        "--rm",
        "--network=none",
        &image.name,
        "sh",
        "-c",
        screenshot,
    ]));
    assert!(ran.ok().ends_with("PNG"));
}

#[test]
#[ignore]
fn docker_runs_openhands_runtime_on_musl() {
    require_docker!();
    runs_by_its_own_command_line_and_by_default(Base::Musl, "/openhands/bin/python3");
}

#[test]
#[ignore]
fn docker_runs_openhands_runtime_on_bullseye() {
    require_docker!();
    runs_by_its_own_command_line_and_by_default(Base::Bullseye, "/usr/bin/python3");
}
