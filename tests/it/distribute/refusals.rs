//! What hosted registries refuse: mounts, new repositories, tags, old passwords and large bodies.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;

use super::gateway::{Counter, Gateway, Request, Response};
use super::hosted::{Hosted, Service, count, refusal, report};
use super::lab::Lab;
use crate::harness::registry::{Registry, auth_field, make_certificates};
use crate::harness::require;

/// As ECR does unless mounts are turned on: it opens an upload instead.
fn without_mounts(request: &Request, registry: &str) -> Option<Response> {
    let (plain, _) = request.target.split_once("?mount=")?;
    Some(Request { target: plain.into(), ..request.clone() }.forward(registry))
}

#[test]
fn throttled_mounts_are_repeated_until_they_are_served() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(8);
    let last_served = Mutex::new(Instant::now());
    hosted.target.behave(move |request, _| {
        let mut last = last_served.lock().unwrap();
        if request.is("POST", "mount=") && last.elapsed() < Duration::from_millis(150) {
            return Some(refusal(429, "TOOMANYREQUESTS", "Rate exceeded"));
        }
        *last = if request.is("POST", "mount=") { Instant::now() } else { *last };
        None
    });

    let ran = hosted.overlay("");

    assert_eq!(ran.exits(0).stderr.matches("slowing down").count(), 1);
    hosted.target.assert_each_layer_came_once();
    hosted.validate(7);
}

#[test]
fn a_mount_that_stays_throttled_does_not_become_an_upload() {
    require!("docker-registry");
    let hosted = Hosted::with_bases(3);
    hosted.target.behave(|request, _| {
        request.is("POST", "mount=").then(|| Response::new(429).with("retry-after", 0))
    });

    hosted.overlay("-j1").fails_with(&["gave up after 6 attempts", "2 are left"]);
    hosted.target.assert_each_layer_came_once();
}

#[test]
fn refused_mounts_get_one_warning_with_the_cost_and_the_fix() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(4);
    hosted.target.behave(without_mounts);

    let ran = hosted.overlay("");

    let transfer = &ran.json()["transfer"];
    let (moved, mounted) =
        (transfer["bytes"].as_f64().unwrap(), transfer["mounted_bytes"].as_f64());
    assert_eq!(hosted.target.uploaded_bytes() as f64, moved + mounted.unwrap());
    let cost = format!("up to {:.1} MB more", mounted.unwrap() / 1e6);
    ran.says(&["refused to mount", &cost, "turn on blob mounting", "REPOSITORY:{name}-{tag}"]);
    assert_eq!(ran.stderr.matches("warning").count(), 1);
    hosted.validate(3);
}

#[test]
fn with_one_repository_nothing_is_mounted_and_the_toolbox_is_uploaded_once() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(6);
    hosted.target.behave(without_mounts);

    for part in [0..4, 4..6] {
        hosted.list(part);
        let before = hosted.target.uploaded_bytes();
        let ran = hosted.overlay_to("agent:{name}-{tag}", "");
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        assert_eq!(ran.json()["transfer"]["bytes"], hosted.target.uploaded_bytes() - before);
    }
    hosted.target.assert_each_layer_came_once();
    hosted.lab.validate(&hosted.target.registry.name("agent:task5-v1"));
}

#[test]
fn a_missing_repository_is_named_and_nothing_is_sent_for_it() {
    require!("docker-registry");
    let hosted = Hosted::with_bases(2);
    hosted.target.behave(|request, _| {
        let said = "The repository with name 'agent/task1' does not exist in the registry";
        request.target.contains("/agent/task1/").then(|| refusal(404, "NAME_UNKNOWN", said))
    });

    let ran = hosted.overlay("-j1");

    ran.fails_with(&["agent/task1 does not exist", "create it first"]);
    assert!(count(&ran, "written") == 1 && !ran.stderr.contains("warning"), "{}", ran.stderr);
    assert!(hosted.target.gateway.seen("PUT", "/agent/task1/").is_empty());
}

#[test]
fn an_immutable_tag_is_named_unless_it_has_the_image_already() {
    require!("docker-registry");
    let (lab, target) = (Lab::new(), Service::new());
    let build = || lab.build("scratch", &target.gateway.name("app:1"));
    build().ok();

    for (status, code, said) in [
        (400, "TAG_INVALID", "The image tag '1' already exists and cannot be overwritten"),
        (412, "PRECONDITION", "'app:1' configured as immutable"),
    ] {
        target.behave(move |request, _| {
            request.is("PUT", "/manifests/1").then(|| refusal(status, code, said))
        });
        lab.write("tool", super::lab::noise("tool"));
        build().ok();
        lab.write("tool", "a new tool");
        build().fails_with(&["keeps it immutable", said, "a new tag"]);
    }
}

