//! `ohpack publish`

use serde_json::json;

use super::gateway::{Gateway, Response};
use super::lab::{Lab, column};
use crate::harness::registry::Registry;
use crate::harness::require;

pub const SBOM_TYPE: &str = "application/vnd.cyclonedx+json";

/// Commits the recipe, and returns the commit.
pub fn commit(lab: &Lab) -> String {
    let git = "git -c user.name=test -c user.email=test@example.test -c commit.gpgsign=false";
    let script = format!(
        "export GIT_COMMITTER_DATE=2026-01-02T03:04:05Z
        git init --quiet && git add tool tool.toml && {git} commit --quiet -m next && git rev-parse HEAD"
    );
    lab.sh(&script).ok().trim().to_owned()
}

pub fn tags(lab: &Lab, repository: &str) -> Vec<String> {
    let listed = lab.sh(&format!("crane ls {repository} | sort")).stdout;
    listed.lines().filter(|tag| !tag.starts_with("sha256-")).map(str::to_owned).collect()
}

/// Exports what confines cosign: a key, no trust root to fetch, and a proxy that lets nothing out.
pub fn confine_cosign(lab: &Lab) -> (Gateway, String) {
    let proxy = Gateway::start(|_| Response::new(403));
    let exports = format!(
        "export HOME=$PWD/home COSIGN_PASSWORD=pass HTTPS_PROXY=http://{0} HTTP_PROXY=http://{0}",
        proxy.host
    );
    let media_type = "application/vnd.dev.sigstore.trustedroot+json;version=0.1";
    lab.write("root.json", json!({"mediaType": media_type}).to_string());
    lab.sh(&format!("{exports}; cosign generate-key-pair")).ok();
    (proxy, exports)
}

#[test]
fn an_annotated_index_of_both_platforms_is_tagged_and_reported_to_github() {
    require!("docker-registry", "crane", "git");
    let (lab, registry) = (Lab::new(), Registry::open());
    let repository = registry.name("team/toolbox");
    let revision = commit(&lab);
    lab.sh("git tag nightly && git tag v1.2.0 && git remote add origin https://me:secret@git.test/a/b.git").ok();
    lab.write("outputs", "earlier=kept\n");

    let variables = "GITHUB_OUTPUT=outputs GITHUB_STEP_SUMMARY=summary";
    let printed =
        lab.sh(&format!("{variables} $OHPACK publish tool.toml --repo {repository}")).ok();

    let (digest, short) = (lab.digest(&repository), format!("sha-{}", &revision[..7]));
    assert_eq!(printed, format!("{repository}@{digest}\n"));
    assert_eq!(tags(&lab, &repository), ["1.2.0", "latest", &short]);
    assert_eq!(lab.digest(&format!("{repository}:{short}")), digest);
    assert!(lab.read("outputs").starts_with(&format!("earlier=kept\ndigest={digest}\n")));
    assert!(lab.read("summary").contains(&digest));
    lab.validate(&repository);

    let index = lab.manifest(&repository);
    let platforms = index["manifests"].as_array().unwrap().iter().map(|it| it["platform"].clone());
    assert_eq!(column(&platforms.collect(), "architecture"), ["amd64", "arm64"]);
    let annotations = json!({
        "org.opencontainers.image.created": "2026-01-02T03:04:05Z",
        "org.opencontainers.image.revision": revision,
        "org.opencontainers.image.source": "https://git.test/a/b",
        "org.opencontainers.image.title": "tool",
        "org.opencontainers.image.version": "1.2.0",
    });
    assert_eq!(index["annotations"], annotations);
    assert_eq!(
        lab.manifest(&format!("--platform linux/arm64 {repository}"))["annotations"],
        annotations
    );
}

#[test]
fn the_sbom_is_listed_once_under_the_fallback_tag_beside_other_referrers() {
    require!("docker-registry", "crane", "oras");
    let (lab, registry) = (Lab::new(), Registry::open());
    let repository = registry.name("toolbox");
    let publish = format!("publish tool.toml --repo {repository} --revision c0ffee0 --json");
    let first = lab.ohpack(&publish).json();
    lab.sh(&format!(
        "oras attach --plain-http --artifact-type text/x-note {repository}:latest tool.toml"
    ))
    .ok();

    assert_eq!(lab.ohpack(&publish).json()["digest"], first["digest"]);

    let referrers = |choice: &str| {
        let discover =
            format!("oras discover --plain-http --format json {choice} {repository}:latest");
        let found = lab.sh(&discover).json();
        column(found.get("referrers").unwrap_or(&found["manifests"]), "artifactType")
    };
    assert_eq!(referrers(""), [SBOM_TYPE, "text/x-note"]);
    assert_eq!(referrers("--platform linux/arm64"), [SBOM_TYPE]);
}

