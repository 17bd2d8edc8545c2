//! What becomes of the base's config.

use serde_json::{Value, json};

use super::project::{NOTE, Project};
use crate::harness::require;
use crate::inspection::fixture::{Image, column, tar};

/// A recipe with these `[image]` settings, on a base of two layers whose config is amended.
fn on_base(image: &str, amend: impl FnOnce(&mut Value)) -> Project {
    let project = Project::new(&format!("base = 'oci:base'\n{NOTE}[image]\n{image}"));
    let mut base = Image::of(&[tar().file("a", ""), tar().file("b", "")]);
    amend(&mut base.config);
    base.write(&project, "base");
    project
}

fn settings_after(image: &str, theirs: Value) -> Value {
    let project = on_base(image, |config| config["config"] = theirs);
    project.build("");
    project.config()["config"].clone()
}

#[test]
fn every_setting_of_the_base_survives() {
    let theirs = json!({
        "Healthcheck": {"Test": ["CMD", "true"], "Interval": 30_000_000_000_u64},
        "Shell": ["/bin/ash", "-c"], "OnBuild": ["RUN make"], "Unheard": {"of": [1.5, null]},
        "User": "app:app", "WorkingDir": "/srv", "StopSignal": "SIGQUIT", "Volumes": {"/data": {}},
        "Entrypoint": ["init"], "Cmd": ["serve"], "ExposedPorts": {"53/udp": {}},
    });
    let project = on_base("", |config| {
        config["config"] = theirs.clone();
        config["moby.buildkit.buildinfo.v1"] = json!("kept");
    });

    project.build("");
    let config = project.config();
    for (key, value) in theirs.as_object().unwrap() {
        assert_eq!(config["config"][key], *value, "{key}");
    }
    assert_eq!(config["moby.buildkit.buildinfo.v1"], "kept");
}

#[test]
fn the_recipes_settings_join_or_replace_the_bases() {
    let ours =
        "user = '7'\nworkdir = '/w'\nports = [80]\nenv = { B = 'ours' }\nlabels = { b = 'ours' }";
    let theirs = json!({
        "User": "app", "Env": ["A=1", "B=2", "PATH=/x"], "Labels": {"a": "1"}, "ExposedPorts": {"53/udp": {}},
    });

    let settings = settings_after(ours, theirs);
    assert_eq!([&settings["User"], &settings["WorkingDir"]], ["7", "/w"]);
    assert_eq!(settings["Env"], json!(["A=1", "B=ours", "PATH=/x:/openhands/bin"]));
    assert_eq!([&settings["Labels"]["a"], &settings["Labels"]["b"]], ["1", "ours"]);
    assert_eq!(settings["ExposedPorts"], json!({"53/udp": {}, "80/tcp": {}}));
}

#[test]
fn the_prefix_goes_last_on_path_unless_the_recipe_says() {
    let default =
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/openhands/bin";
    assert_eq!(settings_after("", Value::Null)["Env"], json!([default]));

    let theirs = || json!({"Env": ["PATH=/x"]});
    assert_eq!(
        settings_after("path = 'first'", theirs())["Env"],
        json!(["PATH=/openhands/bin:/x"])
    );
    assert_eq!(settings_after("path = 'none'", theirs())["Env"], json!(["PATH=/x"]));
}

#[test]
fn entrypoint_and_cmd_follow_dockers_rule() {
    let theirs = || json!({"Entrypoint": ["init"], "Cmd": ["serve"]});
    let command = |settings: Value| json!([settings["Entrypoint"], settings["Cmd"]]);
    assert_eq!(command(settings_after("entrypoint = ['ours']", theirs())), json!([["ours"], null]));
    assert_eq!(
        command(settings_after("entrypoint = []\ncmd = ['x']", theirs())),
        json!([null, ["x"]])
    );

    let project = on_base("cmd = ['x']", |config| config["config"] = theirs());
    project.ohpack("build -o oci:image").exits(0).says(&["entrypoint", "will receive"]);
    assert_eq!(command(project.config()["config"].clone()), json!([["init"], ["x"]]));
}

#[test]
fn history_lines_up_with_layers_whatever_the_base_had() {
    let step = json!({"created_by": "RUN a"});
    let setting = json!({"created_by": "ENV a", "empty_layer": true});
    for history in
        [Value::Null, json!([step]), json!([setting, step, setting]), json!([step, step, step])]
    {
        let project = on_base("", |config| config["history"] = history.clone());
        project.build("");

        let config = project.config();
        let steps = config["history"].as_array().unwrap().iter();
        let with_layers: Vec<&Value> = steps.filter(|it| it["empty_layer"] != true).collect();
        assert_eq!(with_layers.len(), 3, "{history}");
        assert!(with_layers[2]["created_by"].as_str().unwrap().starts_with("ohpack"));
    }
}

#[test]
fn a_base_with_docker_media_types_gives_one_family() {
    require!("skopeo");
    let project = on_base("", |_| {});
    project.sh("skopeo copy --quiet --format v2s2 oci:base oci:docker-types:latest").ok();

    for compression in ["gzip", "zstd"] {
        project.build(&format!("--base oci:docker-types --compression {compression}"));
        let manifest = project.manifest();
        let mut types = column(&manifest["layers"], "mediaType").as_array().unwrap().clone();
        types.extend([manifest["mediaType"].clone(), manifest["config"]["mediaType"].clone()]);
        assert!(types.iter().all(|it| it.as_str().unwrap().contains("vnd.oci.")), "{types:?}");
    }
}

#[test]
fn a_base_that_states_no_platform_takes_the_builds() {
    let project = on_base("", |config| {
        (config["os"], config["architecture"]) = (json!(""), json!(""));
    });
    project.build("--platform linux/arm64");

    let config = project.config();
    assert_eq!([&config["os"], &config["architecture"]], ["linux", "arm64"]);
}
