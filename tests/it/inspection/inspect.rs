//! `inspect`.

use serde_json::{Value, json};

use super::fixture::{Image, Tar, case_with, column, dpkg_status, tar, toolbox_layer};
use crate::harness::{Case, require};

fn bytes(count: usize) -> String {
    "x".repeat(count)
}

/// Every way in which a layer can make another's bytes useless.
fn wasteful() -> [Tar; 3] {
    let base = tar()
        .dir("cache")
        .file("cache/a", bytes(700))
        .file("cache/deep/b", bytes(1300))
        .file("implied/c", bytes(170))
        .file("opaque/old", bytes(90))
        .file("secret", bytes(50))
        .file("rewritten", bytes(400))
        .file("kept", bytes(5000))
        .hard_link("kept-too", "kept")
        .file("to-directory", bytes(31));
    let middle = tar()
        .file(".wh.cache", "")
        .file(".wh.secret", "")
        .file("rewritten", bytes(300))
        .file("opaque/.wh..wh..opq", "")
        .dir("to-directory");
    [base, middle, tar().file("rewritten", bytes(600)).file(".wh.implied", "").file("secret", "1")]
}

#[test]
fn waste_and_efficiency_agree_with_dive() {
    require!("dive");
    let layers = wasteful();
    for count in 1..=layers.len() {
        let case = Case::new();
        case.write("image.tar", Image::of(&layers[..count]).as_docker_archive("a:b"));
        case.sh("HOME=$PWD dive --source docker-archive image.tar --json dive.json").ok();

        let theirs: Value = serde_json::from_str(&case.read("dive.json")).unwrap();
        let ours = case.ohpack("inspect image.tar --json").json();
        assert_eq!(ours["wasted_bytes"], theirs["image"]["inefficientBytes"]);
        assert_eq!(ours["unpacked_size"], theirs["image"]["sizeBytes"]);
        assert_eq!(ours["efficiency"].as_f64(), theirs["image"]["efficiencyScore"].as_f64());
    }
}

#[test]
fn bounds_fail_the_command_and_still_print_the_report() {
    let case = case_with(&wasteful());
    let summary = case.ohpack("inspect image --json").json();
    let size = summary["size"].as_u64().unwrap();
    case.ohpack(&format!("inspect image --max-size {size} --min-efficiency 50%")).ok();
    case.ohpack(&format!("inspect image --max-size {}", size - 1)).fails_with(&["1 B over"]);
    case.ohpack("inspect image --min-efficiency 95").exits(2).says(&["such as 95%"]);

    let ran = case.ohpack("inspect image --min-efficiency 0.95 --json");
    let report: Value = serde_json::from_str(&ran.fails_with(&["95.00%"]).stdout).unwrap();
    assert_eq!((&report["error_type"], &report["layers"]), (&json!("check"), &summary["layers"]));
}

#[test]
fn the_largest_and_duplicate_files_are_those_that_survive() {
    let base = tar()
        .file("removed", bytes(900))
        .file("large", bytes(500))
        .hard_link("linked", "large")
        .file("copy-1", bytes(40));
    let case = case_with(&[base, tar().file(".wh.removed", "").file("copy-2", bytes(40))]);

    let summary = case.ohpack("inspect image --top 2 --json").json();
    assert_eq!(column(&summary["largest"], "path"), json!(["/large", "/copy-1"]));
    assert_eq!(summary["duplicates"], json!([{"size": 40, "paths": ["/copy-1", "/copy-2"]}]));
    assert_eq!(column(&summary["layers"], "files"), json!([4, 1]));
}

#[test]
fn each_layer_names_its_step_and_the_packages_that_it_brought() {
    let status = "var/lib/dpkg/status";
    let purged = "Package: old\nStatus: deinstall ok config-files\nVersion: 1\n";
    let mut image = Image::of(&[
        tar().file(status, dpkg_status(&[("bash", "5.2")]) + purged),
        tar()
            .file(status, dpkg_status(&[("bash", "5.2"), ("jq", "1.7")]))
            .file("lib/apk/db/installed", "C:Q1\nP:musl\nV:1.2.5-r0\n\n")
            .file("site/Typing_Extensions-4.1.dist-info/METADATA", "")
            .file("env/conda-meta/ca-certificates-2025.1-h0_0.json", "{}"),
        toolbox_layer().file(".wh.site", ""),
    ]);
    let history = image.config["history"].as_array_mut().unwrap();
    history.insert(1, json!({"created_by": "ENV A=b", "empty_layer": true}));

    let case = Case::new();
    image.write(&case, "image");
    let summary = case.ohpack("inspect image --json").json();
    let brought = [0, 1, 2].map(|layer| column(&summary["layers"][layer]["packages"], "name"));
    let middle = ["ca-certificates", "jq", "musl", "typing-extensions"];
    assert_eq!(json!(brought), json!([["bash"], middle, ["chromium", "libnss3"]]));
    assert_eq!(
        column(&summary["layers"], "step"),
        json!(["RUN step 0", "RUN step 1", "RUN step 2"])
    );
    assert_eq!(
        column(&summary["packages"], "version"),
        json!(["5.2", "2025.1", "140.0", "1.7", "3.110", "1.2.5-r0"])
    );
}

#[test]
fn a_second_inspection_reads_no_layer() {
    let case = case_with(&wasteful());
    let first = case.ohpack("inspect image --json").json();
    for digest in column(&first["layers"], "digest").as_array().unwrap() {
        case.write(&super::fixture::blob_path("image", digest.as_str().unwrap()), "");
    }
    assert_eq!(case.ohpack("inspect image --json").json(), first);
}
