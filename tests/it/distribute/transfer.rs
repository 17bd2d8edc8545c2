//! What moves between ohpack and a registry that behaves, and what does not.

use serde_json::json;

use super::gateway::Request;
use super::lab::{Lab, noise};
use crate::harness::registry::Registry;
use crate::harness::require;

#[test]
fn a_base_in_the_same_registry_is_mounted_and_never_read() {
    require!("docker-registry", "crane", "skopeo");
    let (lab, registry) = (Lab::new(), Registry::open());
    let (base, image) = (registry.name("team/base:1"), registry.name("agent/app:1"));
    let layer = lab.native_base(&base, "base");

    lab.build(&base, &image).ok();

    assert_eq!(registry.count("GET", &layer), 0);
    assert_eq!(registry.count("POST", &format!("mount={layer}&from=team/base 201")), 1);
    assert_eq!(lab.layers(&image)[0], layer);
    lab.validate(&image);
    lab.sh(&format!("skopeo copy --src-tls-verify=false docker://{image} oci:copied:1")).ok();
    assert_eq!(lab.ohpack("cat oci:copied /openhands/tool").ok(), noise("tool"));
}

#[test]
fn no_blob_is_uploaded_twice() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let base = registry.name("base:1");
    lab.native_base(&base, "base");
    lab.build(&base, &registry.name("first:1")).ok();
    let ours = format!("digest={}", lab.layers(&registry.name("first:1")).pop().unwrap());

    // The cache remembers which repository to mount from.
    lab.build(&base, &registry.name("second:1")).ok();
    assert_eq!(registry.count("PUT", &ours), 1);
    lab.validate(&registry.name("second:1"));

    let uploads = registry.count("PUT", "/blobs/uploads/");
    lab.forget_cache();
    lab.build(&base, &registry.name("first:2")).ok();
    assert_eq!(registry.count("PUT", "/blobs/uploads/"), uploads);
}

#[test]
fn a_tag_that_is_still_ours_answers_for_its_blobs_unless_one_has_gone() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let image = registry.name("app:1");
    let push =
        |value| lab.ohpack(&format!("build tool.toml --set image.env.A={value} -o {image}")).ok();
    push("first");
    let layer = lab.layers(&image).remove(0);

    let of_blobs = registry.count("HEAD", "/blobs/");
    push("second");
    assert_eq!(registry.count("HEAD", "/blobs/"), of_blobs);

    std::fs::remove_file(registry.blob_file(&layer)).unwrap();
    push("third");
    lab.validate(&image);

    // Once another has moved the tag, it answers for nothing.
    lab.ohpack(&format!("build tool.toml -o {}", registry.name("app:2"))).ok();
    lab.sh(&format!("crane tag {} 1", registry.name("app:2"))).ok();
    let asked = registry.count("HEAD", &layer);
    push("fourth");
    assert!(registry.count("HEAD", &layer) > asked);
}

#[test]
fn a_layer_of_another_registry_streams_across_once_and_is_not_kept() {
    require!("docker-registry", "crane");
    let (lab, from, to) = (Lab::new(), Registry::open(), Registry::open());
    let layer = lab.native_base(&from.name("task0"), "shared");
    lab.sh(&format!("for n in 1 2 3 4 5; do crane copy {0}/task0 {0}/task$n; done", from.host))
        .ok();
    lab.write("bases", (0..6).map(|n| from.name(&format!("task{n}\n"))).collect::<String>());

    lab.ohpack(&format!("overlay tool.toml --bases bases --to {}/{{name}}", to.host)).ok();

    assert_eq!(from.count("GET", &layer), 1);
    assert_eq!(to.count("PUT", &format!("digest={layer}")), 1);
    assert_eq!(lab.sh(&format!("find cache -path '*blobs*' -name {}", &layer[7..])).ok(), "");
    lab.validate(&to.name("task5"));
}

