//! The cache under crashes, a full disk, damage and company.

use std::fs;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::project::{Project, assert_holds, blob_of, files, require_mirror, written};
use crate::harness::waiting::finish;
use crate::harness::{OHPACK, require};
use crate::inspection::fixture::noise;

fn with_data(megabytes: usize) -> Project {
    let project = Project::new(&files("data", "/openhands/data"));
    project.write("data/large", noise(1 << 20).repeat(megabytes));
    project
}

fn start(project: &Project, arguments: &str) -> Child {
    let mut command = project.command(OHPACK);
    command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// Files and directories that are still being written, or were when their writer died.
fn partial(project: &Project, directory: &str) -> usize {
    let entries = fs::read_dir(project.path(directory)).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_string_lossy().starts_with(".ohpack-partial")).count()
}

/// Kills a build while it has something half-written in `directory`. False if it finished first.
fn kill_while_writing(project: &Project, directory: &str) -> bool {
    let mut child = start(project, "build --jobs 1 -o oci-archive:out/image.tar");
    while partial(project, directory) == 0 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(200));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    partial(project, directory) > 0
}

#[test]
fn kill_9_leaves_nothing_that_the_next_build_trusts_or_keeps() {
    let project = with_data(24);
    let expected = project.build("")["digest"].clone();

    for directory in ["cache/v1/tmp", "out"] {
        let started = Instant::now();
        loop {
            project.sh("rm -rf cache out").ok();
            if kill_while_writing(&project, directory) {
                break;
            }
            assert!(started.elapsed().as_secs() < 120, "no build was caught writing");
        }
        assert!(!project.path("out/image.tar").exists());

        assert_eq!(project.build("-o oci-archive:out/image.tar")["digest"], expected);
        project.ohpack("verify oci-archive:out/image.tar").ok();
        assert_eq!(partial(&project, directory), 0);
    }
}

#[test]
fn what_a_killed_rival_for_a_new_layout_left_is_removed() {
    let project = with_data(0);
    project.build("");
    project.write(".ohpack-partial-rival/oci-layout", "");

    project.build("");

    assert_eq!(partial(&project, ""), 0);
}

#[test]
fn a_full_disk_is_named_and_harms_neither_cache_nor_output() {
    require!("unshare");
    let project = with_data(6);
    let expected = project.build("")["digest"].clone();
    project.write(
        "full.sh",
        "mkdir small; mount -t tmpfs -o size=2m none small
         OHPACK_CACHE_DIR=small/cache $OHPACK build -o oci:first && exit 1
         echo earlier >small/image.tar
         $OHPACK build -o oci-archive:small/image.tar && exit 1
         $OHPACK build -o oci:small/layout && exit 1
         [[ ! -e first && ! -e small/layout && $(<small/image.tar) == earlier ]]
         [[ -z $(find small -name '.ohpack-partial*') ]]
         mount --options-mode ignore -o remount,size=32m small
         OHPACK_CACHE_DIR=small/cache $OHPACK build --json -o oci:small/layout",
    );

    let ran = project.sh("unshare -Urm bash -e full.sh");
    assert_eq!(ran.json()["digest"], expected);
    assert_eq!(ran.stderr.matches("No space left").count(), 3, "{}", ran.stderr);
    ran.says(&["cache prune"]);
}

#[test]
fn builds_at_once_share_one_cache_and_one_layout() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");

    let builds =
        ["a", "b", "c"].map(|tag| start(&project, &format!("build --json -o oci:image:{tag}")));
    let digests: [Value; 3] = builds.map(|child| finish(child).json()["digest"].clone());

    assert!(digests.iter().all(|digest| *digest == digests[0]), "{digests:?}");
    for tag in ["a", "b", "c"] {
        project.ohpack(&format!("verify oci:image:{tag}")).ok();
    }
}

#[test]
fn damaged_entries_are_made_again() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");
    let expected = project.build("")["digest"].clone();

    for area in ["blobs", "records"] {
        let damage = "dd if=/dev/urandom of={} bs=4 count=1 seek=20 conv=notrunc status=none";
        project.sh(&format!("rm -r image; find cache/v1/{area} -type f -exec {damage} ';'")).ok();
        assert_eq!(project.build("")["digest"], expected);
        project.ohpack("verify oci:image").ok();
    }
}

#[test]
fn damage_to_an_output_never_reaches_the_next_one() {
    let project = with_data(1);
    project.build("");
    let layer = blob_of(&project.manifest()["layers"][0]);
    project.sh(&format!("printf xxxx | dd of={layer} seek=99 bs=1 conv=notrunc")).ok();

    project.ohpack("build -o oci:next").ok();
    project.ohpack("verify oci:next").ok();
}

#[test]
fn prune_spares_what_its_limits_allow() {
    let project = with_data(2);
    project.build("");
    let bytes = || project.ohpack("cache info --json").json()["bytes"].as_u64().unwrap();
    assert!(bytes() > 2 << 20);

    project.ohpack("cache prune --older-than 1 --max-size 1GB").ok();
    assert_eq!(written(&project.build("")), [""; 0]);
    project.ohpack("cache prune --max-size 1MB").ok();
    assert!(bytes() <= 1_000_000);
    project.ohpack("cache prune").ok();
    assert_eq!(bytes(), 0);

    project.ohpack("verify oci:image").ok();
    assert_eq!(written(&project.build("")), ["files", "fit"]);
}

#[test]
fn a_cache_that_cannot_be_made_says_how_to_move_it() {
    let ran = with_data(0).sh("OHPACK_CACHE_DIR=ohpack.toml/cache $OHPACK build");
    ran.fails_with(&["ohpack.toml/cache", "OHPACK_CACHE_DIR"]);
}

#[test]
fn progress_is_bars_on_a_terminal_and_plain_lines_elsewhere() {
    require!("script");
    let project = with_data(8);

    let plain = project.ohpack("build -o oci:image");
    plain.exits(0).says(&["layer files"]);
    assert!(!plain.stderr.contains(['\r', '\x1b']), "{:?}", plain.stderr);
    assert_eq!(project.sh("rm -r cache; $OHPACK build -q -o oci:image").exits(0).stderr, "");

    let on_terminal = "rm -r cache; env -u CI TERM=xterm script -qec '$OHPACK build' /dev/null";
    assert_holds(&project.sh(on_terminal).ok(), "\x1b[2K");
}
