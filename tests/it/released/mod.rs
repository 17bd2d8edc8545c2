//! What version 0.1.0 stored still opens and builds.
//!
//! That binary wrote the locks, the image and the results in `files/`. They are never written
//! again: a change that these tests refuse would break what users have stored.

use serde_json::{Value, json};

use crate::build::project::Project;
use crate::harness::{project, require};
use crate::inspection::fixture::{column, tar};

/// Of `files/image`, which is `files/ohpack.toml` built from its lock.
const DIGEST: &str = "sha256:c0e095d165f26b6d30e673e2bf4419c75486f013017fac3afa268eaf4e98e789";

fn stored() -> Project {
    let stored = Project::new("");
    stored.sh(&format!("cp -r '{}'/* .", project("tests/it/released/files").display())).ok();
    stored
}

#[test]
fn a_lock_builds_to_the_digest_that_it_gave_then() {
    require!("git");
    let stored = stored();
    stored.sh(". repo.sh; echo later >repo/state; git -C repo commit -qam second").ok();

    let built = stored.ohpack("build --locked --platform linux/amd64 -o oci:again --json").json();
    assert_eq!(built["digest"], DIGEST);
}

#[test]
fn a_lock_of_packages_has_not_drifted_and_lacks_only_its_downloads() {
    let ran = stored().ohpack("build packages.toml --locked --offline --platform amd64 --json");
    let error: Value = serde_json::from_str(&ran.exits(1).stdout).unwrap();
    assert_eq!(error["error_type"], "offline", "{error}");
    ran.says(&["greeting"]);
}

#[test]
fn an_image_serves_as_a_toolbox() {
    let stored = stored();
    stored.base(tar().file("etc/name", "base"));
    stored.write("bases", "oci:base\n");
    stored.ohpack("overlay oci:image --bases bases --to oci:out").ok();

    let files = [("/etc/name", "base"), ("/openhands/note", "noted"), ("/etc/released", "outside")];
    for (path, contents) in files {
        assert_eq!(stored.ohpack(&format!("cat oci:out {path}")).ok(), contents);
    }
    let variables =
        stored.ohpack("inspect oci:out --json").json()["config"]["config"]["Env"].take();
    assert!(variables.as_array().unwrap().contains(&json!("RELEASED=yes")), "{variables}");
}

#[test]
fn an_images_label_and_records_are_read() {
    let stored = stored();
    stored.ohpack("verify oci:image").ok();

    let summary = stored.ohpack("inspect oci:image --json").json();
    assert_eq!((&summary["digest"], &summary["toolbox"]), (&json!(DIGEST), &json!("released")));
    assert_eq!(
        column(&summary["layers"], "name"),
        json!(["tools", "repository", "fit", "outside"])
    );

    let why = stored.ohpack("why oci:image /openhands/app/state --json").json();
    assert_eq!(why["package"]["name"], "app");
    assert_eq!(why["chain"][0]["reason"]["kind"], "requested");
}

#[test]
fn a_results_file_opens() {
    let stored = stored();
    let results = stored.ohpack("inspect results.jsonl --json").json();
    assert_eq!(column(&results["results"], "status"), json!(["written", "failed"]));
    assert_eq!(column(&results["results"], "digest"), json!([DIGEST, null]));

    let summary = stored.ohpack("inspect results.jsonl").ok();
    assert!(summary.contains("1 succeeded, 1 failed") && summary.contains("no OCI layout"));
}
