//! `ohpack overlay`

use std::process::Stdio;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use super::fleet::Fleet;
use super::gateway::{Ending, Gateway, Response};
use super::lab::{Lab, NATIVE, column, noise};
use crate::harness::require;

#[test]
fn every_base_gets_the_toolbox_and_none_is_read() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(3);
    let Fleet { lab, registry, layers } = &fleet;

    assert!(!fleet.overlay("tool.toml").exits(0).stderr.contains("warning"));

    for (number, result) in fleet.results().as_array().unwrap().iter().enumerate() {
        let image = fleet.image(number);
        let expected =
            [json!(fleet.base(number)), json!(image), json!(lab.digest(&image)), json!(null)];
        assert_eq!(["base", "image", "digest", "error"].map(|key| result[key].clone()), expected);
        assert_eq!(registry.count("GET", &layers[number]), 0);
        lab.validate(&image);
    }
    for ours in &lab.layers(&fleet.image(2))[1..] {
        assert_eq!(registry.count("PUT", &format!("digest={ours}")), 1);
    }

    lab.build(&fleet.base(0), &registry.name("built")).ok();
    let contents = |name| ["config", "layers"].map(|key| lab.manifest(name)[key].take());
    assert_eq!(contents(&registry.name("built")), contents(&fleet.image(0)));
}

#[test]
fn a_toolbox_in_the_registry_gives_the_same_images_and_is_not_read_either() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(1);
    let toolbox = fleet.registry.name("toolbox");
    fleet.lab.build("scratch", &toolbox).ok();
    fleet.lab.forget_cache();

    fleet.overlay(&toolbox).ok();

    for layer in fleet.lab.layers(&fleet.image(0)) {
        assert_eq!(fleet.registry.count("GET", &layer), 0);
    }
    fleet.overlay("tool.toml").ok();
    assert_eq!(fleet.statuses(), ["unchanged"]);
    fleet.overlay(&fleet.base(0)).fails_with(&["has no toolbox"]);
}

#[test]
fn a_bad_base_fails_alone() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(2);
    let (absent, alien) = (fleet.registry.name("absent"), fleet.registry.name("alien"));
    fleet.lab.base(&alien, "alien", "linux/s390x");
    let with_password = format!("me:secret@{}", fleet.registry.name("private"));
    let lines = [
        absent,
        fleet.base(0),
        format!("{} x", fleet.base(0)),
        alien,
        with_password,
        fleet.base(1),
    ];
    fleet.lab.write("bases", lines.join("\n"));

    let ran = fleet.overlay("tool.toml");

    ran.fails_with(&["2 written, 4 failed", "line 3", "linux/s390x"]);
    let errors = fleet.results().as_array().unwrap().iter().map(|it| it["error"].clone()).collect();
    assert_eq!(column(&errors, "error_type"), ["not_found", "", "usage", "platform", "usage", ""]);
    assert!(!format!("{}{}{}", ran.stdout, ran.stderr, fleet.results()).contains("secret"));
    fleet.lab.validate(&fleet.image(1));
}

#[test]
fn a_rerun_redoes_only_what_is_stale() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(3);
    let lab = &fleet.lab;
    fleet.overlay("tool.toml").ok();
    let writes = fleet.writes();

    lab.forget_cache();
    fleet.overlay("tool.toml").ok();
    assert_eq!((fleet.statuses(), fleet.writes()), (vec!["unchanged".to_owned(); 3], writes));

    lab.native_base(&fleet.base(0), "a new base");
    lab.sh(&format!("crane copy {} {}", fleet.base(2), fleet.image(2))).ok();
    fleet.overlay("tool.toml").ok();
    assert_eq!(fleet.statuses(), ["written", "unchanged", "written"]);

    lab.write("tool", "a new tool");
    fleet.overlay("tool.toml").ok();
    assert_eq!(fleet.statuses(), ["written"; 3]);
}

