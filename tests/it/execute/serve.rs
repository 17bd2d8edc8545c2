//! `ohpack serve`: E2B's SDK against it, its guards, and its ending.

use rustix::process::Signal;
use serde_json::json;

use super::lab::{Lab, is_running};
use super::run::on_runc;
use super::server::{API_KEY, Server};
use crate::harness::waiting::eventually;
use crate::harness::{Case, require, require_root};

const BUSYBOX: &str = "--template base=IMAGE";

/// Starts a server with one sandbox, in which a command with the lab's mark keeps running.
fn occupied(lab: &Lab) -> Server<'_> {
    let server = Server::start(lab, BUSYBOX);
    let (id, token) = server.create();

    let detach = format!("setsid sh -c 'sleep 600; :' {} >/dev/null 2>&1 & sleep 0.1", lab.mark());
    let start = json!({"process": {"cmd": "/bin/sh", "args": ["-c", detach]}}).to_string();
    let framed = [&[0][..], &(start.len() as u32).to_be_bytes(), start.as_bytes()].concat();
    let headers = [("E2b-Sandbox-Id", &*id), ("X-Access-Token", &token)];
    assert_eq!(server.request("POST /process.Process/Start", &headers, framed).status, 200);

    eventually("the command runs", || is_running(&lab.mark()));
    server
}

pub fn a_restarted_server_leaves_no_orphan(lab: &Lab) {
    let mut server = occupied(lab);
    let names = lab.sandboxes();
    server.process.end_with(Signal::KILL);

    let restarted = Server::start(lab, BUSYBOX);
    lab.assert_gone(&names);
    assert_eq!(restarted.manage("GET /v2/sandboxes", "").json(200), json!([]));
}

fn sandboxes_die_with_a_killed_server(lab: &Lab) {
    occupied(lab).process.end_with(Signal::KILL);
    eventually("the command ends", || !is_running(&lab.mark()));
    lab.script("", "true").ok();
}

fn pruning_beside_a_server_spares_what_it_uses(lab: &Lab) {
    let server = occupied(lab);
    let unused = lab.case.cache.join("v1/blobs/unused");
    std::fs::create_dir_all(unused.parent().unwrap()).unwrap();
    std::fs::write(&unused, "").unwrap();

    assert_ne!(lab.ohpack("cache prune --json").json()["spared_entries"], 0);
    assert!(!unused.exists() && is_running(&lab.mark()));
    server.create();
}

fn a_server_repairs_a_template_that_was_damaged(lab: &Lab) {
    let server = Server::start(lab, BUSYBOX);
    server.create();
    let shell = "cache/v1/state/rootfs-1/*/root/bin/sh";
    lab.case.sh(&format!("rm {shell}")).ok();

    server.create();
    lab.case.sh(&format!("ls -d {shell}")).ok();
}

fn a_stopped_server_removes_its_sandboxes(lab: &Lab) {
    let mut server = occupied(lab);
    let names = lab.sandboxes();
    assert_eq!(server.process.end_with(Signal::TERM), Some(0));
    lab.assert_gone(&names);
}

