//! Fitting a base: in a layer, and by `oh-init`, which must agree with it.

use serde_json::json;

use super::project::{NOTE, Project, assert_holds, require_mirror};
use crate::harness::{require, require_root};
use crate::inspection::fixture::{Image, Tar, blob_path, column, digest, tar};

const AGENT: &str = "base = 'oci:base'
    workspace = '/workspace'
    ensure = ['/tmp', '/bin/sh']
    user = { name = 'agent', uid = 1000 }
    image = { user = 'agent', workdir = '/workspace' }\n";

/// What an engine gives a container by default, and `run` only when asked.
const AS_AN_ENGINE: &str = "--cap-add CHOWN,DAC_OVERRIDE,SETGID,SETUID";

const REPORT: &str = r#"-- /openhands/bin/sh -c 'echo $(id -u):$(id -G) $HOME $PWD; touch ~/mine
    stat -Lc "%n %a %u:%g" /workspace /tmp ~; stat -c "%n %F" /bin /home; readlink /bin/sh
    cat /etc/passwd /etc/group'"#;

const ROOT: &str = "root:x:0:0::/root:/bin/sh\n";

/// What a container of the fitted base sees, which is the same whenever it was fitted.
#[track_caller]
fn fitted(base: Tar) -> (String, String) {
    let project = Project::with_mirror(AGENT);
    project.base(base);
    let notes = column(&project.build("")["platforms"], "fit").to_string();
    let in_layer = project.run(REPORT);

    project.build("--set fit=start");
    assert_eq!(project.run(&format!("{AS_AN_ENGINE} {REPORT}")), in_layer);
    (in_layer, notes)
}

