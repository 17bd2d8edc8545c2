//! What a package reaches, and how each path to it is moved.

use super::{APP, app};
use crate::build::project::{assert_holds, require_mirror};

#[test]
fn defaults_move_and_the_machines_files_stay_and_why_tells_which() {
    require_mirror!();
    let project = app(
        r#"show("/etc/application.conf"); show("/etc/passwd");"#,
        "put /etc/application.conf default; put /etc/passwd packaged",
        "",
    );
    project.build("");
    assert!(project.run("-- app").starts_with("default\nroot:"));

    let why = project.ohpack("why oci:image /openhands/bin/app").ok();
    assert_holds(&why, "/etc/application.conf -> /openhands/");
    assert!(!why.contains("passwd"), "{why}");
}

#[test]
fn a_recipe_turns_a_relocation_off() {
    require_mirror!();
    let project = app(r#"show("/usr/share/words/first");"#, "put /usr/share/words/first ours", "");
    project.write("theirs", "theirs\n");
    let run = || project.run("-v ./theirs:/usr/share/words/first -- app");
    project.build("");
    assert_eq!(run(), "ours\n");

    project.recipe(&format!("{APP}bundle.unmoved = ['/usr/share/words']"));
    project.build("");
    assert_eq!(run(), "theirs\n");
}

#[test]
fn a_path_that_the_compiler_broke_into_constants_is_moved() {
    require_mirror!();
    let main = r#"show(strcpy(malloc(99), "/etc/app/first"));
                  show(strcpy(malloc(99), "/usr/share/application/second"));"#;
    let project = app(main, "put /etc/app/first 1; put /usr/share/application/second 2", "");
    project.build("");
    assert_eq!(project.run("-- app"), "1\n2\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_path_with_no_room_for_the_prefix_gets_a_new_string() {
    require_mirror!();
    let main = r#"char *volatile etc = "/etc", *volatile name = "application.conf", path[99];
                  show("/etc/apprc"), sprintf(path, "%s/%s", etc, name), show(path);"#;
    let project = app(main, "put /etc/apprc 1; put /etc/application.conf 2", "");
    assert!(!project.ohpack("build -o oci:image").exits(0).stderr.contains("warning"));
    assert_eq!(project.run("-- app"), "1\n2\n");

    let why = project.ohpack("why oci:image /openhands/bin/app").ok();
    assert_holds(&why, "/etc/apprc -> /openhands/etc/apprc");
}

#[test]
fn a_helper_script_brings_its_interpreter_and_what_its_text_names() {
    require_mirror!();
    let project = app(
        r#"execl("/usr/bin/helper-script", "helper", NULL); return 1;"#,
        "install -D /bin/busybox root/usr/lib/shell/ash; package shell 1
         put /usr/share/words/first hello; package words 1
         put /usr/bin/helper-script $'#!/usr/lib/shell/ash\\ncat /usr/share/words/first'
         put /usr/bin/unrelated '#!/bin/sh'; chmod +x root/usr/bin/*
         package helper 1 'Depends: shell, words'",
        "'Depends: helper'",
    );
    project.build("");
    assert_eq!(project.run("-- app"), "hello\n");
    assert!(!project.has("/openhands/bin/unrelated"));

    let why = project.ohpack("why oci:image /openhands/bin/helper-script").ok();
    assert_holds(&why, "/usr/share/words/first -> /openhands/share/words/first");
}

/// Through a second metapackage, since any package without commands brings those of the next.
#[test]
fn a_metapackage_gives_its_dependencys_commands_under_their_registered_names() {
    require_mirror!();
    let project = app(
        r#"return system("echo started");"#,
        "package inner 1 'Depends: app'; package meta 1 'Depends: inner'
         put /DEBIAN/postinst $'#!/bin/sh\\nupdate-alternatives --install /usr/bin/other other /usr/bin/app 5'
         chmod +x root/DEBIAN/postinst",
        "",
    );
    project.build("--set apt.packages.0=meta");
    assert_eq!(project.run("-- other"), "started\n");
}

#[test]
fn the_shell_prefers_a_packages_commands_and_keeps_the_rest_of_its_own() {
    require_mirror!();
    let copies = "mkdir -p root/usr/bin
        for name in sed setsid su tr; do put /usr/bin/$name $'#!/bin/sh\\necho packaged'; done
        chmod +x root/usr/bin/*";
    let project = app("", copies, "");
    project.build("");
    let printed = project.run("-- sh -c 'sed; tr; seq 1; sleep 0; sync; echo a | tac'");
    assert_eq!(printed, "packaged\npackaged\n1\na\n");
}

#[test]
fn an_index_stands_for_what_an_install_script_would_write() {
    require_mirror!();
    let project = app(
        r#"show("/usr/lib/application/index");"#,
        "put /usr/lib/application/a.list a; put /usr/lib/application/b.list b",
        "",
    );
    let index = |pattern: &str| {
        let path = "/usr/lib/application/index";
        project.recipe(&format!("{APP}[[index]]\npath = '{path}'\nconcatenate = ['{pattern}']"));
    };
    index("/usr/lib/application/*.list");
    project.build("");
    assert_eq!(project.run("-- app"), "a\n\nb\n\n");

    index("/usr/lib/application/*.none");
    project.refuses("", &["ohpack.toml:3", "nothing matches"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_command_with_a_short_path_can_be_started_by_that_path() {
    require_mirror!();
    let helper = "put /usr/bin/m4 $'#!/bin/sh\\necho helped'; chmod +x root/usr/bin/m4";
    let project = app(r#"return execl("/usr/bin/m4", "m4", NULL);"#, helper, "");
    project.build("");
    assert_eq!(project.run("-- app"), "helped\n");
}

#[test]
fn a_directory_that_the_machines_files_are_joined_to_stays() {
    require_mirror!();
    let main = r#"char *volatile etc = "/etc", *volatile names[] = {"passwd", "application.conf"}, path[99];
                  sprintf(path, "%s/%s", etc, names[0]), show(path);"#;
    let project = app(main, "put /etc/application.conf default", "");
    project.ohpack("build -o oci:image").exits(0).says(&["in two parts"]);
    assert!(project.run("-- app").starts_with("root:"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_machines_files_are_the_bases_whatever_name_is_added_to_a_moved_directory() {
    require_mirror!();
    let main = r#"char *volatile etc = "/etc", *volatile own = "application.conf", path[99];
                  sprintf(path, "%s/%s", etc, own), show(path);
                  sprintf(path, "%s/%s", etc, getenv("NAME")), show(path);"#;
    let project = app(main, "put /etc/application.conf default", "");
    project.write("theirs", "theirs\n");
    project.build("");
    for name in ["hosts", "passwd", "timezone"] {
        let printed = project.run(&format!("-v ./theirs:/etc/{name} -e NAME={name} -- app"));
        assert_eq!(printed, "default\ntheirs\n", "{name}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_that_joins_etc_to_a_machines_file_keeps_etc() {
    require_mirror!();
    let project = app("", "", "");
    let source = r#"int printf(const char *, ...);
        int main(void) { printf("%s/%s ", "/etc", "own.conf"); printf("%s/%s", "/etc", "hosts"); }"#;
    project.write("joiner.c", source);
    project.publish("put /etc/own.conf 1; mkdir -p root/usr/bin; cc joiner.c -o root/usr/bin/app; package app 2");
    project.build("");
    assert_eq!(project.run("-- app"), "/openhands/etc/own.conf /etc/hosts");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_path_that_only_starts_like_a_packages_stays_the_bases() {
    require_mirror!();
    let main = r#"show(strcpy(malloc(99), "/usr/share/appliance/first"));"#;
    let project = app(main, "put /usr/share/application/first ours", "");
    project.write("theirs", "theirs\n");
    project.build("");
    assert_eq!(project.run("-v ./theirs:/usr/share/appliance/first -- app"), "theirs\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn two_paths_that_share_their_first_constant_move_together_or_not_at_all() {
    require_mirror!();
    let main = r#"show(strcpy(malloc(99), "/usr/share/application/a"));
                  show(strcpy(malloc(99), "/usr/share/appliance/bcd"));"#;
    let project = app(main, "put /usr/share/application/a 1; put /usr/share/appliance/bcd 2", "");
    project.build("");
    assert_eq!(project.run("-- app"), "1\n2\n");

    project.recipe(&format!("{APP}bundle.unmoved = ['/usr/share/appliance']"));
    project
        .ohpack("build -o oci:image")
        .exits(0)
        .says(&["/usr/share/application", "shares its bytes"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_embedded_interpreter_is_given_the_prefix_for_that_of_its_build() {
    require_mirror!();
    let main = r#"char *volatile setting[] = {"first", "EXEC_PREFIX", "/usr"}, path[99];
                  sprintf(path, "%s/lib/%s/%s", setting[2], "language", setting[0]), show(path);"#;
    let project = app(main, "put /usr/lib/language/first module", "");
    project.build("");
    assert_eq!(project.run("-- app"), "module\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_shared_directory_is_moved_when_the_compiler_broke_it_into_constants() {
    require_mirror!();
    let main = r#"char *volatile path = strcpy(malloc(99), "/usr/share"), *volatile tail = "/application/first";
                  show(strcat(path, tail));"#;
    let project = app(main, "put /usr/share/application/first 1", "");
    project.build("");
    assert_eq!(project.run("-- app"), "1\n");
}

#[test]
fn a_compiled_module_comes_with_the_code_that_depends_on_it_and_without_its_commands() {
    require_mirror!();
    let more = "put /usr/lib/language/compiled.module 1; put /usr/bin/extra 1
        PACKAGE_ARCH=$(dpkg --print-architecture) package compiled 1
        put /usr/lib/language/plain.module 2; package plain 1 'Depends: compiled'";
    let project = app("", more, "'Depends: plain'");
    project.build("");
    assert!(project.has("/openhands/lib/language/compiled.module"));
    assert!(!project.has("/openhands/bin/extra"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_string_that_is_the_tail_of_a_moved_path_keeps_its_text() {
    require_mirror!();
    let main = r#"show("/etc/application.conf"), puts("/application.conf");"#;
    let project = app(main, "put /etc/application.conf default", "");
    project.build("");
    assert_eq!(project.run("-- app"), "default\n/application.conf\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_packages_directory_that_is_joined_to_usr_is_found() {
    require_mirror!();
    let main = r#"static char *volatile prefix = "/usr"; char path[99];
                  sprintf(path, "%s/share/app/data", prefix), show(path);"#;
    let project = app(main, "put /usr/share/app/data found", "");
    project.build("");
    assert_eq!(project.run("-- app"), "found\n");
}
