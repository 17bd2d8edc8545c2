//! `overlay` from one registry to another: what moves, quotas, mirrors and stalls.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use super::gateway::{Counter, Ending, Request, Response};
use super::hosted::{Hosted, Service, count, refusal, report};
use super::lab::column;
use crate::harness::require;

/// Docker Hub's way: a GET of a manifest counts, and a HEAD does not.
fn quota(pulls: usize) -> impl Fn(&Request, &str) -> Option<Response> {
    let spent = Counter::default();
    move |request, _| {
        let said = "You have reached your pull rate limit.";
        (request.is("GET", "/manifests/") && spent.next() >= pulls)
            .then(|| refusal(429, "TOOMANYREQUESTS", said).with("ratelimit-remaining", "0;w=21600"))
    }
}

#[test]
fn each_layer_crosses_once_over_all_runs_and_its_bytes_are_foretold() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(6);
    let Hosted { hub, target, .. } = &hosted;
    let foretold = |flags| {
        let ran = hosted.overlay(flags);
        ran.says(&["of layers will move", &format!("the bases, from {}", hub.gateway.host)]);
        ran.json()["transfer"]["bytes"].as_u64().unwrap() as usize
    };

    hosted.list(0..3);
    let first = foretold("");
    assert_eq!((first, target.uploaded().len()), (target.uploaded_bytes(), 5));

    // The new ones come first, before any result has shown where the common layers are.
    hosted.list([3, 4, 0, 1, 2].into_iter());
    let planned = foretold("--dry-run");
    assert_eq!(foretold(""), planned);
    assert_eq!((first + planned, target.uploaded().len()), (target.uploaded_bytes(), 7));

    hosted.lab.write("tool", "a new tool");
    assert_eq!(count(hosted.overlay("").exits(0), "written"), 5);
    target.assert_each_layer_came_once();
    assert_eq!(target.uploaded().len(), 7);
    hosted.validate(4);
}

#[test]
fn a_shards_first_run_mounts_what_a_finished_shard_brought() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(2);
    hosted.overlay("--shard 1/2").ok();
    hosted.overlay("--shard 2/2").ok();
    hosted.target.assert_each_layer_came_once();
}

#[test]
fn a_target_that_denies_everything_costs_no_pull_of_a_base() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(2);
    hosted.target.behave(|it, _| (it.target != "/v2/").then(|| refusal(403, "DENIED", "no")));

    assert_eq!(count(hosted.overlay("").exits(1), "failed"), 2);
    assert!(hosted.hub.gateway.seen("GET", "/manifests/").is_empty());
    hosted.overlay("--dry-run").says(&["denies reading some results"]);
}

#[test]
fn an_unchanged_result_keeps_its_warnings() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(1);
    let (lab, warned) = (&hosted.lab, r#""warnings":["earlier"]"#);
    hosted.overlay("--results results").ok();
    lab.write("results", lab.read("results").replace(r#""warnings":[]"#, warned));

    assert_eq!(count(&hosted.overlay("--results results"), "unchanged"), 1);
    assert!(lab.read("results").contains(warned));
}

#[test]
fn a_shard_mounts_what_another_shard_brought() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(2);
    hosted.overlay("").ok();

    // Shard 1 gets task0 again, and under a second name the image that only shard 2 has copied.
    let (hub, lab) = (&hosted.hub, &hosted.lab);
    lab.sh(&format!("crane copy {0}/task1:v1 {0}/task2:v1", hub.registry.host)).ok();
    hosted.list(0..3);
    assert_eq!(hosted.overlay("--shard 1/2").json()["transfer"]["bytes"], 0);
    hosted.target.assert_each_layer_came_once();
}

#[test]
fn a_dry_run_asks_for_no_push_token_and_so_creates_no_repository() {
    require!("docker-registry");
    let hosted = Hosted::with_bases(2);
    let realm = format!(r#"Bearer realm="http://{}/token""#, hosted.target.gateway.host);
    // As Quay does, it denies a pull from what does not exist.
    hosted.target.behave(move |request, _| {
        Some(match request.is("GET", "/token") {
            true => Response::new(200).body(json!({"token": "granted"})),
            false => Response::new(401).with("www-authenticate", &realm),
        })
    });

    assert_eq!(count(hosted.overlay("--dry-run").exits(0), "planned"), 2);

    let seen = hosted.target.gateway.all_seen();
    let scopes: Vec<String> = seen.iter().flat_map(|it| it.parameters("scope")).collect();
    assert!(!scopes.is_empty() && scopes.iter().all(|it| it.ends_with(":pull")), "{scopes:?}");
    assert!(seen.iter().all(|it| it.method == "GET" || it.method == "HEAD"));
}

#[test]
fn under_a_quota_each_window_goes_on_where_the_last_stopped() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(16);
    let pulls = || hosted.hub.gateway.seen("GET", "/manifests/").len();

    for (done, left) in [(6, 10), (12, 4)] {
        hosted.hub.behave(quota(6));
        let ran = hosted.overlay("");
        let account = format!("{done} of 16 bases are done, and {left} are left");
        ran.fails_with(&[&account, "come back at 20", "pull rate limit"]);
        assert_eq!((count(&ran, "written"), ran.stderr.matches("error:").count()), (6, 1));
        assert!(pulls() <= 7 && !ran.stderr.contains("trying again"), "{}", ran.stderr);
        assert_eq!(report(&ran)["results"][15]["error"]["error_type"], "quota");
    }

    hosted.hub.behave(quota(6));
    assert_eq!((count(hosted.overlay("").exits(0), "written"), pulls()), (4, 4));
    hosted.hub.behave(quota(0));
    assert_eq!(count(hosted.overlay("").exits(0), "unchanged"), 16);
    assert!(hosted.hub.gateway.seen("GET", "/task").is_empty());
    hosted.validate(15);
}

#[test]
fn a_quota_is_not_spent_on_indexes_that_cannot_be_finished() {
    require!("docker-registry");
    let hosted = Hosted::with_bases(0);
    hosted.hub.seed(0..8, true);
    hosted.list(0..8);

    hosted.hub.behave(quota(8));
    assert_eq!(count(hosted.overlay("").exits(1), "written"), 4);
    hosted.hub.behave(quota(8));
    assert_eq!(count(hosted.overlay("").exits(0), "unchanged"), 4);
}

#[test]
fn a_result_that_someone_changed_or_whose_settings_differ_is_redone() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(2);
    hosted.overlay("").ok();

    let changed = hosted.target.registry.name("agent/task1:v1");
    hosted.lab.sh(&format!("crane mutate --env CHANGED=1 -t {changed} {changed}")).ok();
    assert_eq!(column(&hosted.overlay("").json()["results"], "status"), ["unchanged", "written"]);
    assert_eq!(count(hosted.overlay("--sbom").exits(0), "written"), 2);
}

