//! Real toolboxes, the workflows' make targets, and other people's clients.

use serde_json::Value;

use super::lab::{Lab, NATIVE, column};
use super::publish::confine_cosign;
use crate::agents;
use crate::harness::bases::Base;
use crate::harness::registry::{PASSWORD, Registry, USER, make_certificates};
use crate::harness::{Case, OHPACK, Ran, project, require};

/// Runs a target of the workflows with the binary under test, in place of a release build.
fn make(lab: &Lab, registry: &Registry, exports: &str, arguments: &str) -> Ran {
    let (host, root) = (&registry.host, project(""));
    lab.sh(&format!(
        "{exports}
        export REGISTRY={host} NAMESPACE=Some-Team NAME_PREFIX=ohpack-
        export GITHUB_SHA={} GITHUB_OUTPUT=$PWD/outputs OHPACK_CA_FILE=$PWD/ca.pem
        make --silent -C {root:?} -o release -o static -o setup-publish OHPACK={OHPACK:?} {arguments}",
        "c0ffee0".repeat(2)
    ))
}

/// Copies a test base into the registry. Returns its name and its layers.
fn push_base(lab: &Lab, registry: &Registry, base: Base) -> (String, Vec<String>) {
    let name = registry.name(&format!("bases/{base:?}").to_lowercase());
    lab.sh(&format!("skopeo copy --dest-tls-verify=false {} docker://{name}", base.reference()))
        .ok();
    let layers = lab.layers(&name);
    (name, layers)
}

/// Overlays `toolbox` on two unlike bases, asserts that neither was read, and returns the results.
fn overlay_unread(lab: &Lab, registry: &Registry, toolbox: &str) -> Vec<String> {
    let bases = [Base::Musl, Base::Bullseye].map(|base| push_base(lab, registry, base));
    lab.write("bases", bases.clone().map(|(name, _)| name).join("\n"));

    // A cache that knew the bases' files would hide a read.
    let to = registry.name("agent/{name}");
    let overlay = format!("$OHPACK overlay {toolbox} --bases bases --to {to} --json");
    let ran = lab.sh(&format!("OHPACK_CACHE_DIR=empty-cache {overlay}"));

    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    for layer in bases.iter().flat_map(|(_, layers)| layers) {
        assert_eq!(registry.count("GET", layer), 0);
        assert_eq!(registry.count("POST", &format!("mount={layer}")), 1);
    }
    column(&ran.json()["results"], "image")
}

#[test]
fn the_workflows_pass_actionlint_and_call_only_make() {
    require!("actionlint", "make");
    let (lab, root) = (Lab::new(), project(""));
    let files = ".github/workflows/*.yml examples/sharding/github-matrix.yml";
    lab.sh(&format!("cd {root:?} && actionlint {files}")).ok();

    let steps =
        lab.sh(&format!("cd {root:?} && sed -n 's/^[ -]*run: //p' .github/workflows/*.yml")).ok();
    assert!(steps.contains("make publish-toolbox"));
    let publish = lab.sh(&format!("cd {root:?} && make publish-toolbox --dry-run")).ok();
    assert!(publish.contains("--immutable"), "{publish}");
    for step in steps.lines().filter(|step| !step.starts_with("sudo sysctl")) {
        assert!(step.starts_with("make "), "{step}");
        lab.sh(&format!("cd {root:?} && {step} --dry-run")).ok();
    }
}

#[test]
#[ignore]
fn the_published_toolbox_is_signed_has_an_sbom_and_can_be_promoted() {
    require!("docker-registry", "openssl", "make", "crane", "cosign", "oras", "syft");
    let lab = Lab::around(Case::with_shared_cache());
    let registry = Registry::secured(&lab);
    let repository = registry.name("some-team/ohpack-toolbox");
    let trusting = |script: &str| lab.sh(&format!("export SSL_CERT_FILE=ca.pem; {script}"));

    let login = format!("export REGISTRY_USER={USER} REGISTRY_PASSWORD='{PASSWORD}'");
    make(&lab, &registry, &login, "login").ok();
    make(&lab, &registry, "", "publish-toolbox SIGN=").ok();
    let digest = trusting(&format!("crane digest {repository}")).ok().trim().to_owned();
    assert!(lab.read("outputs").contains(&format!("digest={digest}\n")));
    assert!(
        trusting(&format!("crane validate --fast --remote {repository}")).ok().starts_with("PASS")
    );

    let found = trusting(&format!("oras discover --format json {repository}:latest")).json();
    let sbom = &column(found.get("referrers").unwrap_or(&found["manifests"]), "digest")[0];
    trusting(&format!("oras pull {repository}@{sbom}")).ok();
    let syft = "SYFT_CHECK_FOR_APP_UPDATE=false syft convert sbom.cdx.json --output syft-json";
    let packages = &lab.sh(syft).json()["artifacts"];
    for arch in ["amd64", "arm64"] {
        let is_tmux = |package: &&Value| {
            package["name"] == "tmux" && package["purl"].as_str().unwrap().contains(arch)
        };
        assert_eq!(packages.as_array().unwrap().iter().find(is_tmux).unwrap()["type"], "deb");
    }
    let printed = trusting(&format!("$OHPACK sbom {repository} --platform linux/arm64")).json();
    let purls = column(&printed["components"], "purl");
    assert!(purls.iter().any(|purl| purl.starts_with("pkg:deb/debian/libc6@")));
    assert!(purls.iter().all(|purl| !purl.contains("amd64")));

    // The packages are in the cache by now, so the proxy that confines cosign stops nothing else.
    let (proxy, exports) = confine_cosign(&lab);
    let signed = format!("SIGN=--key=$PWD/cosign.key 'PUBLISH_FLAGS=--platform={NATIVE}'");
    make(&lab, &registry, &exports, &format!("publish-toolbox {signed}")).says(&["--immutable"]);
    let signed = format!("{signed} IMMUTABLE=");
    make(&lab, &registry, &exports, &format!("publish-toolbox {signed}")).ok();
    let offline = "--insecure-ignore-tlog --trusted-root root.json";
    trusting(&format!("{exports}; cosign verify --key cosign.pub {offline} {repository}")).ok();
    assert_eq!(proxy.all_seen().len(), 0);

    make(&lab, &registry, &format!("export IMAGE=toolbox DIGEST={digest}"), "promote").ok();
    assert_eq!(trusting(&format!("crane digest {repository}")).ok().trim(), digest);
}

