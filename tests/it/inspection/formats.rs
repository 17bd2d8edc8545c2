//! Images in the shapes that other tools write.

use serde_json::json;

use super::fixture::{self, GZIP, INDEX, Image, Layer, case_with, digest, gzip, paths, tar};
use crate::harness::registry::Registry;
use crate::harness::{Case, require};

#[test]
fn the_content_decides_the_codec() {
    let plain = tar().file("first", "1".repeat(2000)).file("last", "2").finish();
    let (head, tail) = plain.split_at(1000);
    let zstd = |bytes| zstd::encode_all(bytes, 1).unwrap();
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0hi".to_vec();
    let unpadded = plain[..plain.len() - 1024 - 511].to_vec();

    let blobs = [
        [gzip(head), gzip(tail)].concat(),
        // eStargz ends with an empty member.
        [gzip(head), gzip(tail), gzip(b"")].concat(),
        [skippable.clone(), zstd(head), zstd(tail), skippable].concat(),
        gzip(&unpadded),
        plain.clone(),
    ];
    for blob in blobs {
        let case = Case::new();
        let mut image = Image::of(&[]);
        image.layers.push(Layer { blob, media_type: GZIP, diff_id: digest(&plain) });
        image.write(&case, "image");
        assert_eq!(paths(&case, "image"), ["/first", "/last"]);
        assert_eq!(case.ohpack("cat image last").ok(), "2");
    }
}

#[test]
fn empty_layers_and_images_open() {
    let case = Case::new();
    let mut image = Image::of(&[tar(), tar()]);
    image.layers[1] = Layer { blob: Vec::new(), media_type: GZIP, diff_id: digest("") };
    image.write(&case, "image");
    for reference in ["image", "scratch"] {
        let summary = case.ohpack(&format!("inspect {reference} --json")).json();
        assert_eq!((&summary["files"], &summary["efficiency"]), (&json!(0), &json!(1.0)));
    }
}

