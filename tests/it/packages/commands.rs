//! Commands that a program runs by a path or a plain name, and libraries that it loads.

use super::{APP, app, suggested};
use crate::build::project::{Project, require_mirror};
use crate::harness::require;

/// The package `helper`, whose command of that name is in `directory`.
fn helper(directory: &str) -> String {
    format!(
        "put {directory}/helper $'#!/bin/sh\\necho helped'; chmod +x root{directory}/helper
         PACKAGE_ARCH=amd64 package helper 1"
    )
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_dependencys_command_is_reached_by_any_path_that_leads_to_it() {
    require_mirror!();
    for (directory, main) in [
        ("/usr/sbin", r#"execl("/sbin/helper", "helper", NULL);"#),
        ("/usr/bin", r#"static char *volatile path = "/bin/helper"; execl(path, path, NULL);"#),
        ("/usr/bin", r#"return system("/bin/helper -x");"#),
        ("/usr/sbin", r#"execlp("helper", "helper", NULL);"#),
        (
            "/usr/bin",
            r#"static char *volatile bin = "/usr/bin"; char line[99];
               sprintf(line, "%s/helper -x", bin); return system(line);"#,
        ),
    ] {
        let project = app(main, &helper(directory), "'Depends: helper'");
        let built = project.ohpack("build -o oci:image");
        assert!(!built.exits(0).stderr.contains("warning"), "{main}: {}", built.stderr);
        assert_eq!(project.run("-- app"), "helped\n", "{main}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_basic_command_in_bin_is_the_shells() {
    require_mirror!();
    let project = app(r#"execl("/bin/echo", "echo", "said", NULL);"#, "", "");
    project.build("");
    assert_eq!(project.run("-- app"), "said\n");
}

#[test]
fn a_script_gets_a_command_that_every_debian_has_and_the_shell_lacks() {
    require_mirror!();
    let project = Project::with_mirror(APP);
    project.publish(
        "for name in cksum factor; do put /usr/bin/$name $'#!/bin/sh\\necho summed'; done
         chmod +x root/usr/bin/*; package coreutils 2 'Essential: yes'
         put /usr/bin/app $'#!/bin/sh\\necho a factor | cksum'; chmod +x root/usr/bin/app; package app 1",
    );
    project.build("");
    assert_eq!(project.run("-- app"), "summed\n");
    assert!(!project.has("/openhands/bin/factor"));
}

#[test]
fn what_a_library_in_a_jar_needs_is_bundled_or_named() {
    require_mirror!();
    require!("python3");
    let jar = "echo 'int puts(char *); int f() { return puts(\"\"); }' >f.c
        mkdir -p root/usr/lib; cc -shared -fPIC f.c -Wl,-soname,libdeep.so.1 -o libdeep.so.1
        cp libdeep.so.1 root/usr/lib; package libdeep1 1
        cc -shared -fPIC f.c -Wl,--no-as-needed libdeep.so.1 -o libjni.so
        mkdir -p root/usr/share/app; python3 -m zipfile -c root/usr/share/app/app.jar libjni.so";
    let project = app("", jar, "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["app.jar will not load: it needs libdeep.so.1"]);
    assert_eq!(
        suggested(&built.stderr, "bundle.optional"),
        r#"bundle.optional = ["libdeep.so.1"]"#
    );

    project.recipe(&format!("{APP}apt.available = ['libdeep1']"));
    assert!(!project.ohpack("build -o oci:image").exits(0).stderr.contains("warning"));
    assert!(project.has("/openhands/lib/libdeep.so.1"));
}