#[test]
fn a_mirror_is_asked_first_and_the_registry_only_for_what_it_lacks() {
    require!("docker-registry", "crane");
    let (hosted, mirror) = (Hosted::with_bases(3), Service::new());
    let (hub, lab) = (&hosted.hub, &hosted.lab);
    let (from, to) = (&hub.registry.host, &mirror.registry.host);
    lab.sh(&format!("for n in 0 1; do crane copy {from}/task$n:v1 {to}/hub/task$n:v1; done")).ok();
    let flag = format!("--registry-mirror {}={}/hub", hub.gateway.host, mirror.gateway.host);

    let ran = hosted.overlay(&flag);

    assert_eq!(ran.exits(0).stderr.matches("lacks some images").count(), 1);
    let asked = hub.gateway.seen("GET", "/task");
    assert!(!asked.is_empty() && asked.iter().all(|it| it.target.starts_with("/v2/task2/")));
    hosted.validate(0);

    mirror.behave(quota(0));
    assert_eq!(count(hosted.overlay_to("other/{name}:{tag}", &flag).exits(0), "written"), 3);
    mirror.behave(|_, _| None);

    hub.behave(|_, _| Some(Response::new(500)));
    lab.ohpack(&format!("ls {} {flag}", hub.gateway.name("task1:v1"))).ok();
    lab.ohpack("ls a --registry-mirror mirror").exits(2).says(&["[REGISTRY=]HOST"]);
}

#[test]
fn a_server_that_stalls_costs_its_base_and_a_stated_time_out() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(3);
    let (_until_the_end, waiting) = mpsc::channel::<()>();
    let waiting = Arc::new(Mutex::new(waiting));
    hosted.hub.behave(move |request, _| {
        request.is("GET", "/task1/manifests/").then(|| {
            let _ = waiting.lock().unwrap().recv_timeout(Duration::from_secs(120));
            Response::new(500).ending(Ending::Silent)
        })
    });

    let ran = hosted.overlay("--registry-timeout 3");

    ran.fails_with(&["task1:v1", "silent for 3 s", "2 time-outs", "--registry-timeout"]);
    assert_eq!(column(&report(&ran)["results"], "status"), ["written", "failed", "written"]);
    assert_eq!(report(&ran)["results"][1]["error"]["error_type"], "timeout");
    hosted.validate(2);
}

#[test]
fn a_download_that_stalls_in_its_body_is_resumed() {
    require!("docker-registry");
    let (hosted, stalls) = (Hosted::with_bases(1), Counter::default());
    hosted.hub.behave(move |request, registry| {
        let response = request.forward(registry);
        let stalls = response.body.len() > 100_000 && stalls.next() == 0;
        Some(if stalls { response.ending(Ending::Stalled(50_000)) } else { response })
    });

    hosted.overlay("--registry-timeout 3").exits(0).says(&["byte 50000", "silent for 3 s"]);
}
