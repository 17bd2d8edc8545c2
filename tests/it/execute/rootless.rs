//! Without root, and without a cgroup to call its own.

use super::lab::{Lab, stopped};
use crate::harness::{require, require_root};

#[test]
fn a_plain_user_gets_the_same_sandbox() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc().with_user();

    let seen = "id -u; ls /sys/class/net | grep -x lo; grep CapEff /proc/self/status";
    assert_eq!(lab.script("", seen).ok(), "0\nlo\nCapEff:\t0000000000000000\n");

    let closed =
        "rm -r /home; mkdir -p /output/a; echo kept >/output/a/b; chmod 0 /output/a/b /output/a";
    lab.script("--output out --network host", closed).ok();
    assert_eq!(lab.read("out/a/b"), "kept\n");

    stopped(&lab.script("--json --timeout 0.5", "sleep 60"), 124, "timeout");
    let forks = "for _ in $(seq 40); do sleep 60 & done";
    stopped(&lab.script("--json --pids 24", forks), 137, "process_limit");
    lab.assert_gone(&[]);
}

#[test]
fn what_cannot_be_enforced_is_an_error() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc().with_user();

    lab.script("--memory 64 --engine auto", "true")
        .fails_with(&["memory limit cannot be enforced"]);
    lab.script("--cpus 1", "true").fails_with(&["CPU limit cannot be enforced"]);
    lab.script("--user nobody", "true").fails_with(&["cannot become nobody"]);
    lab.script("--network bridge", "true").fails_with(&["bridge"]);
}