#[test]
fn after_kill_9_no_tag_is_incomplete_and_a_rerun_finishes_the_rest() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(3);
    let (reached, has_reached) = mpsc::channel();
    let (killed, was_killed) = mpsc::channel::<()>();
    let was_killed = Mutex::new(was_killed);
    let gateway = Gateway::before(&fleet.registry.host, move |request, _| {
        if !request.is("PUT", "/agent/task1/blobs/") || reached.send(()).is_err() {
            return None;
        }
        let _ = was_killed.lock().unwrap().recv();
        Some(Response::new(500).ending(Ending::Silent))
    });
    fleet.lab.write("bases", fleet.lab.read("bases").replace(&fleet.registry.host, &gateway.host));
    let to = gateway.name("agent/{name}:{tag}");
    let overlay =
        format!("exec $OHPACK overlay tool.toml -j1 --bases bases --to {to} --results results");

    let mut process = fleet.lab.script(&overlay).stderr(Stdio::null()).spawn().unwrap();
    let stalled = has_reached.recv_timeout(Duration::from_secs(120));
    process.kill().unwrap();
    process.wait().unwrap();
    drop((killed, has_reached));

    stalled.unwrap();
    fleet.lab.validate(&fleet.image(0));
    assert!(!fleet.lab.exists(&fleet.image(1)) && !fleet.lab.path("results").exists());
    fleet.lab.sh(&overlay).ok();
    assert_eq!(fleet.statuses(), ["unchanged", "written", "written"]);
    fleet.lab.validate(&fleet.image(1));
    assert_eq!(fleet.lab.sh("find . -name '.ohpack-partial*'").ok(), "");
}

#[test]
fn clashing_names_are_refused_before_any_request_in_every_shard() {
    require!("docker-registry");
    let fleet = Fleet::of(0);
    let name = |path| fleet.registry.name(path);

    fleet.lab.write("bases", [name("a/app:1"), name("other:1"), name("b/app:1")].join("\n"));
    fleet.overlay("tool.toml --shard 2/3").fails_with(&["a/app:1", "b/app:1", "agent/app:1"]);

    fleet.lab.write("bases", [name("app:1"), name("app:1-agent")].join("\n"));
    let overlay = format!("overlay tool.toml --bases bases --to {}", name("{repo}:{tag}-agent"));
    fleet.lab.ohpack(&overlay).fails_with(&["would overwrite"]);
    assert_eq!(fleet.registry.requests(), [""; 0]);
}

#[test]
fn an_older_toolbox_is_replaced_even_in_place() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(1);
    let (lab, image) = (&fleet.lab, fleet.image(0));
    fleet.overlay("tool.toml").ok();
    let old = lab.layers(&image);

    lab.write("tool", "a new tool");
    lab.write("bases", &image);
    fleet.overlay("tool.toml").ok();

    let new = lab.layers(&image);
    assert!(new.len() == old.len() && new[0] == old[0] && !new.contains(old.last().unwrap()));
    assert_eq!(lab.ohpack(&format!("cat {image} /openhands/tool")).ok(), "a new tool");
    fleet.overlay("tool.toml").ok();
    assert_eq!(fleet.statuses(), ["unchanged"]);
}

#[test]
fn each_platform_gets_its_toolbox_and_one_that_we_lack_is_reported() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(0);
    let (lab, base, image) = (&fleet.lab, fleet.base(0), fleet.image(0));
    for arch in ["amd64", "arm64", "s390x"] {
        lab.base(&format!("{base}-{arch}"), arch, &format!("linux/{arch}"));
    }
    lab.sh(&format!(
        "crane index append -t {base} -m {base}-amd64 -m {base}-arm64 -m {base}-s390x"
    ))
    .ok();
    lab.write("bases", &base);
    lab.write("tool.toml", "schema = 1\n[[files]]\ntext = 'for @ARCH@'\nto = '/openhands/tool'\n");

    fleet.overlay("tool.toml").exits(0).says(&["no toolbox for linux/s390x"]);

    assert_eq!(fleet.results()[0]["skipped_platforms"], json!(["linux/s390x"]));
    lab.validate(&image);
    for arch in ["amd64", "arm64"] {
        let cat = |path| lab.ohpack(&format!("cat {image} {path} --platform linux/{arch}")).ok();
        assert!(cat("/openhands/tool") == format!("for {arch}") && cat("/data") == noise(arch));
    }

    lab.toolbox("linux/arm64");
    fleet.overlay("oci:toolbox").ok();
    assert_eq!(fleet.results()[0]["skipped_platforms"], json!(["linux/amd64", "linux/s390x"]));
}

#[test]
fn a_dry_run_foretells_the_digests_and_writes_nothing() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(1);

    let foretold = fleet.overlay("tool.toml --dry-run --json").json();

    assert_eq!((fleet.statuses(), fleet.writes()), (vec!["planned".to_owned()], 0));
    fleet.overlay("tool.toml").ok();
    assert_eq!(foretold["results"][0]["digest"], fleet.lab.digest(&fleet.image(0)));
}

