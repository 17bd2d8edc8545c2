//! What a build says when it cannot be sure, and that the lines it suggests settle the matter.
//!
//! The programs keep their paths in variables, so that no instruction loads them.

use super::{APP, app, suggested};
use crate::build::project::{Project, require_mirror};

#[track_caller]
fn assert_settled_by(project: &Project, line: &str) {
    project.recipe(&format!("{APP}{line}"));
    let built = project.ohpack("build -o oci:image");
    assert!(!built.exits(0).stderr.contains("warning"), "{}", built.stderr);
}

#[test]
fn a_path_with_no_room_for_the_prefix_is_named_with_its_program() {
    require_mirror!();
    let project = app(
        r#"static char *volatile path = "/etc/apprc"; show(path);"#,
        "put /etc/apprc default",
        "",
    );
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["warning: /openhands/bin/app names /etc/apprc"]);
    project.ohpack("run oci:image -- app").exits(1);

    assert_settled_by(&project, suggested(&built.stderr, "bundle.unmoved"));
    assert_settled_by(&project, suggested(&built.stderr, "link"));
    assert_eq!(project.run("-- app"), "default\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_path_of_which_only_some_uses_were_moved_is_still_named() {
    require_mirror!();
    let main = r#"static char *volatile path = "/etc/apprc"; show("/etc/apprc"), show(path);"#;
    let project = app(main, "put /etc/apprc default", "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["/openhands/bin/app names /etc/apprc, and only some of its uses"]);
    assert_eq!(project.ohpack("run oci:image -- app").exits(1).stdout, "default\n");

    assert_settled_by(&project, suggested(&built.stderr, "link"));
    assert_eq!(project.run("-- app"), "default\ndefault\n");
}

#[test]
fn a_default_whose_name_is_joined_to_etc_at_run_time_is_named() {
    require_mirror!();
    let main = r#"static char *volatile etc = "/etc", *volatile name = "application.conf", path[99];
                  sprintf(path, "%s/%s", etc, name), show(path);"#;
    let project = app(main, "put /etc/application.conf default", "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["/openhands/bin/app names /etc/application.conf in two parts"]);

    assert_settled_by(&project, suggested(&built.stderr, "link"));
    assert_eq!(project.run("-- app"), "default\n");
}

#[test]
fn a_command_whose_interpreter_no_package_has_is_named() {
    require_mirror!();
    let project =
        app("", "put /usr/bin/extra '#!/usr/bin/absent'; chmod +x root/usr/bin/extra", "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["/openhands/bin/extra runs on /usr/bin/absent", "[apt], available"]);
    assert_settled_by(&project, suggested(&built.stderr, "bundle.unmoved"));
}

#[test]
fn a_plug_in_that_lacks_a_library_is_named_and_does_not_stop_the_build() {
    require_mirror!();
    let project = app(
        "",
        "mkdir -p root/usr/lib/app; cc -shared -x c /dev/null -o libabsent.so
         cc -shared -x c /dev/null -Wl,--no-as-needed -L. -labsent -o root/usr/lib/app/plug.so",
        "",
    );
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["/openhands/lib/app/plug.so will not load", "libabsent.so"]);
    assert_settled_by(&project, suggested(&built.stderr, "bundle.optional"));
}
