//! Paths in a package's scripts, bytecode and jars.

use super::app;
use crate::build::project::{assert_holds, require_mirror};

#[test]
fn a_path_among_the_arguments_of_an_interpreter_is_moved() {
    require_mirror!();
    let more = "put /usr/share/language/start 'echo started'
        put /usr/bin/script '#!/bin/sh /usr/share/language/start'; chmod +x root/usr/bin/script";
    let project = app("", more, "");
    project.build("");
    assert_eq!(project.run("-- script"), "started\n");
}

#[test]
fn a_script_finds_commands_in_bin_and_those_that_a_metapackage_chose() {
    require_mirror!();
    let more =
        "put /usr/bin/engine $'#!/bin/sh\\necho $1'; chmod +x root/usr/bin/*; package engine 1
        package default-engine 1 'Depends: engine'
        put /usr/bin/script $'#!/bin/sh\\nRUN=/bin/engine\\n$RUN 1; /usr/bin/engine 2'
        chmod +x root/usr/bin/script";
    let project = app("", more, "'Depends: default-engine'");
    project.build("");
    assert_eq!(project.run("-- script"), "1\n2\n");
}

#[test]
fn a_shared_directory_is_moved_only_where_a_text_names_something_of_its_own_in_it() {
    require_mirror!();
    let more = r#"put /usr/share/words/first hello; package words 1
        put /usr/bin/own $'#!/bin/sh\ncd "/usr/share" && cat "words"/first'
        put /usr/bin/other $'#!/bin/sh\necho "/usr/share"'; chmod +x root/usr/bin/*"#;
    let project = app("", more, "'Depends: words'");
    project.build("");
    assert_eq!(project.run("-- sh -c 'own; other'"), "hello\n/usr/share\n");
}

#[test]
fn a_variable_may_stand_for_the_architectures_directory() {
    require_mirror!();
    let more = r#"put "/usr/lib/$(cc -print-multiarch)/language/first" hello
        put /usr/bin/script $'#!/bin/sh\ncat /usr/lib/${1}/language/first; echo /usr/lib/${2}/other'
        chmod +x root/usr/bin/script"#;
    let project = app("", more, "");
    project.build("");
    assert_eq!(project.run("-- script '*-gnu' x"), "hello\n/usr/lib/x/other\n");
}

#[test]
fn bytecode_is_moved_and_a_format_with_checksums_is_not() {
    require_mirror!();
    let main = r#"char path[99] = "", *volatile names[] = {"/usr/lib/language/code", "/usr/lib/language/zip"};
        for (int it = 0; it < 2; it++) {
            FILE *file = fopen(names[it], "r");
            fseek(file, 3, SEEK_SET), fgets(path, 99, file), it ? puts(path) : (show(path), 0);
        }"#;
    let more = r"put /usr/lib/language/first module
        printf 'BC\0/usr/lib/language/first' >root/usr/lib/language/code
        printf 'PK\0/usr/lib/language/first' >root/usr/lib/language/zip";
    let project = app(main, more, "");
    project.build("");
    assert_eq!(project.run("-- app"), "module\n/usr/lib/language/first\n");
}

#[test]
fn a_jars_class_path_is_moved_unless_it_is_signed() {
    require_mirror!();
    let more = r"put /usr/share/java/library.jar damaged; package library 1
        mkdir -p META-INF root/usr/share/java; echo code >Main.class
        printf 'Class-Path: near.jar /usr/sha\r\n re/java/library.jar\r\n\r\n' >META-INF/MANIFEST.MF
        python3 -m zipfile -c root/usr/share/java/plain.jar META-INF Main.class
        touch META-INF/KEY.SF
        python3 -m zipfile -c root/usr/share/java/signed.jar META-INF Main.class";
    let project = app("", more, "'Depends: library'");
    project.build("");

    let read = |jar: &str| {
        project.run(&format!(
            "-- busybox unzip -p /openhands/share/java/{jar} META-INF/MANIFEST.MF Main.class"
        ))
    };
    assert_eq!(
        read("plain.jar"),
        "Class-Path: near.jar /openhands/share/java/library.jar\r\n\r\ncode\n"
    );
    assert_holds(&read("signed.jar"), "near.jar /usr/sha\r\n");
}

#[test]
fn a_payload_behind_a_first_line_keeps_its_offsets() {
    require_mirror!();
    let more = r#"archive() {
            put $1 ''; printf '%-63s\n\0payload' "$2"$'\ntail -c +66 "$0"; echo " $*"; exit' >root$1
            chmod +x root$1
        }
        archive /usr/bin/tight '#!/bin/sh'; archive /usr/bin/roomy '#!/usr/bin/env      sh'
        archive /usr/share/java/tool.jar '#!/bin/sh'; cp root/usr/share/java/tool.jar ."#;
    let project = app("", more, "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["/openhands/share/java/tool.jar keeps its interpreter /bin/sh"]);

    assert_eq!(project.run("-- tight 'a b'"), "payload a b\n");
    assert_eq!(project.run("-- roomy"), "payload \n");
    assert!(project.has("/openhands/bin.real/tight") && !project.has("/openhands/bin.real/roomy"));
    assert_eq!(project.cat("/openhands/share/java/tool.jar"), project.read("tool.jar"));
}

#[test]
fn a_file_is_moved_although_an_earlier_package_reaches_it_first() {
    require_mirror!();
    let more = "put /usr/share/modules/second /usr/share/words/first; put /usr/share/words/first 1
        put /usr/share/modules/third 'run helper'; package later 1 'Depends: helper'
        put /usr/bin/helper 1; PACKAGE_ARCH=$(dpkg --print-architecture) package helper 1
        put /usr/share/modules/first 1";
    let project = app(r#"return access("/usr/share/modules", R_OK);"#, more, "");
    project.recipe("apt.packages = ['app', 'later']");
    project.build("");
    assert_eq!(project.cat("/openhands/share/modules/second"), "/openhands/share/words/first\n");
    assert!(project.has("/openhands/bin/helper"));
}