#[test]
fn a_recipe_that_forces_reading_the_bases_is_warned_of() {
    require!("docker-registry", "crane");
    let fleet = Fleet::of(2);
    fleet.lab.write("tool.toml", fleet.lab.read("tool.toml") + "[user]\nname = 'agent'\n");

    let ran = fleet.overlay("tool.toml");

    assert_eq!(ran.exits(0).stderr.matches(r#"set `fit = "start"`"#).count(), 1);
    assert_eq!(fleet.registry.count("GET", &fleet.layers[1]), 1);
    assert!(
        fleet.lab.ohpack(&format!("cat {} /etc/passwd", fleet.image(1))).ok().contains("agent")
    );
}

/// A lab whose `bases` lists five directories, in the ways that editors and people write lists.
fn local_bases() -> Lab {
    let lab = Lab::new();
    for name in ["a", "b", "c", "d", "e#5"] {
        lab.write(&format!("{name}/etc/name"), name);
    }
    let list = "\u{feff}# tasks\r\n\r\nrootfs:a\r\n  rootfs:b\t# slow\r\n./a\r\nrootfs:c\nrootfs:b\n \
                \n\u{feff}rootfs:d\nrootfs:e#5";
    lab.write("bases", list);
    lab
}

#[test]
fn the_list_may_have_comments_blank_lines_crlf_a_bom_and_duplicates() {
    let lab = local_bases();
    let overlay = format!(
        "overlay tool.toml --platform {NATIVE} --bases - --to oci:out:{{name}} --json <bases"
    );

    let results = &lab.ohpack(&overlay).json()["results"];

    assert_eq!(
        column(results, "base"),
        ["a", "b", "c", "d", "e#5"].map(|it| format!("rootfs:{it}"))
    );
    assert_eq!(lab.ohpack("cat oci:out:e-5 /etc/name").ok(), "e#5");
    assert_eq!(column(&lab.ohpack(&overlay).json()["results"], "status"), ["unchanged"; 5]);
}

#[test]
fn shards_cover_the_list_once_whether_counted_from_0_or_from_1() {
    let lab = local_bases();
    let shard = |shard: &str| {
        let overlay = "overlay tool.toml --bases bases --to oci:out:{name} --dry-run --json";
        let results = &lab.ohpack(&format!("{overlay} --shard {shard}")).json()["results"];
        column(results, "base").concat().replace("rootfs:", "")
    };

    assert_eq!(["1/3", "2/3", "3/3", "0/3", "7/9"].map(shard), ["ad", "be#5", "c", "c", ""]);
    assert!(!lab.path("out").exists());
}

#[test]
fn wrong_usage_is_explained_and_costs_no_file() {
    let lab = local_bases();
    lab.write("empty", "# nothing yet\n");
    let list = lab.read("bases");

    for (arguments, said) in [
        ("--bases bases --to oci:out:{image}", "{repo}, {name}, {tag}"),
        ("--bases bases --dry-run --to /agent/{name}", "registry's name is missing"),
        ("--bases bases --to oci:out:{name} --shard 4/3", "I no larger than N"),
        ("--bases bases --to oci:out:{name} --shard 0/0", "I/N"),
        ("--bases bases --to oci:out:{name} --results ./bases", "overwrite the list"),
        ("--bases bases --to oci:out:{name} --results a", "needs a file"),
        ("--bases empty --to oci:out:{name}", "names no base"),
    ] {
        lab.ohpack(&format!("overlay tool.toml {arguments}")).exits(2).says(&[said]);
    }
    assert!(lab.read("bases") == list && !lab.path("out").exists());
}

#[test]
fn an_index_is_not_stripped_of_a_platform_in_place() {
    let lab = Lab::new();
    lab.toolbox("linux/amd64,linux/arm64");
    lab.write("bases", "oci:toolbox");

    let overlay = "overlay tool.toml --bases bases --to 'oci:{name}' --platform linux/amd64";
    lab.ohpack(overlay).fails_with(&["would lose linux/arm64"]);
}

#[test]
fn a_rerun_repairs_a_layout_that_lost_a_blob() {
    let lab = local_bases();
    let overlay = "overlay tool.toml --bases bases --to 'oci:out:{name}'";
    lab.ohpack(overlay).ok();
    lab.sh("find out/blobs -size +100k -delete").ok();

    lab.ohpack(overlay).ok();
    lab.ohpack("verify oci:out:a").ok();
}

#[test]
fn diff_tells_indexes_apart_by_any_platform() {
    let lab = Lab::new();
    let build = "build tool.toml --platform linux/amd64,linux/arm64 --set files.0.from=@ARCH@";
    lab.sh(&format!(
        "touch amd64 arm64; $OHPACK {build} -o oci:a
         for it in amd64 arm64; do [[ linux/$it == {NATIVE} ]] || echo >$it; done; $OHPACK {build} -o oci:b"
    ))
    .ok();

    assert!(lab.ohpack("diff oci:a oci:b --exit-code").exits(1).stdout.contains("indexes differ"));
}
