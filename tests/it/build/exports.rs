//! `export`: commands that are found by plain name, while the task's stay the task's.

use super::project::{Project, require_mirror};
use crate::harness::bases::Base;
use crate::harness::require;

/// Bullseye has a `getent`, the musl base a `probe`, and both a `sync`. Each prints that it is ours.
pub fn project() -> Project {
    let wrapper = |name| {
        format!("[[wrapper]]\nname = '{name}'\nexec = ['busybox', 'echo', 'our', '{name}']\n")
    };
    let wrappers = ["agent", "getent", "probe", "sync", "rare"].map(wrapper).concat();
    Project::with_mirror(&format!(
        "export = ['agent', 'getent', 'probe']\nexport_missing = ['sync', 'rare']\n{wrappers}"
    ))
}

pub const COMMANDS: &str = "agent 'a  b'; getent; probe; sync; rare";
pub const ANSWERS: &str = "our agent a  b\nour getent\nour probe\nour rare\n";

#[test]
#[ignore = "slow"]
fn exports_are_found_from_any_shell_as_any_user_and_no_layer_of_the_base_is_read() {
    require_mirror!();
    require!("mmdebstrap", "umoci");
    crate::harness::require_root!();
    let project = project();
    let layout = Base::Bullseye.reference().replace("oci:", "").replace(":base", "");

    // Without its layer the base cannot be read. The result needs that blob, so it is named only.
    project
        .sh(&format!(
            "cp -r {layout} base; find base/blobs -size +1M -delete; echo oci:base >bases"
        ))
        .ok();
    project.ohpack("overlay . --bases bases --to oci:unread --dry-run").ok();

    project.build(&format!("--base {}", Base::Bullseye.reference()));
    for shell in ["sh -c", "bash -c", "bash -lc"] {
        for user in ["root", "nobody", "4242"] {
            let script = format!("{COMMANDS}; command -v python3");
            let printed = project.run(&format!("--user {user} -- {shell} \"{script}\""));
            assert_eq!(printed, format!("{ANSWERS}/usr/bin/python3\n"), "{shell} as {user}");
        }
    }
    let report = project.ohpack("check oci:image").ok();
    assert!(
        report.contains("agent, getent, probe, rare, sync from sh -c, sh -lc, bash -c, bash -lc"),
        "{report}"
    );
}

#[test]
fn check_fails_where_a_login_shell_loses_them() {
    require_mirror!();
    require!("umoci", "musl-gcc");
    let project = project();
    let layout = Base::Musl.reference().replace("oci:", "").replace(":base", "");
    project.write("profile", "PATH=/bin\n");
    project
        .sh(&format!(
            "cp -r {layout} base; umoci insert --rootless --image base:base profile /etc/profile"
        ))
        .ok();

    project.build("--base oci:base");
    let ran = project.ohpack("check oci:image");
    assert!(ran.exits(1).stdout.contains("`sh -lc` does not find agent"), "{}", ran.stdout);
}

#[test]
fn a_newer_toolbox_without_exports_takes_them_off() {
    require_mirror!();
    let project = project();
    project.sh("$OHPACK build -o oci:base").ok();
    project.recipe("[[files]]\ntext = ''\nto = '/openhands/note'");
    project.build("--base oci:base");

    assert!(!project.has("/etc/profile.d/ohpack.sh"));
    assert!(!project.ohpack("inspect oci:image --json").ok().contains("/openhands/export"));
}

#[test]
fn a_command_that_the_prefix_lacks_cannot_be_exported() {
    require_mirror!();
    let project = project();
    project
        .refuses("--set \"export=['agnet']\"", &["has no command agnet", "did you mean `agent`"]);
    project.ohpack("build --set \"export=['../sh']\"").fails_with(&["a name has letters"]);
}
