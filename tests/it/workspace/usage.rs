//! What needs no engine: help, wrong usage, and an engine that is out of reach.

use std::os::unix::net::UnixListener;

use super::engine::without_settings;
use crate::harness::{Case, OHPACK, Ran, run};

pub const COMMANDS: [&str; 6] = ["create", "ls", "rm", "exec", "reset", "tunnel"];

/// Runs the binary by the launcher's name, against a socket in the case's directory.
fn launcher(case: &Case, variables: &[(&str, &str)], arguments: &str) -> Ran {
    let link = case.path("codex-workspace");
    if !link.exists() {
        std::os::unix::fs::symlink(OHPACK, &link).unwrap();
    }
    let mut command = without_settings(case.command(link));
    command.env("DOCKER_HOST", format!("unix://{}", case.path("engine.sock").display()));
    command.envs([("GITHUB_HOST", "127.0.0.1:1"), ("CODEX_WORKSPACE_AUTH", "env")]);
    run(command.envs(variables.iter().copied()).args(shlex::split(arguments).unwrap()))
}

pub fn listed_commands(help: &str) -> Vec<&str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    section.map_while(|line| line.split_whitespace().next()).collect()
}

#[test]
fn help_lists_the_six_commands_under_both_names() {
    let case = Case::new();
    let help = launcher(&case, &[], "--help").ok();
    assert!(help.contains("Usage: codex-workspace"));
    assert_eq!(listed_commands(&help), COMMANDS);
    assert_eq!(listed_commands(&case.ohpack("workspace --help").ok()), COMMANDS);
}

#[test]
fn wrong_arguments_exit_2_before_the_engine_is_asked() {
    let case = Case::new();
    for (arguments, complaint) in [
        ("create", "no git origin"),
        ("create just-a-word", "OWNER/REPO"),
        ("create octo/ok ../up", "does not name a repository"),
        ("create --no-work-repos", "--name"),
        ("create --no-work-repos --name a octo/repo", "cannot be used with"),
        ("create --no-work-repos --name 'a b'", "cannot name a workspace"),
        ("create --no-work-repos --name a-codex", "share a volume"),
        ("create --toolbox octo/repo", "OHPACK_TOOLBOX_IMAGE"),
        ("rm", "<NAME>"),
        ("rm --all name", "cannot be used with"),
        ("reset work-repos name --ref main", "REMOTE/BRANCH"),
        ("tunnel name --name twenty-one-characters", "1 to 20"),
    ] {
        launcher(&case, &[], arguments).exits(2).says(&[complaint]);
    }
}

#[test]
fn a_wrong_variable_is_named_and_its_secret_is_not_shown() {
    let case = Case::new();
    for (name, value) in [
        ("CODEX_SECRET_DIR_HOST", "relative/path"),
        ("CODEX_WORKSPACE_AUTH", "maybe"),
        ("CODEX_WORKSPACE_OPEN_VSCODE_ENABLED", "perhaps"),
        ("CODEX_WORKSPACE_PREFIX", "a/b"),
        ("GITHUB_HOST", "me:hunter2@127.0.0.1:1"),
        ("GH_TOKEN", "hunter2\nhost=git.test"),
    ] {
        let ran = launcher(&case, &[(name, value)], "create octo/repo");
        assert!(!ran.exits(2).says(&[name]).stderr.contains("hunter2"));
    }
    let long_name = [("CODEX_WORKSPACE_TUNNEL_NAME", "twenty-one-characters")];
    launcher(&case, &long_name, "tunnel name").exits(2).says(&["CODEX_WORKSPACE_TUNNEL_NAME"]);
}

#[test]
fn the_deprecated_variable_warns() {
    launcher(&Case::new(), &[("CODEX_WORKSPACE_OPEN_VSCODE", "false")], "create octo/repo")
        .says(&["deprecated; use CODEX_WORKSPACE_OPEN_VSCODE_ENABLED"]);
}

#[test]
fn a_missing_engine_and_a_stopped_one_each_get_their_own_fix() {
    let case = Case::new();
    launcher(&case, &[], "ls").fails_with(&["not installed", "install and start Docker"]);

    drop(UnixListener::bind(case.path("engine.sock")).unwrap());
    launcher(&case, &[], "ls").fails_with(&["not running behind", "start Docker"]);
}
