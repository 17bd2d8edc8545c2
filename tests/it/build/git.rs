//! `[[git]]`: a repository at a ref.

use super::project::{Project, assert_holds};
use super::server::{SECRET, assert_builds_without_leaking, serve};
use crate::harness::require;

const ENTRY: &str = "[[git]]\nname = 'app'\nurl = 'repo'\nto = '/openhands/app'\n";

/// `main` has two commits, the first tagged `v1` and `1234`; `next` has a third.
fn with_repository(recipe: &str) -> Project {
    let project = Project::new(recipe);
    project
        .sh("git init -qb main repo; cd repo; git config user.name test; git config user.email t@example.test
             commit() { echo $1 >state; git add .; git commit -qm $1; }
             echo 'exit' >run; chmod +x run; ln -s state link
             commit one; git tag -am one v1; git tag 1234; commit two
             git checkout -qb next; commit three; git checkout -q main")
        .ok();
    project
}

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit() {
    require!("git");
    let project = with_repository(ENTRY);
    project.build("");
    assert_eq!(project.cat("/openhands/app/link"), "two\n");
    assert_eq!(project.access("/openhands/app/run"), "755 0:0");
    assert!(!project.has("/openhands/app/.git"));

    let first = project.sh("git -C repo rev-parse main~").ok();
    let refs = [
        ("next", "three"),
        ("v1", "one"),
        ("1234", "one"),
        (first.trim(), "one"),
        (&first[..9], "one"),
    ];
    for (reference, state) in refs {
        project.build(&format!("--set git.app.ref={reference}"));
        assert_eq!(project.cat("/openhands/app/state").trim(), state, "{reference}");
    }
}

#[test]
fn a_wrong_ref_or_url_is_named_at_its_entry() {
    require!("git");
    let project = with_repository(ENTRY);
    project.refuses("--set git.0.ref=v9", &["ohpack.toml:2", "v9"]);
    project.refuses(&format!("--set git.0.ref={}", "a".repeat(40)), &["no commit aaaa"]);
    project.refuses("--set git.0.url=nowhere", &["ohpack.toml:2", "nowhere"]);
    project.sh("PATH=/nowhere $OHPACK build").fails_with(&["install git"]);
}

#[test]
fn a_lock_keeps_the_commit_when_the_branch_moves() {
    require!("git");
    let project = with_repository(ENTRY);
    project.ohpack("lock").ok();
    assert_holds(
        &project.read("ohpack.lock"),
        project.sh("git -C repo rev-parse main").ok().trim(),
    );
    project.sh("git -C repo merge -q next").ok();

    let expected = project.build("--locked")["digest"].clone();
    assert_eq!(project.cat("/openhands/app/state"), "two\n");
    project.refuses("--locked --set git.app.ref=v1", &["adds `ref v1`"]);

    project.sh("rm -rf repo").ok();
    assert_eq!(project.build("--locked --offline")["digest"], expected);
}

#[test]
fn a_checkout_is_a_clean_repository() {
    require!("git");
    let project = with_repository(&format!("{ENTRY}checkout = true"));
    project.build("");

    let checked = "$OHPACK extract oci:image out >&2; cd out/openhands/app
                   git fsck --strict; git status --porcelain; git log --format=%s";
    assert_eq!(project.sh(checked).ok(), "two\n");
}

#[test]
fn the_hosts_git_settings_do_not_change_the_files() {
    require!("git");
    let project = with_repository(&format!("{ENTRY}checkout = true"));
    project.sh("cd repo; echo '* filter=x' >.gitattributes; git add .; git commit -qm x").ok();
    let expected = project.build("")["digest"].clone();

    project.write("attributes", "* text eol=crlf\n");
    let settings = format!(
        "[core]\nautocrlf = true\neol = crlf\nsymlinks = false\nsplitIndex = true\nattributesFile = {}\n\
         [filter \"x\"]\nsmudge = rev\n[feature]\nmanyFiles = true\n[pack]\nindexVersion = 1\n[init]\ndefaultObjectFormat = sha256\n",
        project.path("attributes").display()
    );
    project.write("settings", settings);
    let built = project.sh("rm -r cache; GIT_CONFIG_GLOBAL=$PWD/settings $OHPACK build --json");
    assert_eq!(built.json()["digest"], expected);
}

#[test]
fn a_repositorys_password_is_used_and_kept_nowhere() {
    require!("git", "strace");
    let project = with_repository("");
    project.sh("git -C repo update-server-info").ok();
    let url = serve(project.path("repo")) + "/.git";
    project.recipe(&format!("git = [{{ url = '{url}', to = '/srv/app', checkout = true }}]"));

    assert_builds_without_leaking(&project);
    assert_eq!(project.cat("/srv/app/state"), "two\n");
    let commits = "$OHPACK extract oci:image out >&2
        git -C out/srv/app cat-file --batch-all-objects --batch-check | grep -c commit";
    assert_eq!(project.sh(commits).ok(), "1\n", "other branches came too");
    assert_holds(&project.cat("/srv/app/.git/config"), "http://127.0.0.1:");

    for flags in ["--set git.0.ref=v9", "--json --set git.0.ref=v9", "--set git.0.checkout=maybe"] {
        let ran = project.ohpack(&format!("build {flags}"));
        assert_ne!(ran.status, Some(0));
        assert!(!(ran.stdout + &ran.stderr).contains(SECRET), "{flags}");
    }
}

#[test]
fn offline_two_projects_with_one_cache_keep_their_own_repositories() {
    require!("git");
    let project = with_repository(ENTRY);
    project.sh("mkdir other; cp ohpack.toml other; git clone -qb next repo other/repo").ok();
    project.build("");
    project.build("other");

    project.build("--offline");
    assert_eq!(project.cat("/openhands/app/state"), "two\n");
}
