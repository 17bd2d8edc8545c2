//! `lock`, `--locked` and `--offline`.

use serde_json::{Value, json};

use super::apt::{GREETING, VERSION};
use super::project::{NOTE, Project, require_mirror};
use crate::harness::registry::Registry;
use crate::harness::require;
use crate::inspection::fixture::{digest, tar};

const SUPERSEDE: &str = "rm mirror/pool/trixie/greeting_1.0_all.deb; greeting 2.0";

fn locked(recipe: &str) -> Project {
    let project = Project::with_mirror(recipe);
    project.ohpack("lock").ok();
    project
}

#[test]
fn a_lock_holds_paths_and_hashes_for_each_platform_and_no_mirror() {
    require_mirror!();
    let project = locked(GREETING);
    let added = project.ohpack("lock --json --platform linux/arm64").json();
    assert_eq!(added["platforms"], json!(["linux/amd64", "linux/arm64"]));

    let (lock, path) = (project.read("ohpack.lock"), "pool/trixie/greeting_1.0_all.deb");
    let hash = digest(std::fs::read(project.path("mirror").join(path)).unwrap());
    let pins =
        lock.lines().filter(|line| line.contains(&format!("\"{path}\"")) && line.contains(&hash));
    assert_eq!(pins.count(), 2, "{lock}");
    assert!(!lock.contains("mirror") && !lock.contains("file:"), "{lock}");
}

#[test]
fn a_lock_holds_until_it_is_updated_and_then_one_line_changes() {
    require_mirror!();
    let project = locked(GREETING);
    let before = project.read("ohpack.lock");
    project.publish("greeting 2.0");

    project.ohpack("lock").ok();
    assert_eq!(project.read("ohpack.lock"), before);
    project.build("");
    assert_eq!(project.cat(VERSION), "1.0\n");

    project.ohpack("lock --update").ok();
    let after = project.read("ohpack.lock");
    assert_eq!(before.lines().zip(after.lines()).filter(|(was, now)| was != now).count(), 1);
    project.build("--locked");
    assert_eq!(project.cat(VERSION), "2.0\n");
}

#[test]
fn locking_again_keeps_the_pins_that_fit_and_says_what_moved() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.publish("package first 1; package second 1");
    project.recipe("apt.packages = ['greeting', 'first']");
    project.ohpack("lock --platform linux/amd64,linux/arm64").ok();
    project.publish("greeting 2.0; package first 2");
    let moved = |flags: &str| {
        let said = project.ohpack(&format!("lock {flags}")).ok();
        said.lines().take_while(|it| !it.starts_with("wrote")).collect::<Vec<_>>().join("\n")
    };

    project.recipe("apt.packages = ['greeting', 'first', 'second']");
    assert_eq!(moved(""), "apt: added second 1");
    assert_eq!(moved("--update-package Greeting"), "apt: greeting 1.0 -> 2.0");
    assert_eq!(moved("--update-package greeting"), "nothing moved: no newer version fits");
    project.recipe("apt.packages = ['greeting', 'first']");
    assert_eq!(moved(""), "apt: removed second 1");

    let platforms = ["linux/amd64", "linux/arm64"];
    assert_eq!(
        project.ohpack("lock --update --json").json()["moved"],
        json!([{"table": "apt", "name": "first", "from": "1", "to": "2", "platforms": platforms}])
    );
    let lock = project.read("ohpack.lock");
    project.ohpack("lock --update-package greting").exits(2).says(&["did you mean `greeting`"]);
    assert_eq!(project.read("ohpack.lock"), lock);
}

#[test]
fn a_lock_that_lacks_a_platform_fails_before_anything_is_built() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.ohpack("lock --platform linux/amd64").ok();
    // Without the mirror, a build of amd64 that had begun would fail in another way.
    project.sh("mv mirror away; echo scratch >bases.txt").ok();

    let (both, fix) =
        ("--platform linux/amd64,linux/arm64", "lock ohpack.toml --platform linux/arm64");
    project.refuses(&format!("--locked {both}"), &["no pins for linux/arm64", fix]);
    let overlay =
        format!("overlay ohpack.toml --locked {both} --bases bases.txt --to oci:{{name}}");
    project.ohpack(&overlay).fails_with(&[fix]);

    project.sh("mv away mirror").ok();
    project.ohpack(fix).ok();
    project.ohpack(&format!("lock {both} --offline")).ok();
    assert!(project.read("ohpack.lock").contains("[platform.arm64.apt]"));
}