/// The first password is good for `requests`, and is then answered as ECR answers.
fn expiring(requests: usize) -> impl Fn(&Request, &str) -> Option<Response> {
    let (old, uses) = (format!("Basic {}", auth_field("old")), Counter::default());
    move |request, _| match request.header("authorization") {
        None => Some(Response::new(401).with("www-authenticate", r#"Basic realm="lab""#)),
        Some(given) => (given == old && uses.next() >= requests)
            .then(|| refusal(403, "DENIED", "Your authorization token has expired.")),
    }
}

#[test]
fn a_password_that_expires_is_asked_for_again_and_nothing_is_sent_twice() {
    require!("docker-registry", "crane");
    let hosted = Hosted::with_bases(4);
    let (lab, target) = (&hosted.lab, &hosted.target);
    lab.write(
        "bin/docker-credential-cloud",
        r#"#!/bin/sh
        read -r server; secret=old; [ -e asked ] && secret=new; touch asked
        echo "{\"Username\": \"builder\", \"Secret\": \"$secret\"}""#,
    );
    lab.configure(json!({"credHelpers": {&target.gateway.host: "cloud"}}));
    target.behave(expiring(25));

    let overlay =
        format!("overlay tool.toml --bases bases --to {}/agent/{{name}}:v1", target.gateway.host);
    let ran = lab.sh(&format!("chmod +x bin/*; PATH=$PWD/bin:$PATH $OHPACK {overlay} -j1"));

    assert!(!ran.exits(0).stderr.contains("warning"), "{}", ran.stderr);
    let renewed = format!("Basic {}", auth_field("new"));
    assert!(
        target.gateway.all_seen().iter().any(|it| it.header("authorization") == Some(&renewed))
    );
    target.assert_each_layer_came_once();
    hosted.validate(3);
}

#[test]
fn a_stored_password_that_has_expired_is_not_read_as_an_absent_blob() {
    require!("docker-registry");
    let hosted = Hosted::with_bases(1);
    let target = &hosted.target;
    hosted.lab.configure(json!({"auths": {&target.gateway.host: {"auth": auth_field("old")}}}));

    for (requests, flags) in [(0, "--dry-run"), (0, ""), (1, "")] {
        target.behave(expiring(requests));
        let ran = hosted.overlay(flags);
        ran.fails_with(&["403", "config.json have expired", "docker login"]);
        assert_eq!(report(&ran)["results"][0]["error"]["error_type"], "unauthorized");
        assert!(target.gateway.seen("POST", "").is_empty());
    }
}

#[test]
fn storage_that_denies_a_head_is_not_taken_for_an_expired_login() {
    require!("docker-registry");
    let (lab, target) = (Lab::new(), Service::new());
    lab.build("scratch", &target.gateway.name("app:1")).ok();
    let storage = Gateway::start(|_| Response::new(403));
    let link = format!("http://{}/signed", storage.host);
    target.behave(move |request, _| {
        request.is("HEAD", "/blobs/").then(|| Response::new(307).with("location", &link))
    });

    lab.build("scratch", &target.gateway.name("app:2")).ok();

    assert!(!storage.all_seen().is_empty() && target.uploaded().is_empty());
}

#[test]
fn after_a_413_blobs_go_in_chunks_that_fit() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let mut large = vec![0; 9 << 20];
    getrandom::fill(&mut large).unwrap();
    lab.write("tool", &large);

    let gateway = Gateway::with_body_limit(&registry.host, 1 << 20);
    lab.build("scratch", &gateway.name("app")).exits(0).says(&["413", "in chunks"]);
    assert_eq!(gateway.seen("PATCH", "").len(), 10);
    lab.validate(&registry.name("app"));

    lab.write("tool", super::lab::noise("tool"));
    let gateway = Gateway::with_body_limit(&registry.host, 10_000);
    lab.build("scratch", &gateway.name("other")).fails_with(&["413", "raise the body limit"]);
}

#[test]
fn a_client_certificate_is_shown_to_a_registry_that_asks() {
    require!("docker-registry", "openssl");
    let lab = Lab::new();
    make_certificates(&lab);
    let [certificate, key, authority] =
        ["server.pem", "server.key", "ca.pem"].map(|it| lab.path(it));
    let tls = json!({"certificate": certificate, "key": key, "clientcas": [authority]});
    let registry = Registry::with(json!({"tls": tls}), json!(null));
    let push = |flags: &str| {
        lab.ohpack(&format!("build tool.toml --ca-file ca.pem -o {} {flags}", registry.name("app")))
    };

    push("").fails_with(&["--client-cert"]);
    push("--client-cert server.pem --client-key ca.key").fails_with(&["no key that fits"]);
    push("--client-cert server.pem --client-key server.key").ok();

    let installed = format!("home/.config/containers/certs.d/{}/client", registry.host);
    lab.write(&format!("{installed}.cert"), lab.read("server.pem"));
    lab.write(&format!("{installed}.key"), lab.read("server.key"));
    push("").ok();
}
