//! Where the token goes, and all the places where it must not.

use super::engine::Site;
use super::git_server::{GitServer, TOKEN};
use crate::harness::require;
use crate::harness::waiting::{awaited, finish};

const PROCESSES: &str = "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null || true";

#[test]
#[ignore]
fn docker_token_clones_and_pulls_and_is_left_nowhere() {
    require!("docker");
    let site = Site::new();
    let git = GitServer::start(&site);
    site.case.write("home/.config/git/config", "[credential]\nhelper = store\n");
    site.case.write("home/.config/tool/login", format!("token: {TOKEN}\n"));
    site.set("GH_TOKEN", TOKEN);
    let name = format!("{}-a", site.prefix);

    let creating = site.spawn("create --name a octo/held octo/private");
    git.await_line("held token");
    let processes = site.docker(&format!("exec -u codex {name} sh -c '{PROCESSES}'")).ok();
    assert!(processes.contains("GIT_CONFIG_PARAMETERS") && !processes.contains(TOKEN));
    git.release();
    let created = finish(creating);
    created.exits(0).says(&["tool/login: it holds the token"]);

    git.commit("private", "newer");
    let pulled =
        site.inside("a", &format!("cd octo/private; git pull -q; cat README; {PROCESSES}"));
    assert!(pulled.starts_with("newer\n"));

    let files = "find /work /home /tmp /dev/shm /etc -type f -exec cat {} +";
    let files = site.workspace(&format!("exec --root a {files}")).ok();
    assert!(files.contains("helper = store") && files.contains("octo/private.git"));
    let logs = site.docker(&format!("logs {name}"));
    let inspection = site.docker(&format!("inspect {name}")).ok();
    for place in
        [created.stdout, created.stderr, pulled, files, logs.stdout, logs.stderr, inspection]
    {
        assert!(!place.contains(TOKEN));
    }

    site.set("CODEX_WORKSPACE_AUTH", "none");
    site.workspace("exec a git -C octo/private pull").fails_with(&["could not read Username"]);
}

#[test]
#[ignore]
fn docker_token_goes_to_no_other_host_and_ends_with_its_command() {
    require!("docker");
    let site = Site::new();
    let git = GitServer::start(&site);
    site.set("GITHUB_TOKEN", TOKEN);

    let other = git.elsewhere("octo/private");
    site.workspace(&format!(
        "create --name a octo/public octo/moved {other} --private-repo octo/private"
    ))
    .exits(0)
    .says(&["goes only to GITHUB_HOST"]);
    let log = git.log();
    assert!(log.contains("8080 private token") && log.contains("8081 private anonymous"), "{log}");
    assert!(!log.contains("8081 private token"), "{log}");

    let loans = || site.docker(&format!("exec {}-a ls /dev/shm", site.prefix)).ok();
    let mut running = site.spawn("exec a cat");
    awaited("a loan", loans, |listed| listed.contains("token"));
    running.kill().unwrap();
    running.wait().unwrap();
    awaited("no loan", loans, str::is_empty);
}
