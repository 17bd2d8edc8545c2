//! `ohpack check`, and `--check`. The toolboxes hold plain files, so nothing is downloaded.

use serde_json::Value;

use super::lab::Lab;
use crate::harness::bases::Base;
use crate::harness::registry::Registry;
use crate::harness::{NATIVE, Ran, require, require_root};

const PASSING: &str = "[[check]]\nname = 'sum'\nrun = ['expr', '6', '*', '7']\nexpect = '42'\n";
const FAILING: &str =
    "[[check]]\nname = 'a <b>'\nrun = ['printf', '\\033[1m&']\nexpect = 'other'\n";

/// A lab with a copy of the busybox base in `base`, which `umoci config` has been given `settings`.
fn lab(settings: &str) -> Lab {
    let lab = Lab::runc();
    let base = Base::Musl.reference();
    let layout = base.trim_start_matches("oci:").trim_end_matches(":base");
    lab.sh(&format!("cp -r {layout} base; umoci config --image base:base {settings}")).ok();
    lab
}

fn build(lab: &Lab, recipe: &str, flags: &str) -> Ran {
    let note = "[[files]]\ntext = ''\nto = '/openhands/note'";
    lab.write("ohpack.toml", format!("schema = 1\nbase = 'oci:base'\n{recipe}\n{note}\n"));
    lab.ohpack(&format!("build -o oci:image:built {flags}"))
}

pub fn recorded_checks_run(lab: &Lab) {
    let (base, note) = (Base::Musl.reference(), "[[files]]\ntext = ''\nto = '/openhands/note'");
    lab.write("checked.toml", format!("schema = 1\nbase = '{base}'\n{PASSING}{FAILING}{note}\n"));
    lab.ohpack("build checked.toml -o oci:checked").ok();

    let ran = lab.ohpack("check oci:checked --json");
    let report: Value = serde_json::from_str(&ran.exits(1).stdout).unwrap();
    assert_eq!(report["engine"], lab.engine);
    assert_eq!(
        [&report["results"][5]["status"], &report["results"][6]["status"]],
        ["pass", "fail"]
    );
}

fn command(name: &str) -> String {
    format!("[[files]]\ntext = ''\nmode = 0o755\nto = '/openhands/bin/{name}'\n")
}

/// Asserts the status of one result, a phrase in its detail, and the command's own status.
#[track_caller]
fn finds(lab: &Lab, name: &str, status: &str, phrase: &str) {
    let ran = lab.ohpack("check oci:image --json");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let results = report["results"].as_array().unwrap_or_else(|| panic!("{report}"));
    let found = results.iter().find(|result| result["name"] == name).unwrap();

    assert_eq!(found["status"], status, "{report}");
    assert!(found["detail"].as_str().unwrap().contains(phrase), "{found}");
    ran.exits(i32::from(status == "fail"));
}

/// Adds a layer to `image` with one file, and relabels it as the toolbox's own if `as_ours`.
fn overwrite(lab: &Lab, path: &str, as_ours: bool) {
    lab.write("other", "other");
    lab.sh(&format!("umoci insert --rootless --image image:built other {path}")).ok();
    if as_ours {
        let config = lab.sh("skopeo inspect --config oci:image:built").json();
        let label = config["config"]["Labels"]["dev.ohpack.toolbox"].as_str().unwrap();
        let mut label: Value = serde_json::from_str(label).unwrap();
        let diff_id = config["rootfs"]["diff_ids"].as_array().unwrap().last();
        let layer = serde_json::json!({"name": "bad", "role": "prefix", "diff_id": diff_id});
        label["layers"].as_array_mut().unwrap().push(layer);

        let mut umoci = lab.program("umoci");
        umoci.args(["config", "--image", "image:built", "--config.label"]);
        crate::harness::run(umoci.arg(format!("dev.ohpack.toolbox={label}"))).ok();
    }
}

#[test]
fn recorded_checks_are_run_and_reported_three_ways() {
    require!("runc", "umoci", "musl-gcc", "xmllint");
    let lab = lab("");
    let slow = "[[check]]\nrun = ['sleep', '60']\ntimeout = 1\n[[check]]\nrun = ['absent']\n";
    build(&lab, &format!("{PASSING}{FAILING}{slow}"), "").ok();

    finds(&lab, "sleep 60", "fail", "stopped after 1 s");
    let ran = lab.ohpack("check oci:image --junit report.xml");
    let table = &ran.exits(1).stdout;
    let row = |name: &str| table.lines().find(|line| line.contains(name)).unwrap();
    assert!(row("sum").starts_with("pass") && row("a <b>").contains("lacks \"other\""), "{table}");
    assert!(row("absent").contains("could not be started") && !table.contains('\x1b'), "{table}");

    let failed = "concat(count(//failure), ' ', //testsuite/@failures, ' ', //failure/../@name)";
    assert_eq!(
        lab.sh(&format!("xmllint --xpath \"{failed}\" report.xml")).ok().trim(),
        "3 3 a <b>"
    );
}

#[test]
fn nothing_that_fails_is_written() {
    require!("runc", "umoci", "musl-gcc");
    let lab = lab("");
    build(&lab, FAILING, "--check").fails_with(&["a <b>: the output lacks"]);
    assert!(!lab.path("image").exists());

    build(&lab, PASSING, "--check").says(&["6 passed"]).ok();
    lab.ohpack("check oci:image").ok();
    lab.ohpack("check oci:base").fails_with(&["no toolbox"]);
}

