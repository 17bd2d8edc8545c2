//! `[[program]]`: kinds of ELF file, and what a base can do to one.

use super::project::{Project, assert_holds, files, require_mirror};
use crate::harness::bases::Base;
use crate::harness::require;
use crate::inspection::fixture::tar;

pub const APP: &str = "[[program]]\nfrom = 'app'\n";

const HEADERS: &str = "#include <netdb.h>\n#include <pthread.h>\n#include <pwd.h>\n\
    #include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n";

/// A project in which `command` has compiled `app.c`, whose `main` has this body.
fn compiled(recipe: &str, body: &str, command: &str) -> Project {
    let project = Project::with_mirror(recipe);
    project.write("app.c", format!("{HEADERS}int main(int argc, char **argv) {{ {body} }}"));
    project.sh(command).ok();
    project
}

#[test]
fn a_program_can_execute_itself_and_read_its_payload() {
    require_mirror!();
    let body = r#"char payload[8] = "";
        if (argc == 1) execl("/proc/self/exe", "app", "again", NULL);
        FILE *self = fopen("/proc/self/exe", "r");
        fseek(self, -7, SEEK_END);
        printf("%ld ", ftell(self));
        puts(fgets(payload, 8, self));"#;
    let project = compiled(APP, body, "cc app.c -o app; printf payload >>app");

    project.build("");
    assert_eq!(project.run("-- app"), project.sh("./app").ok());
}

#[test]
fn the_bases_loader_settings_and_the_working_directory_are_ignored() {
    require_mirror!();
    let body = r#"printf("%s %s\n", getenv("LD_LIBRARY_PATH"), getenv("LD_PRELOAD"));"#;
    let project = compiled(APP, body, "cc app.c -o app -Wl,-rpath,:.:/lib:/work");
    let mut base = tar().file("etc/ld.so.preload", "/lib/libc.so.6\n");
    for directory in ["work", "lib", "usr/lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"] {
        base = base.file(format!("{directory}/libc.so.6"), "not a library");
    }
    project.base(base);

    project.build("--base oci:base");
    let variables =
        "-e LD_LIBRARY_PATH=:/lib -e LD_PRELOAD=/lib/libc.so.6 -e LD_AUDIT=/lib/libc.so.6";
    let ran = project.ohpack(&format!("run oci:image -w /work {variables} -- app"));
    assert_eq!((&*ran.ok(), &*ran.stderr), (":/lib /lib/libc.so.6\n", ""));
}

#[test]
fn users_and_hosts_are_found_whatever_nsswitch_says() {
    require_mirror!();
    let body = r#"printf("%s %s\n", getpwuid(7)->pw_name, gethostbyname("localhost")->h_name);
        fflush(stdout);
        pthread_exit(NULL);"#;
    let project = compiled(APP, body, "cc app.c -o app");
    let base = tar().file("etc/passwd", "seven:x:7:7::/:/bin/sh\n");

    for base in [base.clone(), base.file("etc/nsswitch.conf", "passwd: sss\nhosts: mdns4\n")] {
        project.base(base);
        project.build("--base oci:base");
        assert_eq!(project.run("-- app"), "seven localhost\n");
    }
}

#[test]
fn static_programs_are_left_alone() {
    require_mirror!();
    for flag in ["-static", "-static-pie"] {
        let project = compiled(APP, r#"puts("alone");"#, &format!("cc {flag} app.c -o app"));
        project.sh("rm -r mirror").ok();

        project.build("");
        assert_eq!(project.run("-- app"), "alone\n");
        project.sh("$OHPACK cat oci:image /openhands/bin/app | cmp - app").ok();
    }
}

#[test]
fn a_program_without_sections_is_bundled() {
    require_mirror!();
    let erase =
        "for at in 40 44 60; do dd if=/dev/zero of=app bs=1 seek=$at count=4 conv=notrunc; done";
    let project = compiled(APP, r#"puts("bare");"#, &format!("cc app.c -o app; {erase}"));

    project.build("");
    assert_eq!(project.run("-- app"), "bare\n");
}

#[test]
fn a_musl_program_needs_a_sysroot_with_its_loader() {
    require_mirror!();
    require!("musl-gcc");
    let project = compiled(APP, r#"puts("musl");"#, "musl-gcc app.c -o app");
    project.refuses("", &["app", "musl", "sysroot"]);

    project.sh("mkdir -p root/lib; cp -L /lib/ld-musl-*.so.1 root/lib").ok();
    project.build("--set program.0.sysroot=root");
    assert_eq!(project.run("-- app"), "musl\n");
}

#[test]
fn what_is_no_whole_program_for_this_platform_is_refused_by_name() {
    require_mirror!();
    let project = compiled(APP, "", "cc app.c -o whole; cp whole app");
    let other = if cfg!(target_arch = "aarch64") { "linux/amd64" } else { "linux/arm64" };
    project.refuses(&format!("--platform {other}"), &["app", "is built for"]);

    for length in [0, 3, 17, 64, 200, 1000, 5000] {
        project.sh(&format!("head -c {length} whole >app")).ok();
        project.refuses("", &["ohpack.toml:3", "app"]);
    }
    project.write("app", "#!/bin/sh\n");
    project.refuses("", &["not an ELF program", "[[files]]"]);
}

#[test]
fn elf_files_that_are_data_stay_as_they_are() {
    require_mirror!();
    let recipe = format!("apt.packages = ['samples']\n{}", files("data", "/openhands/data"));
    let project = compiled(&recipe, "", "mkdir data; cc app.c -o data/program");
    project.publish(
        "cc -c app.c -o data/object.o; head -c 300 data/program >data/truncated
         mkdir -p root/usr/share/samples; cp data/{object.o,truncated} root/usr/share/samples; package samples 1",
    );

    project.build("");
    project
        .sh("$OHPACK extract oci:image out; diff -r data out/openhands/data
             diff -r -x program data out/openhands/share/samples")
        .ok();
}

#[test]
fn another_prefix_works_and_the_usual_one_is_nowhere_in_it() {
    require_mirror!();
    require!("umoci", "musl-gcc");
    let recipe = format!("wrapper = [{{ name = 'oh-app', exec = ['app'] }}]\n{APP}");
    let project = compiled(&recipe, "puts(argv[0]);", "cc app.c -o app");

    for prefix in ["/t", "/opt/tools"] {
        project.build(&format!("--set prefix={prefix} --base {}", Base::Musl.reference()));
        assert_holds(&project.run("-- oh-app"), &format!("{prefix}/bin/app"));
        project.sh("rm -rf out; $OHPACK extract oci:image out").ok();
        assert_eq!(project.sh("grep -rl /openhands out").exits(1).stdout, "");
    }
}