fn a_sandbox_is_reaped_without_being_asked_about(lab: &Lab) {
    let server = Server::start(lab, BUSYBOX);
    server.manage("POST /sandboxes", r#"{"templateID": "base", "timeout": 1}"#).json(201);
    eventually("the sandbox is removed", || lab.sandboxes().is_empty());
}

fn a_request_and_its_retry_make_one_sandbox(lab: &Lab) {
    let server = Server::start(lab, BUSYBOX);
    let headers = [("X-API-Key", API_KEY), ("Idempotency-Key", "once")];
    let create = || server.request("POST /sandboxes", &headers, r#"{"templateID": "base"}"#);
    let [first, retry] = std::thread::scope(|scope| {
        [scope.spawn(create), scope.spawn(create)].map(|it| it.join().unwrap().json(201))
    });
    assert_eq!(first["sandboxID"], retry["sandboxID"]);
}

fn keys_and_tokens_are_required(lab: &Lab) {
    let server = Server::start(lab, BUSYBOX);
    let ((id, token), (_, other_token)) = (server.create(), server.create());

    server.request("GET /v2/sandboxes", &[], "").refuses(401, "API key");
    server
        .request(&format!("DELETE /sandboxes/{id}"), &[("X-API-Key", &token)], "")
        .refuses(401, "key");

    let read = |token: &str| {
        let headers = [("E2b-Sandbox-Id", &*id), ("X-Access-Token", token)];
        server.request("GET /files?path=/etc/os-release", &headers, "")
    };
    read("").refuses(401, "token");
    read(&other_token).refuses(401, "token");
    assert_eq!(read(&token).body, "ID=alpine\n");

    let counts = server.request("GET /metrics", &[], "").body;
    assert!(counts.contains("ohpack_errors_total{error_type=\"unauthorized\"} 4\n"), "{counts}");
    assert!(counts.contains("ohpack_sandboxes 2\n"), "{counts}");
}

fn bad_requests_are_refused_with_a_reason(lab: &Lab) {
    let server = Server::start(lab, &format!("{BUSYBOX} --max-upload 1kB"));
    for (body, status, phrase) in [
        ("{", 400, "not valid"),
        ("{}", 400, "templateID"),
        (r#"{"templateID": "base", "timeout": -1}"#, 400, "not valid"),
        (r#"{"templateID": "base", "timeout": 99999999999}"#, 400, "at most"),
        (r#"{"templateID": "base", "memoryMB": 4096}"#, 400, "--memory"),
        (r#"{"templateID": "base", "envVars": {"A=B": ""}}"#, 400, "variable"),
        (r#"{"templateID": "rootfs:."}"#, 404, "no template"),
        (r#"{"templateID": "base", "autoPause": true}"#, 501, "autoPause"),
        (r#"{"templateID": "base", "allow_internet_access": true}"#, 501, "--network"),
        (&" ".repeat(5_000_000), 413, "larger than"),
    ] {
        server.manage("POST /v2/sandboxes", body).refuses(status, phrase);
    }
    assert_eq!(lab.sandboxes(), [""; 0]);

    let (id, token) = server.create();
    let headers = [("E2b-Sandbox-Id", &*id), ("X-Access-Token", &token)];
    server.request("POST /files?path=big", &headers, [0; 1001]).refuses(413, "larger than");
    server.request("GET /files?path=big", &headers, "").refuses(404, "does not exist");
    server.request("GET /files?path=a%00b", &headers, "").refuses(400, "NUL");
    server.request("POST /process.Process/Start", &headers, "{}").refuses(400, "Connect");
    server.manage(&format!("POST /sandboxes/{id}/pause"), "").refuses(501, "does not support");
}

fn sandboxes_and_requests_are_rationed(lab: &Lab) {
    let server = Server::start(lab, &format!("{BUSYBOX} --max-sandboxes 1"));
    let (id, _) = server.create();
    let second = server.manage("POST /v2/sandboxes", r#"{"templateID": "base"}"#);
    second.refuses(429, "--max-sandboxes");
    assert!(second.head.contains("retry-after: 1"));

    assert_eq!(server.manage(&format!("DELETE /sandboxes/{id}"), "").status, 204);
    server.create();

    let server = Server::start(lab, "--rate 2");
    let mut replies = (0..200).map(|_| server.manage("GET /v2/sandboxes", ""));
    let refused = replies.find(|reply| reply.status != 200).unwrap();
    refused.refuses(429, "--rate");
    assert!(refused.head.contains("retry-after: 1"));
    eventually("requests are served again", || server.manage("GET /sandboxes", "").status == 200);
}

on_runc!(
    a_restarted_server_leaves_no_orphan,
    sandboxes_die_with_a_killed_server,
    pruning_beside_a_server_spares_what_it_uses,
    a_server_repairs_a_template_that_was_damaged,
    a_stopped_server_removes_its_sandboxes,
    a_sandbox_is_reaped_without_being_asked_about,
    a_request_and_its_retry_make_one_sandbox,
    keys_and_tokens_are_required,
    bad_requests_are_refused_with_a_reason,
    sandboxes_and_requests_are_rationed,
);

#[test]
#[ignore = "installs the SDK"]
fn the_sdk_works_on_a_busybox_image() {
    require!("runc", "umoci", "musl-gcc", "uv");
    require_root!();
    let lab = Lab::runc();
    let mut server =
        Server::start(&lab, &format!("{BUSYBOX} --memory 128 --pids 64 --max-output 1MB"));
    server.passes("test_sandboxes");

    let counts = server.request("GET /metrics", &[], "").body;
    for kind in ["timeout", "out_of_memory", "output_limit", "process_limit", "unsupported"] {
        assert!(counts.contains(&format!("error_type=\"{kind}\"")), "{kind} is not in {counts}");
    }
    server.process.end_with(Signal::TERM);
    lab.assert_gone(&[]);
}

#[test]
#[ignore = "installs the SDK, and builds both templates"]
fn the_sdk_runs_code_on_the_built_in_templates() {
    require!("runc", "uv");
    require_root!();
    let lab = Lab::runc_in(Case::with_shared_cache());
    let server = Server::start(&lab, "--template base --template code-interpreter-v1 --memory 512");
    server.passes("test_code test_sandboxes.Commands test_sandboxes.Files");
}
