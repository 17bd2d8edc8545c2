//! Cutting layers, and laying them over a base.

use std::path::Path;

use super::project::{NOTE, Project, assert_holds, blob_of, files, written};
use crate::harness::require;
use crate::inspection::fixture::{Image, Tar, column, tar};

#[test]
fn every_parent_has_an_entry_before_its_children() {
    let project = Project::new(&(files("a", "/openhands/x/y/z") + &files("a", "/srv/x/y/z")));
    project.write("a", "");
    project.build("");

    for layer in project.manifest()["layers"].as_array().unwrap() {
        let listing = project.sh(&format!("tar -tzf {}", blob_of(layer))).ok();
        let mut seen = vec![Path::new("")];
        for path in listing.lines().map(Path::new) {
            assert!(seen.contains(&path.parent().unwrap()), "{path:?} in {listing}");
            seen.push(path);
        }
    }
    assert!(project.has("/srv/x/y/z") && project.has("/openhands/x/y/z"));
}

#[test]
fn an_older_prefix_leaves_no_stale_file() {
    require!("umoci");
    let project = Project::new(NOTE);
    project.base(tar().file("openhands/bin/stale", "").file("openhands/note/was-a-directory", ""));

    project.build("--base oci:base");
    let unpacked =
        "umoci unpack --rootless --image image:latest bundle; ls bundle/rootfs/openhands";
    assert_eq!(project.sh(unpacked).ok(), "note\n");
}

#[test]
fn building_on_our_own_image_replaces_its_toolbox() {
    let old = "files = [{ text = '', to = '/old/old' }, { text = '', to = '/srv/old' }]
        prefix = '/old'
        workspace = '/work'
        image = { env = { OLD = '1' }, cmd = ['old'], user = '7' }";
    let project = Project::new(old);
    project.base(tar().file("theirs", ""));
    project.ohpack("build --base oci:base -o oci:old").ok();

    project.recipe(NOTE);
    assert_eq!(
        project.build("--base oci:old")["digest"],
        project.build("--base oci:base")["digest"]
    );
}

#[test]
fn the_prefix_is_the_same_blobs_on_every_base_and_reads_none_of_it() {
    let project = Project::new(NOTE);
    let on_scratch = project.build("");

    let mut base = Image::of(&[tar().file("theirs", "")]);
    base.layers[0].blob = b"not a layer that anyone could read".into();
    base.write(&project, "base");
    let on_base = project.build("--base oci:base");
    assert_eq!(on_base["layers"][1]["digest"], on_scratch["layers"][0]["digest"]);
    assert_eq!(written(&on_base), [""; 0]);
}

#[test]
fn a_changed_file_rewrites_only_its_own_layer() {
    let project =
        Project::new(&(files("code", "/openhands/code") + &files("prompts", "/openhands/prompts")));
    project.write("code/main.py", "print()");
    project.write("prompts/system.md", "be brief");
    let before = project.build("");
    assert_eq!(written(&project.build("")), [""; 0]);

    project.sh("cp -p prompts/system.md was; printf 'be terse' >prompts/system.md").ok();
    project.sh("touch -r was prompts/system.md").ok();
    let after = project.build("");
    assert_eq!(written(&after), ["files-2"]);
    assert_eq!(after["layers"][0]["digest"], before["layers"][0]["digest"]);
    assert_eq!(project.cat("/openhands/prompts/system.md"), "be terse");
}

#[test]
fn layers_are_merged_to_fit_a_deep_base_or_refused() {
    let entries = (0..6).map(|number| files("a", &format!("/openhands/{number}")));
    let project = Project::new(&entries.collect::<String>());
    project.write("a", "ours");
    let deep = |count| (0..count).map(|it| tar().file(format!("{it}"), "")).collect::<Vec<Tar>>();

    Image::of(&deep(122)).write(&project, "base");
    let summary = project.build("--base oci:base");
    assert_eq!(summary["layers"].as_array().unwrap().len(), 123);
    assert_holds(&column(&summary["platforms"], "fit").to_string(), "merged");
    assert_eq!(project.cat("/openhands/0") + &project.cat("/openhands/5"), "oursours");
    project.ohpack("verify oci:image").ok();

    Image::of(&deep(125)).write(&project, "base");
    project.refuses("--base oci:base", &["125 layers", "flatten"]);
}

#[test]
fn a_base_of_another_architecture_is_refused() {
    let project = Project::new(NOTE);
    project.base(tar().file("theirs", ""));
    project.refuses("--base oci:base --platform linux/arm64", &["amd64", "arm64"]);
}

#[test]
fn a_prefix_never_changes_a_directory_of_the_base() {
    let project = Project::new(&format!("prefix = '/opt/oh'\n{NOTE}"));
    project.base(tar().dir("var").dir("var/opt").symlink("opt", "var/opt"));
    project.refuses("--base oci:base", &["/opt"]);
}
