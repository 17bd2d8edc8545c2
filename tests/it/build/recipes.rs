//! Reading recipes, and the commands that help to write one.

use std::fs;

use serde_json::{Value, json};

use super::project::{NOTE, Project, assert_holds, files};
use crate::harness::project;

#[test]
fn each_mistake_is_shown_at_its_line() {
    for file in fs::read_dir(project("tests/it/build/bad")).unwrap().flatten() {
        let project = Project::new("");
        project.write("ohpack.toml", fs::read(file.path()).unwrap());
        let ran = project.ohpack("build -o oci:image");

        let name = file.path().file_stem().unwrap().to_str().unwrap().to_owned();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, ran.exits(1).stderr);
        });
        assert!(!project.path("image").exists());
    }
}

#[test]
fn an_error_in_json_has_its_kind_place_and_fix() {
    let ran = Project::new("\n[apt]\npackges = []").ohpack("build --json");

    let error: Value = serde_json::from_str(&ran.exits(1).stdout).unwrap();
    assert_eq!(error["error_type"], "recipe");
    assert_eq!(
        error["details"],
        json!({"file": "ohpack.toml", "line": 4, "column": 1, "help": "did you mean `packages`?"})
    );
    error["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn a_bom_or_crlf_changes_nothing() {
    let project = Project::new("[[files]]\nto = '/openhands/a'\ntext = \"\"\"\none\ntwo\n\"\"\"");
    let plain = project.build("");

    let windows = format!("\u{feff}{}", project.read("ohpack.toml").replace('\n', "\r\n"));
    project.write("ohpack.toml", windows);
    assert_eq!(project.build("")["digest"], plain["digest"]);
    assert_eq!(project.cat("/openhands/a"), "one\ntwo\n");
}

#[test]
fn what_editors_web_pages_and_git_leave_in_a_recipe_or_a_lock_is_named() {
    let project = Project::new("");
    for (line, cause) in [
        ("name =\u{a0}'a'", "2:7: there is an invisible character, U+00A0"),
        ("\u{200b}name = 'a'", "2:1: there is an invisible character, U+200B"),
        ("name = “a”", "“ is a typographic quote"),
        ("name = 'a’", "’ is a typographic quote"),
        ("```", "Markdown"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("tools = [\n<<<<<<< HEAD\n'git',\n=======\n]", "3:1: this is an unresolved merge"),
        ("[apt]\ntools = ['git']", "above the first [table]"),
        (r#"files = [{ from = "C:\Users", to = "/a" }]"#, "backslash"),
        (r#"files = [{ from = "data\new", to = "/a" }]"#, "backslash"),
        ("user = { name = 'a', uid = '1000' }", "remove the quotes"),
        ("nmae = '“a”\u{a0}'", "unknown key"),
    ] {
        project.recipe(line);
        project.refuses("", &[cause]);
    }

    project.recipe(NOTE);
    project.write("ohpack.lock", "version = 1\n<<<<<<< HEAD\n");
    project.refuses("", &["ohpack.lock:2", "merge conflict", "lock --update"]);
}

#[test]
fn an_included_recipe_keeps_its_own_directory_and_the_includer_wins() {
    let project = Project::new("tools = ['shared/tool.toml']\nimage.env = { A = 'top' }");
    let tool = "tools = ['../ohpack.toml']\nimage.env = { A = 'tool', B = 'tool' }\n";
    project.write("shared/tool.toml", format!("{tool}{}", files("data", "@PREFIX@/@ARCH@")));
    project.write("shared/data", "beside the tool");

    project.build("--platform linux/arm64");
    assert_eq!(project.cat("/openhands/arm64"), "beside the tool");
    let environment = project.config()["config"]["Env"].to_string();
    assert_holds(&environment, r#""A=top","B=tool""#);
}

#[test]
fn set_takes_the_type_that_the_key_has() {
    let project = Project::new(NOTE);
    project.build(
        r#"--set files.0.text=1234 --set files.0.mode=0o600 --set 'image.cmd=["a", "b c"]'
           --set image.env.X=a=b --set 'image.labels."org.example.tier"=true'"#,
    );

    assert_eq!(project.cat("/openhands/note"), "1234");
    assert_eq!(project.access("/openhands/note"), "600 0:0");
    let config = &project.config()["config"];
    assert_eq!(config["Cmd"], json!(["a", "b c"]));
    assert_eq!(config["Labels"]["org.example.tier"], "true");
    assert_holds(&config["Env"].to_string(), "X=a=b");
}

#[test]
fn a_wrong_set_is_a_usage_error() {
    let project = Project::new(NOTE);
    for (assignment, phrase) in [
        ("apt.suite", "KEY=VALUE"),
        ("apt.siute=sid", "did you mean `suite`?"),
        ("files.1.text=a", "no entry `1`"),
        ("git.0.ref=v2", "no entry `0`"),
        ("files.0.mode=rw", "--set files.0.mode"),
        ("schema.x=1", "--set schema.x"),
        ("=1", "dotted key"),
    ] {
        project.ohpack(&format!("build --set {assignment}")).exits(2).says(&[phrase]);
    }
}

#[test]
fn init_never_replaces_a_recipe_unasked() {
    let project = Project::new("");
    project.ohpack("init").fails_with(&["--force"]);
    assert_eq!(project.read("ohpack.toml"), "schema = 1\n\n");

    project.ohpack("init --force").ok();
    project.ohpack("init agent").ok();
    assert_eq!(project.read("agent/ohpack.toml"), project.read("ohpack.toml"));
    // It is valid if a build gets as far as needing the network.
    project.refuses("agent --offline", &["without --offline"]);
}

#[test]
fn a_missing_recipe_points_at_init() {
    Project::new("").refuses("nothing.toml", &["nothing.toml", "ohpack init"]);
}

#[test]
fn the_schema_has_every_key_that_the_tools_use() {
    let project = Project::new("");
    let schema = project.ohpack("schema").json();
    assert_eq!(schema["additionalProperties"], false);

    let tools = project.ohpack("tools --json").json();
    let names: Vec<&str> =
        tools.as_array().unwrap().iter().flat_map(|it| it["name"].as_str()).collect();
    assert!(names.contains(&"tmux") && names.contains(&"chromium"), "{names:?}");
    for name in names {
        let definition: toml::Table =
            project.ohpack(&format!("tools {name}")).ok().parse().unwrap();
        assert!(definition.keys().all(|key| schema["properties"][key].is_object()), "{name}");
    }
}

#[test]
fn bash_completes_commands() {
    let completed = Project::new("")
        .sh("source <($OHPACK completions bash); COMP_WORDS=(ohpack bui) COMP_CWORD=1
         _ohpack ohpack bui ohpack; echo ${COMPREPLY[*]}");
    assert_eq!(completed.ok(), "build\n");
}

#[test]
fn habits_from_other_tools_are_answered_with_the_fix() {
    let project = Project::new(NOTE);
    for (arguments, fix) in [
        ("build -o image", "oci:image for a directory"),
        ("inspect ohpack.toml", "`ohpack build`"),
        ("run oci:image jq -n 1", "put -- before"),
        ("run oci:image --memory 256MB", "with no unit"),
        ("cache prune --older-than 30d", "with no unit"),
    ] {
        project.ohpack(arguments).exits(2).says(&[fix]);
    }
}

#[test]
fn set_reaches_the_entries_of_an_included_file() {
    let project = Project::new(&format!("tools = ['shared/tool.toml']\n{NOTE}"));
    let tool = "image.cmd = ['a', 'b']\ncheck = [{ name = 'starts', run = ['a'] }]\n";
    project.write("shared/tool.toml", format!("{tool}{}", files("data", "@PREFIX@/data")));
    project.write("shared/other", "beside the tool");

    project.build(
        "--set files.0.text=own --set files.1.from=other --set image.cmd.1=c
         --set check.starts.expect=begun",
    );
    assert_eq!(project.cat("/openhands/note"), "own");
    assert_eq!(project.cat("/openhands/data"), "beside the tool");
    let config = &project.config()["config"];
    assert_eq!(config["Cmd"], json!(["a", "c"]));
    assert_holds(&config["Labels"].to_string(), "begun");

    project.ohpack("build --set files.2.from=a").exits(2).says(&["no entry `2`"]);
    project.ohpack("build --set files.1.form=a").exits(2).says(&["did you mean `from`?"]);
}
