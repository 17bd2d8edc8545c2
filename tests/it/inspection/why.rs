//! `why`.

use serde_json::json;

use super::fixture::{case_with, column, dpkg_status, tar, toolbox_layer};

#[test]
fn the_chain_leads_from_the_recipe_to_the_file() {
    let case = case_with(&[tar(), toolbox_layer()]);
    let why = case.ohpack("why image libsoftokn3.so --json").json();
    assert_eq!((&why["layer"]["index"], &why["package"]["name"]), (&json!(1), &json!("libnss3")));

    let shown = case.ohpack("why image /openhands/lib/libsoftokn3.so").ok();
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let chain = "the recipe has tool chromium which brings /openhands/bin/chromium chromium 140.0 \
                 which needs /openhands/lib/libnss3.so libnss3 3.110 \
                 which loads /openhands/lib/libsoftokn3.so";
    assert!(words.contains(chain), "{shown}");
    assert!(case.ohpack("why image chromium").ok().contains("/lib/ld.so -> /openhands/ld"));
}

#[test]
fn a_packages_name_leads_to_the_file_that_brought_it() {
    let case = case_with(&[tar().file("doc/libnss3/copyright", ""), toolbox_layer()]);
    for name in ["libnss3", "LibNSS3"] {
        let why = case.ohpack(&format!("why image {name} --json")).json();
        assert_eq!(why["path"], "/openhands/lib/libnss3.so");
    }
    case.ohpack("why image /openhands/libnss3").exits(1);
}

#[test]
fn a_file_of_the_base_is_traced_to_its_package() {
    let case = case_with(&[tar()
        .file("usr/bin/jq", "j")
        .symlink("bin", "usr/bin")
        .file("var/lib/dpkg/status", dpkg_status(&[("jq", "1.7")]))
        .file("var/lib/dpkg/info/jq:amd64.list", "/bin\n/bin/jq\n")
        .file("lib/ld-musl.so", "m")
        .file(
            "lib/apk/db/installed",
            "P:other\nV:1\nF:etc\nR:ld-musl.so\n\nP:musl\nV:1.2\nF:lib\nR:ld-musl.so\n",
        )
        .file("site/six.py", "s")
        .file("site/six-1.16.dist-info/METADATA", "m")
        .file("site/six-1.16.dist-info/RECORD", "six.py,sha256=x,1\n")
        .file("env/bin/rg", "r")
        .file("env/conda-meta/ripgrep-14-0.json", r#"{"files": ["bin/rg"]}"#)
        .file("stray", "?")]);

    let owner =
        |name| case.ohpack(&format!("why image {name} --json")).json()["package"]["name"].take();
    let owners = ["/bin/jq", "ld-musl.so", "six.py", "rg", "stray"].map(owner);
    assert_eq!(json!(owners), json!(["jq", "musl", "six", "ripgrep", null]));
}

#[test]
fn the_layers_that_rewrote_or_removed_a_file_are_named() {
    let first = tar().file("a/x", "1").file("b/x", "1").file("key", "k");
    let case = case_with(&[first, tar().file(".wh.key", ""), tar().file("a/x", "2")]);
    assert_eq!(
        column(&case.ohpack("why image /a/x --json").json()["history"], "layer"),
        json!([0, 2])
    );
    case.ohpack("why image /key").fails_with(&["removed by layer 1: RUN step 1"]);
    case.ohpack("why image x").fails_with(&["/a/x, /b/x"]);
}

#[test]
fn a_removed_file_is_found_through_a_linked_directory() {
    let first = tar().file("usr/bin/x", "1").symlink("bin", "usr/bin");
    let case = case_with(&[first, tar().file("usr/bin/.wh.x", "")]);
    case.ohpack("why image /bin/x").fails_with(&["/usr/bin/x was removed by layer 1"]);
}

#[test]
fn each_environment_has_its_own_version_of_a_package() {
    let layer = [("system", "24"), ("venv", "25")].iter().fold(tar(), |layer, (place, version)| {
        let info = format!("{place}/site-packages/pip-{version}.dist-info");
        let layer = layer.file(format!("{info}/METADATA"), "Name: pip");
        let layer = layer.file(format!("{info}/RECORD"), "pip.py,,");
        layer.file(format!("{place}/site-packages/pip.py"), "")
    });
    let why = case_with(&[layer]).ohpack("why image /venv/site-packages/pip.py --json").json();
    assert_eq!(why["package"]["version"], "25");
}

#[test]
fn a_circular_or_newer_record_is_no_crash() {
    let with_version = |version| {
        let reason = json!({"package": 9, "reason": {"kind": "needed", "by": "/p/a"}});
        let record =
            json!({"version": version, "layer": "x", "packages": [], "files": {"/p/a": reason}});
        case_with(&[tar().file("p/.ohpack/x.json", record.to_string()).file("p/a", "")])
    };
    let why = with_version(1).ohpack("why image /p/a --json").json();
    assert_eq!(column(&why["chain"], "path"), json!(["/p/a"]));
    let ran = with_version(99).ohpack("why image /p/a --json");
    assert_eq!(ran.says(&["format 99", "upgrade ohpack"]).json()["chain"], json!([]));
}

#[test]
fn reasons_survive_the_squashing_of_layers() {
    let files = json!({"/openhands": {"reason": {"kind": "requested", "line": "files"}}});
    let record = json!({"version": 1, "layer": "app", "packages": [], "files": files});
    let squashed =
        tar().file("openhands/.ohpack/app.json", record.to_string()).file("openhands/app", "");
    let mut layer = toolbox_layer();
    layer.bytes.splice(0..0, squashed.bytes);

    let case = case_with(&[layer]);
    let line = |name| {
        case.ohpack(&format!("why image {name} --json")).json()["chain"][0]["reason"]["line"].take()
    };
    assert_eq!(["app", "libnss3.so"].map(line), ["files", "tool chromium"]);
}
