//! Running scripts and tests/python in a container that has no network but loopback.

use std::fs::File;
use std::process::Command;

use crate::harness::{Case, Ran, project, run};

const UNPACK_AND_TEST: &str = r#"
cd /tmp
/openhands/bin/busybox tar -x
cd python
oh-python -m unittest "$0"
"#;

fn shell(case: &Case, image: &str, script: &str) -> Command {
    let mut docker = case.command("docker");
    docker.args(["run", "--rm", "--interactive", "--pull=never", "--network=none"]);
    docker.args(["--entrypoint=/bin/sh", image, "-ec", script]);
    docker
}

pub fn docker_run(case: &Case, image: &str, script: &str) -> Ran {
    run(&mut shell(case, image, script))
}

/// Asserts that tests ran and passed, and that none was skipped. They arrive on stdin, because an
/// engine need not see this checkout.
#[track_caller]
pub fn unittest(case: &Case, image: &str, tests: &str) {
    let mut tar = case.command("tar");
    run(tar.args(["-cf", "tests.tar", "-C"]).arg(project("tests")).arg("python")).ok();

    let archive = File::open(case.path("tests.tar")).unwrap();
    run(shell(case, image, UNPACK_AND_TEST).arg(tests).stdin(archive)).exits(0).says(&["\nOK\n"]);
}