#[test]
fn overlay_and_publish_tag_nothing_that_fails() {
    require!("runc", "umoci", "musl-gcc", "docker-registry");
    let (lab, registry) = (lab(""), Registry::open());
    lab.sh("cp -r base broken; umoci insert --rootless --image broken:base --whiteout /bin/expr")
        .ok();
    lab.write("bases", "oci:base:base\noci:broken:base\n");
    build(&lab, PASSING, "").ok();

    let to = registry.name("{name}");
    lab.ohpack(&format!("overlay oci:image --bases bases --to {to} --check")).fails_with(&["sum:"]);
    let publish = format!("publish . --repo {} --revision c0ffee0 --check", registry.name("app"));
    let publish = format!("{publish} --platform {NATIVE}");
    lab.ohpack(&format!("{publish} --base oci:broken")).fails_with(&["sum:"]);

    assert_eq!(registry.count("PUT", "/manifests/"), 1);
    assert_eq!(registry.count("PUT", "/v2/base/manifests/"), 1);
    lab.ohpack(&publish).says(&["6 passed"]).ok();
}

#[test]
fn overlay_names_each_base_that_the_check_warns_of_and_why() {
    require!("runc", "umoci", "musl-gcc", "docker-registry");
    let (lab, registry) = (lab(""), Registry::open());
    lab.sh("cp -r base twin; cp -r base clean
        umoci insert --rootless --image clean:base --whiteout /usr/bin/probe")
        .ok();
    lab.write("bases", "oci:base:base\noci:clean:base\noci:twin:base\n");
    build(&lab, &command("probe"), "").ok();

    let to = registry.name("{name}");
    let ran = lab.ohpack(&format!("overlay oci:image --bases bases --to {to} --check --results r"));

    let why = "shadowed commands: the base's come first on PATH: probe";
    ran.exits(0).says(&[&format!("oci:base:base: {why}"), &format!("oci:twin:base: {why}")]);
    assert_eq!(lab.ohpack("inspect r").ok().matches(why).count(), 2);
}

#[test]
fn a_shadowed_command_is_found_on_either_side() {
    require!("runc", "umoci", "musl-gcc");
    let lab = lab("");
    build(&lab, &command("probe"), "").ok();
    finds(&lab, "shadowed commands", "warn", "the base's come first on PATH: probe");

    build(&lab, &format!("image.path = 'first'\n{}", command("probe")), "").ok();
    finds(&lab, "shadowed commands", "warn", "ours come before the base's on PATH: probe");

    lab.sh(
        "install -m 755 /dev/null tool; umoci insert --rootless --image base:base tool /bin/oh-x",
    )
    .ok();
    build(&lab, &command("oh-x"), "").ok();
    finds(&lab, "shadowed commands", "fail", "oh-x");
}

#[test]
fn a_taken_uid_is_found() {
    require!("runc", "umoci", "musl-gcc");
    let lab = lab("");
    let account = "user = { name = 'agent', uid = 65534 }";
    build(&lab, account, "").ok();
    finds(&lab, "account", "warn", "uid 65534 is taken by nobody, so agent has 65535");
    finds(&lab, "base unchanged", "pass", "rows were added to: /etc/group, /etc/passwd");

    build(&lab, &format!("{account}\nimage.user = '65534'"), "").ok();
    finds(&lab, "account", "fail", "who is nobody, not agent");
}

#[test]
fn an_entrypoint_is_tried() {
    require!("runc", "umoci", "musl-gcc");
    for (entrypoint, status, phrase) in [("env", "pass", "passes"), ("echo", "fail", "swallows")] {
        let lab = lab(&format!("--config.entrypoint {entrypoint}"));
        build(&lab, "image.cmd = ['true']", "").ok();
        finds(&lab, "entrypoint", status, phrase);
    }
}

#[test]
fn a_change_to_the_base_is_found_and_blamed() {
    require!("runc", "umoci", "musl-gcc", "skopeo");
    let lab = lab("");
    build(&lab, "[[files]]\ntext = 'ours'\nto = '/etc/os-release'", "").ok();
    finds(&lab, "base unchanged", "warn", "the recipe's files replaced: /etc/os-release");

    overwrite(&lab, "/usr/bin/probe", false);
    finds(&lab, "base unchanged", "warn", "layers above the toolbox changed: /usr/bin/probe");
    overwrite(&lab, "/home", true);
    finds(&lab, "base unchanged", "fail", "the toolbox changed: /home");
}

#[test]
fn a_config_that_claims_the_wrong_architecture_is_found() {
    require!("runc", "umoci", "musl-gcc");
    let other = if cfg!(target_arch = "x86_64") { "arm64" } else { "amd64" };
    let lab = lab(&format!("--architecture {other}"));
    build(&lab, "", &format!("--platform linux/{other}")).ok();
    finds(&lab, "architecture", "fail", &format!("says linux/{other}, but the base is built for"));
}

#[test]
#[ignore = "downloads packages"]
fn an_image_that_fits_itself_at_the_start_runs_without_capabilities() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let mut lab = lab("");
    lab.case.cache = crate::harness::shared("cache");
    build(&lab, "fit = 'start'\nuser.name = 'agent'\nimage.user = 'agent'", "--check").ok();

    for flags in ["", "--cap-add CHOWN,DAC_OVERRIDE,SETGID,SETUID"] {
        assert_eq!(lab.ohpack(&format!("run oci:image {flags} -- id -un")).ok(), "agent\n");
    }
}
