//! Programs that misbehave are stopped, and what they did is named.

use std::process::Stdio;

use super::lab::{Background, Lab, is_running, stopped};
use super::run::on_runc;
use crate::harness::waiting::eventually;
use crate::harness::{require, require_root, run};

pub fn an_endless_loop_ends_with_all_that_it_started(lab: &Lab) {
    let child = format!(
        "setsid sh -c 'trap \"\" TERM; echo detached; while :; do sleep 1; done' {} &",
        lab.mark()
    );
    let ran = lab.script("--json --timeout 4", &format!("{child} while :; do :; done"));

    let outcome = stopped(&ran, 124, "timeout");
    assert_eq!(outcome["stdout"], "detached\n");
    assert!(outcome["duration_ms"].as_u64() >= Some(4000));
    assert!(!is_running(&lab.mark()));
}

pub fn a_memory_hog_is_named(lab: &Lab) {
    let ran = lab.ohpack("run IMAGE --json --memory 32 --timeout 60 -- tail /dev/zero");
    assert_eq!(stopped(&ran, 137, "out_of_memory")["error"]["details"]["memory_mb"], 32);
}

#[test]
fn a_users_service_limits_memory_if_it_has_a_cgroup_and_otherwise_refuses() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc().with_user_and_cgroup();
    let mut hog = lab.command("run IMAGE --json --memory 32 --timeout 60 -- tail /dev/zero");
    let ran = run(hog.env("AS_SERVICE", "1"));
    match lab.can_limit_memory() {
        true => drop(stopped(&ran, 137, "out_of_memory")),
        false => drop(ran.fails_with(&["cannot be enforced", "--memory 0"])),
    }
}

pub fn a_flood_is_cut_and_marked(lab: &Lab) {
    let outcome = stopped(&lab.script("--json --timeout 60", "yes"), 137, "output_limit");
    assert_eq!(outcome["stdout"].as_str().unwrap().len(), 1_000_000);
    assert_eq!([&outcome["stdout_truncated"], &outcome["stderr_truncated"]], [true, false]);

    let exact = lab.script("--json --max-output 4", "echo abc").json();
    assert_eq!(exact["stdout_truncated"], false);
}

pub fn too_many_processes_are_named(lab: &Lab) {
    let start_forty = "for _ in $(seq 40); do sleep 60 & done";
    stopped(&lab.script("--json --pids 24", start_forty), 137, "process_limit");
    lab.script("--pids 256", start_forty).ok();
}

on_runc!(
    an_endless_loop_ends_with_all_that_it_started,
    a_memory_hog_is_named,
    a_flood_is_cut_and_marked,
    too_many_processes_are_named,
);

#[test]
fn a_limit_is_named_even_if_the_program_carries_on() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc();

    let hog = lab.script("--json --memory 32", "tail /dev/zero; sleep 60");
    let peak = stopped(&hog, 137, "out_of_memory")["peak_memory_bytes"].as_u64().unwrap();
    assert!((24 << 20..=33 << 20).contains(&peak), "{peak}");

    let quiet = "(while :; do sleep 60 & done) 2>/dev/null; sleep 60";
    stopped(&lab.script("--json", quiet), 137, "process_limit");
}

#[test]
fn the_cpu_limit_reaches_the_cgroup() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc();
    let mut command = lab.command("run IMAGE --cpus 0.25 -- sh -c 'echo up; sleep 60'");
    let mut running = Background(command.stdout(Stdio::piped()).spawn().unwrap());
    super::lab::first_line(&mut running.0);

    let name = &lab.sandboxes()[0];
    let files = format!("-path '*/{name}/*' \\( -name cpu.max -o -name cpu.cfs_quota_us \\)");
    let quota = lab.sh(&format!("find /sys/fs/cgroup {files} -exec cat {{}} + || true")).ok();
    assert!(quota.starts_with("25000"), "{quota}");
}

#[test]
fn the_time_limit_holds_while_nobody_reads_the_output() {
    require!("runc", "umoci", "musl-gcc");
    let lab = Lab::runc();
    let mut command = lab.command("run IMAGE --timeout 5 -- sh -c 'sleep 600 & yes; :'");
    let mut child = command.arg(lab.mark()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(super::lab::first_line(&mut child), "y\n");

    // Anchored, because ohpack's own command line has the mark too.
    let in_sandbox = || {
        let lines = lab.sh(&format!("pgrep -cf '^sh .*{}' || true", lab.mark())).ok();
        lines.trim() != "0"
    };
    eventually("the sandbox ends", || !in_sandbox());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(124));
}

#[test]
fn limits_that_make_no_sense_are_refused() {
    let lab = Lab::runc();
    for flags in ["--memory 1", "--cpus 0", "--cpus NaN", "--pids 0", "--timeout=-1", "-v .:rel"] {
        lab.ohpack(&format!("run scratch {flags} -- true")).exits(2);
    }
}