#[test]
fn a_registry_with_the_referrers_api_gets_no_fallback_tag() {
    require!("docker-registry");
    let (lab, registry) = (Lab::new(), Registry::open());
    let gateway = Gateway::before(&registry.host, |request, registry| {
        let manifest: serde_json::Value = serde_json::from_slice(&request.body).ok()?;
        let subject = manifest["subject"]["digest"].as_str()?;
        Some(request.forward(registry).with("oci-subject", subject))
    });

    lab.ohpack(&format!("publish tool.toml --repo {} --revision c0ffee0", gateway.name("app")))
        .ok();

    assert_eq!(
        gateway.seen("PUT", "/manifests/sha256:").len(),
        6,
        "two images, an index, three SBOMs"
    );
    assert_eq!(gateway.seen("PUT", "/manifests/sha256-").len(), 0);
}

#[test]
fn no_tag_moves_unless_everything_was_uploaded() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let repository = registry.name("app");
    lab.ohpack(&format!("publish tool.toml --repo {repository} --revision 1111111")).ok();
    let before = lab.digest(&repository);
    lab.write("tool", "newer");
    let publish =
        |name: &str| format!("$OHPACK publish tool.toml --revision 2222222 --repo {name}");

    let refusing = Gateway::before(&registry.host, |request, _| {
        request.is("PUT", "/manifests/sha256-").then(|| Response::new(400))
    });
    lab.sh(&publish(&refusing.name("app"))).fails_with(&["attaching the SBOM"]);

    lab.write(
        "bin/cosign",
        "#!/bin/sh\necho \"$*\" >asked\n[ \"$1\" = version ] || { echo no identity; exit 1; }\n",
    );
    let with_stand_in =
        format!("chmod +x bin/*; PATH=$PWD/bin:$PATH {} --sign", publish(&repository));
    lab.sh(&with_stand_in).fails_with(&["no identity", "no tag has moved"]);

    assert!(lab.read("asked").starts_with(&format!("sign --yes --recursive {repository}@sha256:")));
    assert_eq!(tags(&lab, &repository), ["latest", "sha-1111111"]);
    assert_eq!(lab.digest(&repository), before);
}

#[test]
fn promote_moves_latest_back_and_only_to_an_image() {
    require!("docker-registry", "crane");
    let (lab, registry) = (Lab::new(), Registry::open());
    let repository = registry.name("app");
    let publish = |rest: &str| lab.ohpack(&format!("publish --json --repo {repository} {rest}"));
    let old = publish("tool.toml --revision 1111111").json();
    lab.write("tool", "newer");
    let new = publish("tool.toml --revision 2222222").json();
    assert!(new["previous"] == old["digest"] && new["digest"] != old["digest"]);

    publish(&format!("--promote sha256:{}", "0".repeat(64))).fails_with(&["has no image"]);
    publish(&format!("--promote {}", old["sbom"])).fails_with(&["is not an image"]);
    publish(&format!("--promote {} --locked", old["digest"])).exits(2);
    assert_eq!(new["digest"], lab.digest(&repository));

    publish(&format!("--promote {}", old["digest"])).ok();
    assert_eq!(old["digest"], lab.digest(&repository));
    assert_eq!(new["digest"], lab.digest(&format!("{repository}:sha-2222222")));
}

#[test]
fn cosign_verifies_the_signature_of_a_local_key_and_only_the_registry_is_contacted() {
    require!("docker-registry", "openssl", "cosign");
    let lab = Lab::new();
    let registry = Registry::secured(&lab);
    lab.log_in(&registry.host);
    let (proxy, exports) = confine_cosign(&lab);
    let repository = registry.name("app");
    let publish = format!("$OHPACK publish tool.toml --repo {repository} --ca-file ca.pem");
    let verify = |tag: &str| {
        let offline = "--insecure-ignore-tlog --trusted-root root.json --registry-cacert ca.pem";
        lab.sh(&format!("{exports}; cosign verify --key cosign.pub {offline} {repository}:{tag}"))
    };

    let signing = format!("{publish} --revision 1111111 --key cosign.key");
    lab.sh(&format!("{exports}; COSIGN_PASSWORD=wrong {signing}")).fails_with(&["COSIGN_PASSWORD"]);
    assert_eq!(registry.requests(), [""; 0]);
    lab.sh(&format!("{exports}; {signing}")).ok();
    verify("latest").ok();

    lab.sh(&format!("{publish} --revision 2222222")).ok();
    assert_ne!(verify("latest").status, Some(0));
    assert_eq!(proxy.all_seen().len(), 0);
}

#[test]
fn what_cannot_be_published_is_refused_before_any_request() {
    let (lab, gateway) = (Lab::new(), Gateway::start(|_| Response::new(500)));
    let repository = gateway.name("app");

    for (arguments, said) in [
        (format!("--repo {repository}"), "--revision COMMIT"),
        (format!("--repo {repository} --revision main"), "hex digits"),
        (format!("--repo {repository}:1 --revision c0ffee0"), "no tag or digest"),
        (format!("--repo {repository} --revision c0ffee0 --tag 'a b'"), "a tag has"),
    ] {
        lab.ohpack(&format!("publish tool.toml {arguments}")).exits(2).says(&[said]);
    }
    assert_eq!(gateway.all_seen().len(), 0);
}
