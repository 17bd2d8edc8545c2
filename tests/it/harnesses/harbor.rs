//! Harbor solves a task that has no network, with nothing installed in it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{DockerCase, MODEL, on_host, toolbox};
use crate::harness::bases::Base;
use crate::harness::{current, project, require, run};

const HARBOR: &str = "harbor==0.26.0";

/// Only a shell that really runs this writes the answer.
const SOLUTION: &str = "echo $((6 * 7)) > /tmp/answer";
const VERIFIER: &str = "#!/bin/sh
read -r answer </tmp/answer
if [ \"$answer\" = 42 ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
";

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Image,
    Mount,
}

/// The model listens on the task's own loopback, for an agent that runs there.
fn write_task(lab: &DockerCase, image: &str) {
    let model = ["/openhands/bin/python3", "/model.py", "8377", &SOLUTION.replace('$', "$$")];
    let volumes = [format!("{}:/model.py:ro", project(MODEL).display())];
    let main = json!({"network_mode": "none", "volumes": volumes, "command": model, "stop_signal": "KILL"});

    let files = [
        ("instruction.md", "Write the answer.".to_owned()),
        ("task.toml", format!("schema_version = '1.4'\n[environment]\ndocker_image = '{image}'\n")),
        ("tests/test.sh", VERIFIER.to_owned()),
        ("environment/docker-compose.yaml", json!({"services": {"main": main}}).to_string()),
    ];
    for (name, text) in files {
        lab.case.write(&format!("task/{name}"), text);
    }
}

fn solves(agent: &str, delivery: Delivery, base: Base) {
    require!("docker", "micromamba", "uv", "skopeo", current("docker-compose").to_str().unwrap());
    let (lab, toolbox) = (DockerCase::new(), toolbox("mini-swe-agent,terminus"));
    let mut harbor = lab.command(on_host(HARBOR).join("harbor"));
    harbor.args(["run", "--yes", "-p", "task", "-a", agent, "-m", "openai/gpt-4o", "-o", "jobs"]);

    if delivery == Delivery::Image {
        write_task(&lab, &lab.overlay(&toolbox, &base.reference()));
    } else {
        write_task(&lab, &lab.load(&base.reference()));
        harbor.arg("--mounts").arg(lab.case.ohpack(&format!("mount {toolbox} --for harbor")).ok());
    }

    // terminus-2 asks its model from the host.
    let mut model = lab.case.program("python3");
    let mut model =
        model.arg(project(MODEL)).args(["0", SOLUTION]).stdout(Stdio::piped()).spawn().unwrap();
    let mut port = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    if agent != "terminus-2" {
        port = "8377".to_owned();
        harbor.args(["--ak", "skip_install=true"]);
    }
    harbor.env("OPENAI_BASE_URL", format!("http://127.0.0.1:{port}/v1"));
    let ran = run(harbor.envs([("OPENAI_API_KEY", "none"), ("HARBOR_TELEMETRY", "0")]));
    model.kill().and_then(|()| model.wait()).unwrap();

    ran.ok();
    let trial: Value = lab.case.sh("cat jobs/*/task*/result.json").json();
    let logs = lab.case.sh("tail -n 40 jobs/*/task*/{trial.log,agent/*.{txt,pane}} || true").stdout;
    assert_eq!(trial["exception_info"], Value::Null, "{logs}");
    assert_eq!(trial["verifier_result"]["rewards"]["reward"], 1.0, "{logs}");
    if agent == "terminus-2" {
        lab.case.sh("grep -q answer jobs/*/task*/agent/recording.cast").ok();
    }
}

macro_rules! trials {
    ($($name:ident: $agent:literal, $delivery:ident, $base:ident;)+) => {$(
        #[test]
        #[ignore = "needs a Docker engine"]
        fn $name() {
            solves($agent, Delivery::$delivery, Base::$base);
        }
    )+};
}

trials! {
    mini_swe_agent_from_an_image_on_bullseye: "mini-swe-agent", Image, Bullseye;
    mini_swe_agent_from_an_image_on_musl: "mini-swe-agent", Image, Musl;
    mini_swe_agent_by_mount_on_bullseye: "mini-swe-agent", Mount, Bullseye;
    mini_swe_agent_by_mount_on_musl: "mini-swe-agent", Mount, Musl;
    terminus_from_an_image_on_bullseye: "terminus-2", Image, Bullseye;
    terminus_from_an_image_on_musl: "terminus-2", Image, Musl;
    terminus_by_mount_on_bullseye: "terminus-2", Mount, Bullseye;
    terminus_by_mount_on_musl: "terminus-2", Mount, Musl;
}