#[test]
fn what_was_pulled_once_serves_offline_and_a_moved_tag_is_followed() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let base = registry.name("base");
    lab.native_base(&base, "old");
    lab.ohpack(&format!("cat --offline {base} /data")).fails_with(&["--offline"]);
    assert_eq!(registry.requests(), [""; 0]);

    assert_eq!(lab.ohpack(&format!("cat {base} /data")).ok(), noise("old"));
    lab.native_base(&base, "new");
    assert_eq!(lab.ohpack(&format!("cat {base} /data")).ok(), noise("new"));

    drop(registry);
    assert_eq!(lab.ohpack(&format!("cat --offline {base} /data")).ok(), noise("new"));
    lab.ohpack(&format!("cat {base} /data")).fails_with(&["refused", "check the registry's name"]);
}

#[test]
fn a_missing_image_is_named_in_the_registry_s_words() {
    require!("docker-registry");
    let (lab, registry) = (Lab::new(), Registry::open());

    let ran = lab.ohpack(&format!("ls --json {}", registry.name("absent:1")));

    ran.fails_with(&["absent:1", "MANIFEST_UNKNOWN", "check the name"]);
    assert!(ran.stdout.contains(r#""error_type": "not_found""#));
}

#[test]
fn the_right_platform_is_chosen_among_attestations_and_variants() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let entry = |tag: &str, os: &str, architecture: &str, variant: Option<&str>| {
        let name = registry.name(&format!("base:{tag}"));
        lab.base(&name, tag, &format!("{os}/{architecture}"));
        json!({
            "mediaType": lab.manifest(&name)["mediaType"],
            "digest": lab.digest(&name),
            "size": lab.sh(&format!("crane manifest {name}")).ok().len(),
            "platform": {"os": os, "architecture": architecture, "variant": variant},
        })
    };
    let attestation = entry("attestation", "unknown", "unknown", None);
    let media_type = "application/vnd.docker.distribution.manifest.list.v2+json";

    for (tag, variant) in [("plain", None), ("v8", Some("v8"))] {
        let manifests = [attestation.clone(), entry("arm", "linux", "arm64", variant)];
        let index = json!({"schemaVersion": 2, "mediaType": media_type, "manifests": manifests});
        let body = index.to_string().into_bytes();
        let headers =
            [("content-type", media_type.into()), ("content-length", body.len().to_string())];
        let headers = headers.map(|(name, value)| (name.to_owned(), value)).to_vec();
        let target = format!("/v2/base/manifests/{tag}");
        let put = Request { method: "PUT".into(), target, headers, body };
        assert_eq!(put.forward(&registry.host).status, 201);

        let cat = format!("cat {}/base:{tag} /data", registry.host);
        for choice in ["", "--platform linux/arm64", "--platform linux/arm64/v8"] {
            assert_eq!(lab.ohpack(&format!("{cat} {choice}")).ok(), noise("arm"));
        }
        lab.ohpack(&format!("{cat} --platform linux/amd64")).fails_with(&["only linux/arm64"]);
    }
}

#[test]
fn bytes_that_do_not_match_their_digest_are_refused_and_not_cached() {
    require!("docker-registry", "crane");
    let (lab, registry, other) = (Lab::new(), Registry::open(), Registry::open());
    let base = registry.name("base");
    let layer = lab.native_base(&base, "base");
    let config = lab.manifest(&base)["config"]["digest"].as_str().unwrap().to_owned();

    for digest in [lab.digest(&base), config, layer] {
        let file = registry.blob_file(&digest);
        let sound = std::fs::read(&file).unwrap();
        let mut spoilt = sound.clone();
        let last_digit = spoilt.iter().rposition(u8::is_ascii_digit).unwrap();
        spoilt[last_digit] ^= 1;
        std::fs::write(&file, &spoilt).unwrap();
        lab.write("spoilt", &spoilt);

        lab.ohpack(&format!("cat {base} /data")).fails_with(&[&digest, "corrupt"]);
        lab.build(&base, &other.name("copy")).fails_with(&[&digest, "corrupt"]);
        assert!(!lab.exists(&other.name("copy")));
        let either = format!("-name {} -o -name $(sha256sum spoilt | cut -c-64)", &digest[7..]);
        assert_eq!(lab.sh(&format!("find cache {either}")).ok(), "");
        std::fs::write(&file, sound).unwrap();
    }
    assert_eq!(lab.ohpack(&format!("cat {base} /data")).ok(), noise("base"));
}