#[test]
fn every_local_transport_gives_the_same_files() {
    require!("skopeo");
    let case = case_with(&[tar().file("a", "1").file("b", "2"), tar().file(".wh.a", "")]);
    case.sh("skopeo --insecure-policy copy -q oci:image docker-archive:old.tar:x:y
         skopeo --insecure-policy copy -q oci:image oci-archive:oci.tar
         skopeo --insecure-policy copy -q --dest-compress-format zstd docker-archive:old.tar oci:zstd
         gzip -k old.tar
         $OHPACK extract image root")
        .ok();

    let local = ["old.tar", "docker-archive:old.tar:x:y", "old.tar.gz", "oci-archive:oci.tar"];
    for reference in local.into_iter().chain(["oci:zstd", "rootfs:root"]) {
        assert_eq!(paths(&case, reference), ["/b"], "{reference}");
        case.ohpack(&format!("verify {reference}")).ok();
    }
    assert_eq!(case.sh("cat old.tar | $OHPACK ls docker-archive:/dev/stdin").ok(), "b\n");
}

#[test]
fn an_image_in_a_registry_is_read_and_its_damage_is_named() {
    require!("docker-registry", "skopeo");
    let (registry, layer) = (Registry::open(), tar().file("a", "1"));
    let (name, blob) = (registry.name("team/app:1"), Layer::from(&layer).blob);
    let case = case_with(&[layer]);
    let push = "skopeo --insecure-policy copy -q --dest-tls-verify=false --format v2s2 oci:image";
    case.sh(&format!("{push} docker://{name}")).ok();

    assert_eq!(case.ohpack(&format!("cat {name} a")).ok(), "1");
    let diff = case.ohpack(&format!("diff image {name} --json")).json();
    assert_eq!(diff["manifest"][1]["key"], "mediaType");
    case.ohpack(&format!("verify {name}")).ok();

    std::fs::write(registry.blob_file(&digest(&blob)), vec![0; blob.len()]).unwrap();
    case.ohpack(&format!("verify {name}")).fails_with(&[&digest(&blob)]);
}

#[test]
#[ignore = "needs a Docker engine"]
fn an_image_in_docker_has_the_files_that_were_loaded() {
    require!("docker");
    let case = Case::new();
    let image = Image::of(&[tar().file("a", "1").file("b", "2"), tar().file(".wh.a", "")]);
    let name = format!("ohpack-test-inspect:{}", std::process::id());
    case.write("image.tar", image.as_docker_archive(&name));

    let script = format!(
        "docker load -q -i image.tar >&2
         trap 'docker rmi {name} >&2' EXIT
         $OHPACK verify docker-daemon:{name} >&2
         $OHPACK ls -R docker-daemon:{name}"
    );
    assert_eq!(case.sh(&script).ok(), "/b\n");
}

#[test]
fn a_save_in_the_new_form_opens_by_its_index_or_its_manifest() {
    let image = Image::of(&[tar().file("a", "1")]);
    let case = Case::new();
    image.write(&case, "image");

    let blob = |bytes: &[u8]| fixture::blob_path(".", &digest(bytes))[2..].to_owned();
    let (config, layer) = (blob(image.config_json().as_bytes()), blob(&image.layers[0].blob));
    let saved = json!([{"Config": config, "RepoTags": ["team/app:1"], "Layers": [layer]}]);
    case.write("image/manifest.json", saved.to_string());
    case.sh("tar -C image -cf new.tar .").ok();
    for reference in ["new.tar", "new.tar:team/app:1"] {
        assert_eq!(paths(&case, reference), ["/a"]);
    }
}

#[test]
fn an_archive_of_several_images_lists_its_tags() {
    let layer = tar().file("shared", "1");
    let saved = json!([
        {"Config": "one.json", "RepoTags": ["one:latest"], "Layers": ["1/layer.tar"]},
        {"Config": "two.json", "RepoTags": ["two:latest"], "Layers": ["1/layer.tar", "2/layer.tar"]},
    ]);
    let archive = tar()
        .file("one.json", Image::of(std::slice::from_ref(&layer)).config_json())
        .file("two.json", Image::of(&[layer.clone(), layer.clone()]).config_json())
        .file("1/layer.tar", layer.finish())
        .symlink("2/layer.tar", "../1/layer.tar");

    let case = Case::new();
    case.write("bare.tar", archive.finish());
    case.write("both.tar", archive.file("manifest.json", saved.to_string()).finish());
    case.ohpack("ls bare.tar").fails_with(&["no manifest"]);
    case.ohpack("ls both.tar").fails_with(&["one:latest", "two:latest"]);
    for (tag, layer) in [("one", 0), ("two", 1)] {
        assert_eq!(case.ohpack(&format!("ls both.tar:{tag} --json")).json()[0]["layer"], layer);
    }
}

#[test]
fn a_nested_index_opens_with_the_one_platform_that_it_holds() {
    let case = Case::new();
    let mut image = Image::of(&[tar().file("riscv", "")]);
    image.config["architecture"] = json!("riscv64");
    let present = image.put(&case, "image");
    let mut absent = Image::of(&[]).put(&case, "elsewhere");
    absent["platform"] = json!({"os": "linux", "architecture": "amd64"});

    let inner = fixture::put(&case, "image", INDEX, fixture::index(&[absent, present]));
    fixture::tag(&case, "image", fixture::put(&case, "image", INDEX, fixture::index(&[inner])));
    assert_eq!(paths(&case, "image"), ["/riscv"]);
    case.ohpack("ls image --platform linux/amd64").fails_with(&["only linux/riscv64"]);
}

#[test]
fn whiteouts_and_replacements_act_on_lower_layers_only() {
    let lower = tar()
        .file("gone/a", "")
        .file("opaque/old", "")
        .file("opaque/sub/old", "")
        .file("to-dir", "")
        .file("to-link/a", "")
        .file("usr/lib/kept", "")
        .symlink("lib", "usr/lib");
    let upper = tar()
        .file(".wh.gone", "")
        .file("opaque/sub/new", "")
        .file("opaque/.wh..wh..opq", "")
        .file("to-dir/a", "")
        .symlink("to-link", "usr")
        .dir("lib")
        .file("lib/.wh..wh..opq", "")
        .file(".wh..wh.plnk/1", "");

    let expected = "/lib /opaque /opaque/sub /opaque/sub/new /to-dir /to-dir/a /to-link \
                    /usr /usr/lib /usr/lib/kept";
    assert_eq!(paths(&case_with(&[lower, upper]), "image").join(" "), expected);
}