#[test]
fn a_base_with_nothing_gets_an_account_and_what_was_asked_for() {
    require_mirror!();
    require_root!();
    let (seen, notes) = fitted(tar().dir("bare"));
    insta::assert_snapshot!(seen, @r"
    1000:1000 /home/agent /workspace
    /workspace 755 1000:1000
    /tmp 1777 0:0
    /home/agent 755 1000:1000
    /bin directory
    /home directory
    /openhands/bin/sh
    root:*:0:0:root:/root:/openhands/bin/sh
    agent:*:1000:1000::/home/agent:/openhands/bin/sh
    root:*:0:
    agent:*:1000:
    ");
    assert_holds(&notes, "added the account agent");
}

#[test]
fn taken_ids_and_a_missing_newline_change_no_account() {
    require_mirror!();
    require_root!();
    let passwd = format!("{ROOT}# a comment\n\nubuntu:x:1000:1000::/home/ubuntu:/bin/sh");
    let group = "root:x:0:\nubuntu:x:1000:\nstaff:x:1001:ubuntu";

    let (seen, notes) = fitted(tar().file("etc/passwd", &passwd).file("etc/group", group));
    assert!(seen.starts_with("1001:1002 /home/agent"), "{seen}");
    assert_holds(&seen, &format!("{passwd}\nagent:*:1001:1002:"));
    assert_holds(&seen, &format!("{group}\nagent:*:1002:\n"));
    assert_holds(&notes, "uid 1000 was taken");
}

#[test]
fn what_the_base_has_is_never_replaced() {
    require_mirror!();
    require_root!();
    let passwd = format!("{ROOT}agent:x:500:50::/home/theirs:/bin/sh\n");
    let group = "root:x:0:\nagent:x:50:\ndocker:x:99:other,agent\n";
    let accounts = tar().file("etc/passwd", &passwd).file("etc/group", group);
    let linked = accounts
        .dir("usr/bin")
        .symlink("bin", "usr/bin")
        .dir("var/home")
        .symlink("home", "var/home");
    let own = linked
        .symlink("usr/bin/sh", "dash")
        .dir("tmp")
        .mode(0o1775)
        .dir("workspace")
        .mode(0o775)
        .owner(7);

    let (seen, notes) = fitted(own);
    let facts = "500:50 99 /home/theirs /workspace\n/workspace 775 7:7\n/tmp 1775 0:0\n\
        /home/theirs 755 500:50\n/bin symbolic link\n/home symbolic link\ndash\n";
    assert_eq!(seen, format!("{facts}{passwd}{group}"));
    assert_holds(&notes, "kept the base's account agent");
}

#[test]
fn the_users_files_in_the_workspace_belong_to_the_account() {
    require_mirror!();
    let project =
        Project::with_mirror(&format!("{AGENT}files = [{{ text = '', to = '/workspace/a/b' }}]"));
    project.base(tar().file("etc/passwd", ROOT).mode(0o640));

    project.build("");
    assert_eq!(project.access("/workspace/a"), "755 1000:1000");
    assert_eq!(project.access("/workspace/a/b"), "644 1000:1000");
    assert_eq!(project.access("/etc/passwd"), "640 0:0");
}

#[test]
fn there_is_a_fit_layer_only_on_request_or_on_scratch() {
    let project = Project::new(NOTE);
    project.base(tar().dir("tmp").mode(0o1777));
    let layers = |flags| column(&project.build(flags)["layers"], "name");

    assert_eq!(layers(""), json!(["tools", "fit"]));
    assert_eq!(project.access("/tmp"), "1777 0:0");
    assert_eq!(layers("--base oci:base"), json!(["base", "tools"]));
    assert_eq!(layers("--base oci:base --set 'ensure=[\"/tmp\"]'"), json!(["base", "tools"]));
    assert_eq!(layers("--base oci:base --set workspace=/w"), json!(["base", "tools", "fit"]));
}

#[test]
fn a_shell_that_the_prefix_lacks_cannot_be_ensured() {
    require_mirror!();
    Project::with_mirror("ensure = ['/bin/bash']")
        .refuses("", &["ohpack.toml:2", "/openhands/bin/bash"]);
}

#[test]
fn fitting_at_start_reads_no_layer_and_keeps_the_bases_entrypoint() {
    require_mirror!();
    let project = Project::with_mirror(&format!("fit = 'start'\n{AGENT}"));
    let mut base = Image::of(&[tar()]);
    base.layers[0].blob = b"not a layer that anyone could read".into();
    base.config["config"] = json!({"Entrypoint": ["init", "-v"], "Cmd": ["serve"]});
    base.write(&project, "base");

    project.build("");
    let config = &project.config()["config"];
    let entrypoint =
        ["/openhands/bin/oh-init", "--as", "agent", "--in", "/workspace", "--", "init", "-v"];
    assert_eq!(config["Entrypoint"], json!(entrypoint));
    assert_eq!(config["Cmd"], json!(["serve"]));
}

#[test]
fn oh_init_can_run_twice_hands_over_and_reports_a_failure() {
    require_mirror!();
    require_root!();
    let project = Project::with_mirror(&format!("fit = 'start'\n{AGENT}"));
    project.base(tar().file("etc/passwd", ROOT));
    project.build("");
    let run = |arguments: &str| project.ohpack(&format!("run oci:image {arguments}"));

    let twice = "sh -c 'oh-init && cp /etc/passwd /was && oh-init && cmp /etc/passwd /was && grep -c agent /was'";
    assert_eq!(run(&format!("{AS_AN_ENGINE} --entrypoint '' -- {twice}")).ok(), "1\n");

    let handed = run(&format!(
        "{AS_AN_ENGINE} -e a.b=1 -- busybox cat /proc/self/status /proc/self/environ"
    ))
    .ok();
    for line in [
        "Uid:\t1000\t1000\t1000\t1000",
        "CapEff:\t0000000000000000",
        "CapPrm:\t0000000000000000",
        "a.b=1",
    ] {
        assert_holds(&handed, line);
    }
    run(&format!("{AS_AN_ENGINE} -- sh -c 'exit 7'")).exits(7);
    run(&format!("{AS_AN_ENGINE} -- nonesuch")).exits(127).says(&["nonesuch"]);
    run(&format!("{AS_AN_ENGINE} --user 4242 -- true")).fails_with(&["oh-init: cannot", "as root"]);
}

#[test]
fn fitting_at_start_works_in_ohpacks_own_sandbox() {
    require_mirror!();
    require_root!();
    let check = "check = [{ run = ['/bin/sh', '-c', 'touch file && id -un'], expect = 'agent' }]";
    let project = Project::with_mirror(&format!("fit = 'start'\n{AGENT}{check}"));
    project.base(tar().file("etc/passwd", ROOT));

    project.build("");
    assert_eq!(project.run("-- sh -c 'touch file; id -un'"), "agent\n");
    project.ohpack("check oci:image").ok();
}

#[test]
fn files_in_the_workspace_belong_to_the_account_when_fitting_at_start_too() {
    require_mirror!();
    let seed = "files = [{ text = '', to = '/workspace/seed' }]";
    let project = Project::with_mirror(&format!("fit = 'start'\n{AGENT}{seed}"));
    project.base(tar().file("etc/passwd", ROOT));

    project.build("");
    assert_eq!(project.access("/workspace"), "755 1000:1000");
}

#[test]
fn an_image_that_grew_from_scratch_stays_furnished_through_upgrades() {
    require!("umoci");
    let project = Project::new(NOTE);
    project.build("");
    project.sh("touch later; umoci insert --rootless --image image later /later").ok();

    let upgrade = "build --base oci:image -o oci:image";
    project.ohpack(upgrade).says(&["layers lie above the old toolbox"]).ok();
    project.ohpack(upgrade).ok();
    assert!(project.has("/later") && project.has("/tmp") && project.has("/etc/passwd"));
}

#[test]
fn a_user_that_scratch_lacks_is_warned_of() {
    let project = Project::new(&format!("{NOTE}image.user = 'agent'"));
    project.ohpack("build").says(&["no account agent"]).ok();
}

#[test]
fn a_bases_layers_are_read_only_the_first_time() {
    require_mirror!();
    let project = Project::with_mirror(AGENT);
    let base = Image::of(&[tar().file("etc/passwd", ROOT).file("etc/group", "root:x:0:\n")]);
    base.write(&project, "base");
    let expected = project.build("")["digest"].clone();

    project.write(&blob_path("base", &digest(&base.layers[0].blob)), "unreadable");
    assert_eq!(project.ohpack("build --json").json()["digest"], expected);
}
