//! Without root, and without a cgroup to call its own.

use std::os::unix::process::CommandExt;

use super::lab::{Lab, stopped};
use crate::harness::bases::Base;
use crate::harness::{OHPACK, Ran, require, require_root, run};

/// Nobody's, so that no other process counts towards its limits.
const USER: u32 = 64_123;

fn lab() -> Lab {
    let lab = Lab::runc();
    let base = Base::Musl.reference();
    let layout = base.trim_start_matches("oci:").trim_end_matches(":base");
    let copies = format!("cp -r {layout} image; ln {OHPACK} ohpack || cp {OHPACK} ohpack");
    lab.sh(&format!("{copies}; chown -R {USER} image; chown {USER} .")).ok();
    lab
}

fn script(lab: &Lab, flags: &str, script: &str) -> Ran {
    let mut command = lab.program(lab.path("ohpack").to_str().unwrap());
    command.uid(USER).gid(USER).args(["run", "oci:image"]).args(flags.split_whitespace());
    run(command.args(["--", "sh", "-c", script]))
}

#[test]
fn a_plain_user_gets_the_same_sandbox() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = lab();

    let seen = "id -u; ls /sys/class/net | grep -x lo; grep CapEff /proc/self/status";
    assert_eq!(script(&lab, "", seen).ok(), "0\nlo\nCapEff:\t0000000000000000\n");

    let closed =
        "rm -r /home; mkdir -p /output/a; echo kept >/output/a/b; chmod 0 /output/a/b /output/a";
    script(&lab, "--output out --network host", closed).ok();
    assert_eq!(lab.read("out/a/b"), "kept\n");

    stopped(&script(&lab, "--json --timeout 0.5", "sleep 60"), 124, "timeout");
    let forks = "for _ in $(seq 40); do sleep 60 & done";
    stopped(&script(&lab, "--json --pids 24", forks), 137, "process_limit");
    lab.assert_gone(&[]);
}

#[test]
fn what_cannot_be_enforced_is_an_error() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = lab();

    script(&lab, "--memory 64 --engine auto", "true")
        .fails_with(&["memory limit cannot be enforced"]);
    script(&lab, "--cpus 1", "true").fails_with(&["CPU limit cannot be enforced"]);
    script(&lab, "--user nobody", "true").fails_with(&["cannot become nobody"]);
    script(&lab, "--network bridge", "true").fails_with(&["bridge"]);
}