#[test]
#[ignore]
fn the_toolbox_runs_on_bases_that_were_never_read() {
    require!("docker-registry", "crane", "skopeo", "runc");
    let (lab, registry) = (Lab::around(Case::with_shared_cache()), Registry::open());
    let toolbox = registry.name("toolbox");
    lab.ohpack(&format!("build {:?} -o {toolbox}", project("images/toolbox"))).ok();

    for image in overlay_unread(&lab, &registry, &toolbox) {
        assert!(lab.ohpack(&format!("run {image} -- oh-tmux -V")).ok().starts_with("tmux"));
    }
    lab.validate(&registry.name("agent/musl"));
}

#[test]
#[ignore]
fn the_agent_server_fits_itself_to_bases_that_were_never_read() {
    require!("docker-registry", "crane", "skopeo", "runc", "uv");
    let (lab, registry) = (Lab::around(Case::with_shared_cache()), Registry::open());
    let (recipe, toolbox) = (project("recipes/agent-server.toml"), registry.name("agent-server"));
    agents::build(&lab, &format!("{recipe:?} --set fit=start -o {toolbox}"));

    // With these the image's own entrypoint does the fitting, and not `run`.
    let capabilities = "--cap-add CHOWN,DAC_OVERRIDE,SETGID,SETUID";
    for image in overlay_unread(&lab, &registry, &toolbox) {
        assert!(
            lab.ohpack(&format!("run {image} {capabilities} -- --help")).ok().contains("--port")
        );
    }
}

#[test]
#[ignore]
fn the_published_builder_has_its_programs() {
    require!("docker-registry", "openssl", "make", "mmdebstrap", "runc");
    let lab = Lab::around(Case::with_shared_cache());
    let registry = Registry::secured(&lab);
    lab.log_in(&registry.host);

    let base = Base::TrixieWithApt.reference();
    let flags = format!("--platform={NATIVE} --base={base} --set=files.0.from={OHPACK}");
    make(&lab, &registry, "", &format!("publish-builder SIGN= 'PUBLISH_FLAGS={flags}'")).ok();

    let image = registry.name("some-team/ohpack-builder");
    lab.ohpack(&format!("check --ca-file ca.pem {image}")).ok();
    assert!(lab.ohpack(&format!("run --ca-file ca.pem {image}")).ok().contains("overlay"));
}

#[test]
#[ignore]
fn the_published_launcher_names_the_workspace_and_the_toolbox_by_digest() {
    require!("docker-registry", "make", "crane", "mmdebstrap", "runc");
    let (lab, registry) = (Lab::around(Case::with_shared_cache()), Registry::open());
    make_certificates(&lab);
    let publish = |image: &str, exports: &str, flags: &str| {
        let flags = format!("'PUBLISH_FLAGS=--platform={NATIVE} {flags}'");
        make(&lab, &registry, exports, &format!("publish-{image} SIGN= {flags}")).ok()
    };

    lab.sh("git init -q -b main kit; git -C kit -c user.name=a -c user.email=a@b commit -qm a --allow-empty")
        .ok();
    let kits = ["zsh-kit", "codex-kit"]
        .map(|kit| format!("--set=git.{kit}.url=file://{}", lab.path("kit").display()));
    let flags = format!("--base={} {}", Base::Trixie.reference(), kits.join(" "));
    let workspace = publish("workspace", "", &flags);

    let exports = format!("export WORKSPACE_IMAGE={} TOOLBOX_IMAGE=tools", workspace.trim());
    let launcher = publish("launcher", &exports, &format!("--set=program.0.from={OHPACK} --check"));
    let variables = lab.sh(&format!("crane config {}", launcher.trim())).ok();
    assert!(workspace.contains("/workspace@sha256:"), "{workspace}");
    assert!(variables.contains(&format!("CODEX_ENV_IMAGE={}", workspace.trim())), "{variables}");
    assert!(variables.contains("OHPACK_TOOLBOX_IMAGE=tools"), "{variables}");
}

#[test]
#[ignore]
fn docker_pulls_and_runs_what_was_pushed() {
    require!("docker-registry", "docker", "openssl", "skopeo");
    let lab = Lab::new();
    for registry in [Registry::open(), Registry::secured(&lab)] {
        lab.log_in(&registry.host);
        let (image, base) = (registry.name("app"), Base::Musl.reference());
        let publish = format!("publish tool.toml --repo {image} --base {base} --platform {NATIVE}");
        lab.ohpack(&format!("{publish} --revision c0ffee0 --ca-file ca.pem")).ok();

        // Through the case itself, which leaves the engine's address alone.
        let read = Case::sh(
            &lab,
            &format!(
                "export DOCKER_CONFIG=home/.docker
                docker pull --quiet {image} >&2
                trap 'docker rmi {image} >&2' EXIT
                docker run --rm --network none {image} cat /openhands/tool"
            ),
        );
        assert!(read.ok() == lab.read("tool"));
    }
}
