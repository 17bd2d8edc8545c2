//! Corrupt and oversized images, and `verify`.

use serde_json::json;
use tar::EntryType;

use super::fixture::{self, INDEX, Image, Layer, blob_path, case_with, digest, gzip, noise, tar};
use crate::harness::Case;

const READERS: [&str; 5] =
    ["inspect image", "ls image", "cat image big", "extract image out", "verify image"];

fn written(image: &Image) -> Case {
    let case = Case::new();
    image.write(&case, "image");
    case
}

#[test]
fn a_damaged_layer_is_named_by_every_command() {
    // The larger is read on several threads.
    for length in [2_000, 1_500_000] {
        let image = Image::of(&[tar().file("big", noise(length))]);
        let blob = &image.layers[0].blob;
        let flipped = |at: usize| [&blob[..at], &[!blob[at]], &blob[at + 1..]].concat();

        let cut = blob[..length / 2].to_vec();
        for damaged in [cut, flipped(12), flipped(length / 2), [blob, &b"x"[..]].concat()] {
            let case = written(&image);
            case.write(&blob_path("image", &digest(blob)), damaged);
            for command in READERS {
                case.ohpack(command).fails_with(&[&digest(blob), "corrupt"]);
            }
        }
    }
}

#[test]
fn a_missing_blob_is_named_in_json_too() {
    let image = Image::of(&[tar().file("a", "1")]);
    for blob in [digest(&image.layers[0].blob), digest(image.config_json())] {
        let case = written(&image);
        std::fs::remove_file(case.path(&blob_path("image", &blob))).unwrap();

        let ran = case.ohpack("inspect image --json");
        let error: serde_json::Value = serde_json::from_str(&ran.exits(1).stdout).unwrap();
        assert_eq!(
            (&error["error_type"], &error["details"]["blob"]),
            (&json!("image"), &json!(blob))
        );
    }
}

#[test]
fn a_layer_that_was_broken_before_it_was_hashed_is_named() {
    let plain = tar().file("big", noise(5000)).finish();
    let faults = [
        (gzip(&plain[..2000]), "in the middle of /big"),
        (gzip(&plain)[..2000].to_vec(), "cannot be decompressed"),
        (gzip(&noise(2000)), "not a whole tar"),
    ];
    for (blob, fault) in faults {
        let mut image = Image::of(&[tar()]);
        image.layers[0].blob = blob;
        written(&image).ohpack("ls image").fails_with(&[&digest(&image.layers[0].blob), fault]);
    }
}

#[test]
fn an_archive_that_is_cut_short_names_the_member() {
    let case = Case::new();
    case.write(
        "cut.tar",
        &Image::of(&[tar().file("a", noise(9000))]).as_docker_archive("a:b")[..5000],
    );
    case.ohpack("ls cut.tar").fails_with(&["cut short", "0/layer.tar"]);
}

#[test]
fn damage_after_a_first_read_is_still_found() {
    let plain = tar().file("big", "right").finish();
    let mut image = Image::of(&[tar()]);
    let media_type = "application/vnd.oci.image.layer.v1.tar";
    image.layers[0] = Layer { blob: plain.clone(), media_type, diff_id: digest(&plain) };
    let case = written(&image);
    case.ohpack("verify image").ok();
    case.ohpack("inspect image").ok();

    case.write(&blob_path("image", &digest(&plain)), tar().file("big", "wrong").finish());
    for command in ["verify image", "cat image big"] {
        let ran = case.ohpack(command);
        assert!(!ran.fails_with(&[&digest(&plain)]).stdout.contains("wrong"));
    }
}

#[test]
fn verify_reports_every_fault_in_every_platform() {
    let case = Case::new();
    let mut wrong = Image::of(&[tar().file("a", "1"), tar().file("b", "2")]);
    wrong.config["architecture"] = json!("arm64");
    wrong.layers[0].diff_id = digest("another tar");
    wrong.layers[1].media_type = "application/vnd.docker.image.rootfs.diff.tar";

    let manifests = [Image::of(&[tar()]).put(&case, "image"), wrong.put(&case, "image")];
    fixture::tag(&case, "image", fixture::put(&case, "image", INDEX, fixture::index(&manifests)));
    case.ohpack("verify image --platform amd64").ok();

    let ran = case.ohpack("verify image --json");
    let verdict: serde_json::Value = serde_json::from_str(&ran.exits(1).stdout).unwrap();
    assert_eq!(fixture::column(&verdict["images"], "ok"), json!([true, false]));
    let problems = fixture::column(&verdict["problems"], "message").to_string();
    for fault in ["its diff ID is", "is a gzip tar, but", "mixes Docker's media types"] {
        assert!(problems.contains(fault), "{problems}");
    }
}

#[test]
fn an_oversized_manifest_or_a_deep_index_is_refused() {
    let case = Case::new();
    let mut descriptor = Image::of(&[]).put(&case, "image");
    let mut huge = descriptor.clone();
    huge["size"] = json!(1_u64 << 40);
    fixture::tag(&case, "image", huge);
    case.ohpack("inspect image").fails_with(&["the limit is 33.6 MB"]);

    for _ in 0..9 {
        descriptor = fixture::put(&case, "image", INDEX, fixture::index(&[descriptor]));
    }
    fixture::tag(&case, "image", descriptor);
    case.ohpack("inspect image").fails_with(&["more than 8 deep"]);
}

#[test]
fn a_bomb_is_refused_by_its_header() {
    let bomb = tar().file("big", "").amend(|header| header.set_size(1 << 50));
    for command in READERS {
        case_with(std::slice::from_ref(&bomb))
            .ohpack(command)
            .fails_with(&["expand to more than 4.00 GB"]);
    }

    let long_headers = tar().entry(EntryType::XHeader, b"pax", b"", &vec![b'x'; 9 << 20]);
    case_with(&[long_headers]).ohpack("ls image").fails_with(&["8.4 MB of headers"]);
    case_with(&[tar().file("a/".repeat(3000), "")]).ohpack("ls image").fails_with(&["4096 bytes"]);
}

#[test]
fn the_limits_on_entries_and_expansion_can_be_set() {
    let mut layer = tar().file("a", "").file("b", "").file("c", "");
    layer.bytes.resize(2_000_000, 0);
    let case = case_with(&[layer]);
    case.sh("OHPACK_MAX_ENTRIES=2 $OHPACK ls image").fails_with(&["more than 2 entries"]);
    case.sh("OHPACK_MAX_LAYER_SIZE=1MB $OHPACK ls image").fails_with(&["more than 1.0 MB"]);
    case.sh("OHPACK_MAX_ENTRIES=3 OHPACK_MAX_LAYER_SIZE=3MB $OHPACK ls image").ok();
}
