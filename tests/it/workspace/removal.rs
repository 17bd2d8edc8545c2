//! `rm` and `reset`: what they list, when they ask, and what they leave alone.

use super::engine::Site;
use super::git_server::GitServer;
use super::terminal::Terminal;
use crate::harness::{OHPACK, require};

const MAKE_UNSAVED_WORK: &str = "cd /work/octo/public
    git config user.name test; git config user.email test@git.test
    git commit -q --allow-empty -m 'not pushed'
    echo stashed >README; git stash -q
    echo changed >README; touch 'new file' /work/notes.txt";

#[test]
#[ignore]
fn docker_rm_and_reset_list_unsaved_work_and_need_consent() {
    require!("docker", "tmux");
    let site = Site::new();
    let _git = GitServer::start(&site);
    let name = site.create("--name a octo/public");
    site.inside("a", MAKE_UNSAVED_WORK);
    let unsaved = ["M README", "new file", "not pushed", "stash@{0}", "no terminal", "--yes"];

    site.workspace("reset repo a octo/public").fails_with(&unsaved);
    site.docker(&format!("stop {name}")).ok();
    site.workspace("rm --all").fails_with(&unsaved).says(&["/work/notes.txt"]);
    assert_eq!(site.workspace("ls --json").json()[0]["state"], "exited");

    let terminal = Terminal::open(&site);
    terminal.start(&format!("docker {}", site.launcher_line("-it", "rm a")));
    assert!(terminal.shows("Proceed? [y/N]").contains("not pushed"));
    terminal.press("C-c");
    terminal.shows("status=130.");

    for (answer, status) in [("", "status=1."), ("y", "status=0.")] {
        assert_eq!(site.inside("a", "cat octo/public/README"), "changed\n");
        terminal.start(&format!("{OHPACK} workspace rm a"));
        terminal.shows("Proceed? [y/N]");
        terminal.enter(answer);
        terminal.shows(status);
    }
    assert_eq!(site.volumes(), [""; 0]);
    site.workspace("rm a").exits(0).says(&["warning: there is no workspace"]);
}

#[test]
#[ignore]
fn docker_reset_reaches_the_ref_or_the_default_branch_or_changes_nothing() {
    require!("docker");
    let site = Site::new();
    let _git = GitServer::start(&site);
    site.create("--name a octo/public --private-repo octo/trunk");
    site.inside("a", &format!("{MAKE_UNSAVED_WORK}; mkdir deep; echo changed >~/.private/README"));

    site.workspace("reset repo a octo/public/deep -y").fails_with(&["not the top"]);
    site.workspace("reset repo a octo/public --ref absent/main -y")
        .fails_with(&["could not reset"]);
    site.workspace("reset work-repos a --depth 2 -y").exits(0).says(&["nothing was reset"]);
    let private = site.workspace("reset private-repo a -y");
    assert_eq!(private.ok(), "reset: /home/codex/.private to origin/trunk\n");
    assert_eq!(site.inside("a", "cat octo/public/README ~/.private/README"), "changed\ntrunk\n");

    let ignore =
        "cd octo/public; echo .env >.gitignore; git add .gitignore; git commit -qm b; >.env";
    site.inside("a", ignore);
    site.workspace("reset repo a /work/octo/public/ -y").ok();
    site.inside("a", "rm octo/public/.env");
    let state = "cd octo/public; git status -sb; git log --format=%s; ls /work";
    assert_eq!(site.inside("a", state), "## main...origin/main\nfirst\nnotes.txt\nocto\n");
}

#[test]
#[ignore]
fn docker_rm_takes_the_old_launchers_workspaces_and_nobody_elses() {
    require!("docker");
    let site = Site::new();
    let (prefix, image) = (&site.prefix, &site.images.small);
    let container = |name: &str, options: &str| {
        site.docker(&format!(
            "create --pull never --name {name} {options} --stop-signal KILL {image} sleep 600"
        ))
        .ok();
    };
    let label = "--label codex-kit.workspace=1";
    let volumes = format!("-v {prefix}-old-work:/work -v {prefix}-old-home:/home/codex");
    container(&format!("{prefix}-old"), &format!("{label} {volumes} -v {prefix}-data:/data"));
    container(&format!("{prefix}-unlabelled"), "");
    container(&format!("other-{prefix}"), label);

    site.set("CODEX_WORKSPACE_PREFIX", format!("{prefix}-team"));
    site.create("--no-work-repos --name a");
    site.set("CODEX_WORKSPACE_PREFIX", prefix);

    assert_eq!(site.workspace("ls").ok(), format!("{prefix}-old\n"));
    assert_eq!(site.workspace("exec --root old pwd").ok(), "/work\n");
    site.workspace("tunnel old --local").fails_with(&["no port for the editor"]);
    for command in ["rm unlabelled -y", "rm team-a -y", "reset work-repos unlabelled -y"] {
        site.workspace(command).fails_with(&["is not a workspace"]);
    }

    assert_eq!(site.workspace("rm --all -y").ok(), format!("removed: {prefix}-old\n"));
    let short = |names: Vec<String>| names.join(" ").replace(prefix, "P");
    assert_eq!(short(site.containers()), "P-team-a P-unlabelled other-P");
    assert_eq!(short(site.volumes()), "P-data P-team-a-codex-home P-team-a-home P-team-a-work");
}