#[test]
fn locked_says_what_drifted() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.refuses("--locked", &["ohpack.lock", "missing"]);
    project.ohpack("lock").ok();
    let lock = project.read("ohpack.lock");

    project.refuses("--locked --set apt.packages.0=jq", &["adds `jq`", "drops `greeting`"]);
    project.refuses("--locked --set apt.suite=sid", &["suite sid", "suite trixie"]);
    project.refuses("--locked --set apt.packages=[]", &["no longer has apt"]);
    project.refuses("--locked --platform linux/arm64", &["linux/arm64"]);
    let error = project.ohpack("build --locked --json --set apt.suite=sid");
    assert_eq!(serde_json::from_str::<Value>(&error.stdout).unwrap()["error_type"], "drift");

    project.ohpack("build --set apt.packages.0=netbase").exits(0).says(&["out of date"]);
    assert_eq!(project.read("ohpack.lock"), lock);
}

#[test]
fn a_vanished_package_comes_from_the_cache_or_a_snapshot() {
    require_mirror!();
    let project = locked(GREETING);
    let expected = project.build("--locked")["digest"].clone();
    project.publish(&format!("cp -r mirror snapshot; mkdir other; {SUPERSEDE}"));
    assert_eq!(project.build("--locked")["digest"], expected);

    project.ohpack("cache prune").ok();
    project.refuses("--locked", &["greeting 1.0", "lock --update", "snapshot"]);
    assert_eq!(project.build("--locked --set 'apt.snapshot=other snapshot'")["digest"], expected);
}

#[test]
fn offline_builds_from_the_cache_alone() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.refuses("--offline", &["apt", "without --offline"]);
    project.ohpack("lock").ok();
    project.refuses("--offline", &["the cache lacks bash 1, ", "for apt"]);
    let expected = project.build("")["digest"].clone();

    project.sh("rm -r mirror keyring.gpg").ok();
    let offline = "PATH= $OHPACK build --offline --json";
    assert_eq!(project.sh(&format!("{offline} --locked")).json()["digest"], expected);
    assert_eq!(project.sh(&format!("rm ohpack.lock; {offline}")).json()["digest"], expected);
}

#[test]
fn a_base_in_a_registry_is_pinned_by_digest() {
    require!("docker-registry", "skopeo");
    let registry = Registry::open();
    let name = registry.name("base:1");
    let project = Project::new(&format!("base = '{name}'\n{NOTE}"));
    let push = |text| {
        project.base(tar().file("theirs", text));
        project
            .sh(&format!("skopeo copy -q --dest-tls-verify=false oci:base docker://{name}"))
            .ok();
    };
    push("first");
    project.ohpack("lock").ok();
    push("second");

    project.sh("rm -r cache").ok();
    project.build("--locked");
    assert_eq!(project.cat("/theirs"), "first");

    project.ohpack("lock --update").ok();
    let expected = project.build("--locked")["digest"].clone();
    assert_eq!(project.cat("/theirs"), "second");

    drop(registry);
    project.sh("rm -r image").ok();
    assert_eq!(project.build("--locked --offline")["digest"], expected);
}

#[test]
fn a_local_base_that_changed_has_drifted() {
    let project = Project::new(&format!("base = 'oci:base'\n{NOTE}"));
    project.base(tar().file("theirs", "first"));
    project.ohpack("lock").ok();
    project.build("--locked");

    project.base(tar().file("theirs", "second"));
    project.refuses("--locked", &["base oci:base was sha256:", "is now"]);
}

#[test]
fn a_broken_or_newer_lock_is_named_and_update_rewrites_it() {
    let project = Project::new(NOTE);
    project.write("ohpack.lock", "version = 99\n");
    project.refuses("", &["format 99", "upgrade"]);

    project.write("ohpack.lock", "version = 1\n<<<<<<< HEAD\n");
    project.refuses("", &["ohpack.lock:2", "lock --update"]);
    project.ohpack("lock --update").ok();
    project.build("--locked");
}
