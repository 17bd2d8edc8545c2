//! `create` and `ls`.

use std::net::TcpListener;

use rustix::process::Signal;

use super::engine::Site;
use super::git_server::{GitServer, TOKEN};
use crate::harness::require;
use crate::harness::waiting::{finish, signal};

#[test]
#[ignore]
fn docker_workspace_has_the_old_launchers_labels_volumes_and_paths() {
    require!("docker");
    let site = Site::new();
    let git = GitServer::start(&site);
    let origin = format!("git init -q . && git remote add origin {}", git.elsewhere("octo/public"));
    site.case.sh(&origin).ok();

    let created = site.workspace("create --private-repo octo/trunk");
    let name = created.ok().lines().next().unwrap().replace("workspace: ", "");
    let seen = site.inside(&name, "id -un; pwd; cat octo/public/README ~/.private/README");
    assert_eq!(seen, "codex\n/work\npublic\ntrunk\n");

    let container = &site.docker(&format!("inspect {name}")).json()[0];
    let labels = &container["Config"]["Labels"];
    assert_eq!([&labels["codex-kit.workspace"], &labels["codex-kit.repo"]], ["1", "octo/public"]);
    labels["codex-kit.created-at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let mounts = container["Mounts"].as_array().unwrap();
    for (suffix, at) in
        [("work", "/work"), ("home", "/home/codex"), ("codex-home", "/home/codex/.codex")]
    {
        let volume = mounts.iter().find(|mount| mount["Destination"] == at).unwrap();
        assert_eq!(volume["Name"], format!("{name}-{suffix}"));
    }

    site.docker(&format!("stop {name}")).ok();
    let listed = &site.workspace("ls --json").json()[0];
    assert_eq!(
        [&listed["name"], &listed["state"], &listed["repo"]],
        [&*name, "exited", "octo/public"]
    );
    let long = site.workspace("ls --long").ok();
    let row: Vec<&str> = long.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..4], [&*name, "exited", "octo/public", &site.images.small]);
}

#[test]
#[ignore]
fn docker_create_that_fails_or_is_interrupted_leaves_nothing() {
    require!("docker");
    let site = Site::new();
    let git = GitServer::start(&site);
    site.workspace("create octo/private").fails_with(&["cloning", "needs GH_TOKEN"]);

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let absent = format!("create --image {closed}/absent octo/public");
    site.workspace(&absent).fails_with(&["pulling", "absent"]);

    site.set("GH_TOKEN", TOKEN);
    let creating = site.spawn("create octo/held");
    git.await_line("held token");
    signal(&creating, Signal::INT);
    finish(creating).exits(130).says(&["interrupted"]);

    assert_eq!(site.containers(), [&*git.name]);
    assert_eq!(site.volumes(), [""; 0]);
}

#[test]
#[ignore]
fn docker_create_keeps_what_it_did_not_make() {
    require!("docker");
    let site = Site::new();
    let _git = GitServer::start(&site);
    site.workspace("create --name a octo/public octo/absent").exits(0).says(&["warning", "absent"]);
    site.inside("a", "echo mine >octo/public/README");
    site.workspace("create --name a octo/public").fails_with(&["exists already"]);

    // As if the next image gave the account another number.
    site.docker(&format!("exec -u 0 {}-a chown -R 4242 /work", site.prefix)).ok();
    site.docker(&format!("rm -f {}-a", site.prefix)).ok();
    site.workspace("create --name a octo/absent").exits(1);
    site.create("--name a --no-extras octo/public octo/trunk");
    assert_eq!(site.inside("a", "cat octo/*/README"), "mine\n");
    assert_eq!(site.inside("a", "git -C octo/public status --short"), " M README\n");

    site.docker(&format!("volume create {}-b-home", site.prefix)).ok();
    site.workspace("create --name b octo/public").fails_with(&["b-home, which is not ours"]);
    assert_eq!(site.volumes().len(), 4);
}

#[test]
#[ignore]
fn docker_creates_at_once_for_one_repository_all_succeed() {
    require!("docker");
    let site = Site::new();
    let _git = GitServer::start(&site);
    for creating in [(); 3].map(|()| site.spawn("create octo/public")) {
        finish(creating).ok();
    }

    let listed = site.workspace("ls").ok();
    assert_eq!((listed.lines().count(), site.volumes().len()), (3, 9));
    for name in listed.lines() {
        assert_eq!(site.inside(name, "cat octo/public/README"), "public\n");
    }
}
