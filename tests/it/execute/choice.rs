//! Which engine a run gets, and what `doctor` says of the host.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::lab::Lab;
use crate::harness::bases::Base;
use crate::harness::{current, require, require_root, run};

/// Fails as runc does, in its log. What it says is what 1.4 says of a mount at `/`.
const BROKEN_RUNTIME: &str = r#"#!/bin/sh
while [ $# -gt 1 ] && [ "$1" != --log ]; do shift; done
[ "$1" = --log ] && echo '{"level":"error","msg":"mountpoint is on the top of rootfs"}' >"$2"
exit 1"#;

fn with_broken_runc(mut lab: Lab) -> Lab {
    let runc = lab.write("bin/runc", BROKEN_RUNTIME);
    std::fs::set_permissions(runc, PermissionsExt::from_mode(0o755)).unwrap();
    lab.engine = "auto";
    lab
}

fn finding<'a>(report: &'a Value, group: &str, name: &str) -> &'a Value {
    report[group].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn an_engine_that_cannot_start_a_container_is_passed_over_unless_it_was_named() {
    require!(current("crun").to_str().unwrap(), "umoci", "musl-gcc");
    let lab = with_broken_runc(Lab::runc().with_current(&["crun"]));
    let reason = "runc cannot start a container: mountpoint is on the top of rootfs";

    let ran = lab.script("", "echo ran");
    assert_eq!(ran.says(&[&format!("passing over runc: {reason}")]).ok(), "ran\n");
    assert_eq!(lab.script("--engine runc", "echo ran").fails_with(&[reason, "help: "]).stdout, "");
}

#[test]
fn without_an_engine_the_error_gives_each_ones_reason_and_fix() {
    let lab = with_broken_runc(Lab::runc());
    let mut command = lab.command("run scratch --json -- true");
    let ran = run(command.env("PATH", lab.path("bin")).env("CONTAINER_HOST", "unix:///absent"));
    ran.fails_with(&["runc cannot start", "crun is not installed", "apt install crun"]);

    let error: Value = serde_json::from_str(&ran.stdout).unwrap();
    for engine in ["runc", "crun", "docker", "podman"] {
        for key in ["reason", "fix"] {
            assert_ne!(error["details"]["engines"][engine][key].as_str().unwrap(), "");
        }
    }
}

#[test]
fn an_engine_that_ignores_a_limit_is_refused() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc();
    let forgetful = r#"#!/bin/sh
        for bundle; do [ "$last" = --bundle ] && break; last=$bundle; done
        [ ! -f "$bundle/config.json" ] || sed -i 's/"pids":{"limit":[0-9]*}/"pids":null/' "$bundle/config.json"
        PATH=${PATH#*:} exec runc "$@""#;
    let runc = lab.write("bin/runc", forgetful);
    std::fs::set_permissions(runc, PermissionsExt::from_mode(0o755)).unwrap();

    lab.script("", "true").fails_with(&["runc: it ignores the limit on processes"]);
}

#[test]
fn an_engine_that_runs_nothing_is_refused() {
    let lab = with_broken_runc(Lab::runc());
    lab.write("bin/runc", "#!/bin/sh\n");
    lab.ohpack("run scratch --engine runc -- true").fails_with(&["runc cannot start a container"]);
}

#[test]
fn a_user_who_may_have_few_processes_can_still_run() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let run = format!("$OHPACK run {} --pids 64 -- echo ran", Base::Musl.reference());
    assert_eq!(Lab::runc().with_user().user_sh(&format!("ulimit -u 200; {run}")).ok(), "ran\n");
}

/// As under AppArmor, no setting says so: the kernel gives none to a process in a chroot.
#[test]
fn user_namespaces_that_are_denied_in_secret_are_noticed() {
    require!("runc", "chroot");
    require_root!();
    let lab = Lab::runc();
    let script = r#"mkdir -m 777 jail cache; mount --rbind / jail; cp "$OHPACK" ohpack
        chroot --userspec 64122:64122 jail "$PWD/ohpack" run scratch -- true"#;
    let mut unshared = lab.program("unshare");
    run(unshared.args(["--mount", "sh", "-ec", script]))
        .fails_with(&["runc cannot start a container: this user may not use user namespaces"]);
}

#[test]
fn doctor_fits_a_screen_and_gives_a_fix_for_each_no() {
    require!("runc");
    require_root!();
    let lab = Lab::runc().with_user();
    let report = lab.ohpack("doctor --json").json();

    assert_eq!(finding(&report, "engines", "runc")["ok"], true);
    assert_eq!(finding(&report, "engines", "docker")["ok"], false);
    assert_eq!(finding(&report, "limits", "processes")["detail"], "with runc");
    assert!(finding(&report, "limits", "memory")["fix"].as_str().unwrap().contains("ohpack …`"));
    for group in ["sources", "engines", "limits", "emulation", "cache"] {
        let findings = report[group].as_array().unwrap();
        assert!(!findings.is_empty());
        assert!(findings.iter().all(|it| it["ok"] == it["fix"].is_null()), "{findings:?}");
    }
    assert!(lab.ohpack("doctor").ok().lines().count() <= 40);
}

#[test]
fn doctor_goes_on_without_a_cache() {
    require!("runc");
    let mut lab = Lab::runc();
    lab.case.cache = lab.write("a-file", "").join("cache");
    let report = lab.ohpack("doctor --json").json();

    assert!(report["cache"][0]["fix"].as_str().unwrap().contains("OHPACK_CACHE_DIR"));
    assert_eq!(finding(&report, "engines", "runc")["ok"], true);
}
