//! The GitHub Action's steps, with the variables that `action.yml` gives them.

use std::collections::BTreeMap;

use super::require_wheel;
use crate::harness::registry::Registry;
use crate::harness::{Case, Ran, project, require, run};
use crate::inspection::fixture::{Image, tar};

/// Runs one step as a runner would: each `NAME: ${{ EXPRESSION }}` under it becomes a variable.
fn step(case: &Case, id: &str, context: &BTreeMap<String, String>) -> Ran {
    let action = std::fs::read_to_string(project("action.yml")).unwrap();
    let step = action.split("\n\n").find(|it| it.contains(&format!("- id: {id}\n"))).unwrap();
    let script = step.lines().find_map(|it| it.trim().strip_prefix("run: ")).unwrap();

    let mut command = case.command("bash");
    command.args(["-ec", script.trim_matches('\'')]).env_remove("OHPACK_CACHE_DIR");
    for (name, expression) in step.lines().filter_map(|it| it.trim().split_once(": ${{ ")) {
        command.env(name, context.get(expression.trim_end_matches(" }}")).map_or("", |it| it));
    }
    case.write("output", "");
    command.env("GITHUB_ACTION_PATH", project("")).env("RUNNER_TEMP", case.path("runner temp"));
    run(command.env("GITHUB_OUTPUT", case.path("output")).env("GITHUB_PATH", case.path("path")))
}

fn output(case: &Case, name: &str) -> String {
    let outputs = case.read("output");
    outputs.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).unwrap().into()
}

#[test]
#[ignore = "slow"]
fn the_action_installs_keeps_a_cache_publishes_and_overlays() {
    let wheel = require_wheel!();
    require!("docker-registry", "crane", "git");
    let (case, registry) = (Case::new(), Registry::open());
    case.write("my recipe.toml", "schema = 1\nfiles = [{ text = 'a', to = '@PREFIX@/a' }]\n");
    case.write("bases.txt", "oci:base\n");
    Image::of(&[tar().file("theirs", "b")]).write(&case, "base");

    let mut context = BTreeMap::new();
    let mut with = |values: &[(&str, &str)]| {
        context.extend(values.iter().map(|&(name, value)| (name.into(), value.into())));
        context.clone()
    };
    let inputs = with(&[("inputs.from", &wheel), ("inputs.recipe", "my recipe.toml")]);
    step(&case, "install", &inputs).ok();
    let (cache, key) = (output(&case, "cache"), output(&case, "key"));
    case.sh("PATH=$(cat path) ohpack lock 'my recipe.toml'").ok();
    step(&case, "install", &inputs).ok();
    assert_ne!(output(&case, "key"), key);

    let repo = registry.name("toolbox");
    let inputs = with(&[
        ("steps.install.outputs.cache", &cache),
        ("inputs.command", "publish"),
        ("inputs.repo", &repo),
        ("inputs.args", "--revision 0123456789abcdef\r\n--set 'image.env.A=$(touch ran) *'\n"),
    ]);
    step(&case, "run", &inputs).ok();
    let image = output(&case, "image");
    assert_eq!(case.sh(&format!("crane digest {repo}")).ok().trim(), output(&case, "digest"));
    assert!(case.sh(&format!("crane config {image}")).ok().contains("A=$(touch ran) *"));
    assert!(!case.path("ran").exists());
    assert_ne!(case.sh(&format!("find '{cache}' -type f -size +0")).ok(), "");

    let inputs =
        with(&[("inputs.command", "overlay"), ("inputs.recipe", &image), ("inputs.args", "")]);
    step(&case, "run", &inputs).exits(2).says(&["overlay needs the inputs bases and to"]);
    let to = registry.name("agent/{name}:1");
    step(&case, "run", &with(&[("inputs.bases", "bases.txt"), ("inputs.to", &to)])).ok();
    let files = case.sh(&format!("crane export {} - | tar t", registry.name("agent/base:1"))).ok();
    assert!(files.contains("theirs") && files.contains("openhands/a"), "{files}");
}
