//! The apt source, against a small signed repository.

use super::project::{Project, assert_holds, require_mirror};
use super::server::{SECRET, assert_builds_without_leaking, serve};
use crate::harness::require;

pub const GREETING: &str = "apt.packages = ['greeting']\n";
pub const VERSION: &str = "/openhands/share/greeting/version";

#[test]
fn only_what_is_reached_is_shipped_with_its_licence_and_its_data() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['app']");
    project.write("word.c", r#"const char *path(void) { return "/usr/share/words/first"; }"#);
    project.write(
        "app.c",
        r#"#include <stdio.h>
           const char *path(void);
           int main(void) { char line[9]; fputs(fgets(line, 9, fopen(path(), "r")), stdout); }"#,
    );
    project.publish(
        "put /usr/share/words/first hello; put /usr/share/doc/words/copyright free; package words 1
         put /usr/share/unused/file ''; package unused 1
         mkdir -p root/usr/lib; cc -shared -fPIC word.c -o libword.so; cp libword.so root/usr/lib
         put /usr/share/doc/libword/copyright free
         CODEC=zstd package libword 2:1.0+b1 'Depends: words' 'Source: word (2:1.0)'
         mkdir -p root/usr/bin; cc app.c -L. -lword -o root/usr/bin/app
         put /usr/share/doc/app/copyright free; put /usr/share/doc/app/README ''
         put /usr/share/man/man1/app.1 ''
         put /DEBIAN/postinst \"#!/bin/sh\ntouch $PWD/script-ran\"; chmod +x root/DEBIAN/postinst
         CODEC=xz package app 1~rc1 'Depends: libword, unused'",
    );

    project.build("");
    assert_eq!(project.run("-- app"), "hello\n");
    let paths = project.ohpack("ls -R oci:image").ok();
    for package in ["app", "libword", "words"] {
        assert_holds(&paths, &format!("/{package}/copyright"));
    }
    for unwanted in ["README", "app.1", "unused"] {
        assert!(!paths.contains(unwanted), "{paths}");
    }
    assert!(!project.path("script-ran").exists());

    let records = project.sh("$OHPACK extract oci:image out; cat out/openhands/.ohpack/*").ok();
    assert_holds(&records, r#""source_version":"2:1.0""#);
    assert_holds(&project.ohpack("why oci:image /openhands/bin/app").ok(), "/openhands/lib/ld.so");
}

#[test]
fn updates_and_security_fixes_win_unless_a_version_is_asked_for() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    for (suite, version) in [("trixie-updates", "1.1"), ("trixie-security", "1.2")] {
        project.publish(&format!("SUITE={suite} greeting {version}"));
        project.build("");
        assert_eq!(project.cat(VERSION).trim(), version);
    }

    project.build("--set apt.packages.0=greeting=1.0");
    assert_eq!(project.cat(VERSION), "1.0\n");
}

#[test]
fn a_mirror_must_be_signed_by_the_keyring() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.build("");

    project.sh("mv keyring.gpg earlier.gpg; rm -r gnupg").ok();
    project.publish("");
    project.refuses(
        "--set apt.keyring=earlier.gpg",
        &["signed with a key that", "earlier.gpg lacks", "`keyring`"],
    );
    project.refuses("--set apt.keyring=nowhere.gpg", &["nowhere.gpg", "missing"]);

    project.sh("cd mirror/dists/trixie; sed -n '/^Suite/,/arm64.Packages/p' InRelease >Release; rm InRelease").ok();
    project.refuses("", &["signed"]);
}

#[test]
fn an_armoured_keyring_works_under_any_name() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.sh("gpg --homedir gnupg --no-autostart --armor --export >'mirror key'").ok();

    project.build("--set 'apt.keyring=mirror key'");
    assert_eq!(project.cat(VERSION), "1.0\n");
}

#[test]
fn a_package_that_differs_from_its_hash_is_refused() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.sh("sed -i 's/\\x001.0$/\\x006.6/' mirror/pool/trixie/greeting_1.0_all.deb").ok();
    project.refuses("", &["greeting 1.0", "has the hash"]);
}

#[test]
fn unknown_packages_suites_and_mirrors_are_named() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting', 'greting']");
    project.refuses("", &["ohpack.toml:2:29", "greting"]);

    project.recipe(GREETING);
    project.refuses("--set apt.packages.0=greeting=9", &["'9'", "greeting"]);
    project.refuses("--set apt.suite=nonesuch", &["nonesuch", "`suite`"]);
    project.refuses("--set apt.mirror=nowhere", &["nowhere", "neither a URL nor a directory"]);
}

#[test]
fn a_conflict_is_explained() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['app', 'greeting']");
    project.publish("package app 1 'Depends: helper'; package helper 1 'Breaks: greeting (<< 2)'");
    project.refuses("", &["app 1 needs helper", "helper 1 conflicts with greeting (<< 2)"]);
}

#[test]
fn backports_are_read_and_taken_only_when_a_package_names_them() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting', 'app/trixie-backports']");
    project.publish(
        r"SUITE=trixie-backports greeting 2.0; SUITE=trixie-backports package app 2
          mkdir -p mirror/dists/trixie-backports
          printf 'NotAutomatic: yes\nButAutomaticUpgrades: yes\n' >mirror/dists/trixie-backports/fields",
    );
    project.build("");
    assert_eq!(project.cat(VERSION), "1.0\n");
    project.build("--set apt.packages.0=greeting/trixie-backports");
    assert_eq!(project.cat(VERSION), "2.0\n");
}

#[test]
fn locking_again_keeps_a_pin_beside_which_there_is_a_newer_version() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.ohpack("lock").ok();
    project.publish("SUITE=trixie-security greeting 1.2; package app 1");

    project.recipe("apt.packages = ['greeting', 'app']");
    project.ohpack("lock").ok();
    assert_holds(&project.read("ohpack.lock"), r#"name = "greeting", version = "1.0""#);
    project.ohpack("lock --update").ok();
    assert_holds(&project.read("ohpack.lock"), r#"name = "greeting", version = "1.2""#);
}

#[test]
fn a_locked_build_needs_no_index_and_no_keyring() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.ohpack("lock").ok();
    project.sh("rm -r cache keyring.gpg mirror/dists").ok();
    project.build("--locked");
    assert_eq!(project.cat(VERSION), "1.0\n");
}

#[test]
fn no_program_is_run_and_the_hosts_apt_state_is_left_alone() {
    require_mirror!();
    require!("strace");
    let project = Project::with_mirror(GREETING);
    project.sh("strace -f --seccomp-bpf -e trace=%file -o calls $OHPACK build").ok();

    let calls = project.read("calls");
    let writes = |call: &&str| {
        ["O_WRONLY", "O_RDWR", "mkdir", "rename", "unlink"].iter().any(|it| call.contains(it))
    };
    let (on_host, ours): (Vec<&str>, Vec<&str>) = calls
        .lines()
        .filter(writes)
        .partition(|call| call.contains("\"/var/") || call.contains("\"/etc/"));
    assert_eq!(on_host, [""; 0]);
    assert!(ours.iter().any(|call| call.contains("apt-indexes")));
    assert_eq!(calls.matches("execve(").count(), 1);
}

#[test]
fn a_mirrors_password_is_used_and_kept_nowhere() {
    require_mirror!();
    require!("strace");
    let project = Project::with_mirror("");
    let url = serve(project.path("mirror"));
    project.recipe(&format!("{GREETING}apt.mirror = '{url}'"));

    assert_builds_without_leaking(&project);
    assert_eq!(project.cat(VERSION), "1.0\n");

    project.recipe(&format!("{GREETING}apt.mirror = '{}'", url.replace("builder", "stranger")));
    assert!(!project.ohpack("lock --update").fails_with(&["401"]).stderr.contains(SECRET));
}

#[test]
fn the_log_shows_requests_downloads_and_cache_hits_without_the_password() {
    require_mirror!();
    let project = Project::with_mirror("");
    let recipe = format!("{GREETING}apt.mirror = '{}'", serve(project.path("mirror")));
    project.recipe(&recipe);
    let first = project.ohpack("build -v");
    first.exits(0).says(&[
        "trixie/InRelease: 200",
        "the cache has 0 of",
        "downloading greeting 1.0",
    ]);
    assert!(!first.stderr.contains(SECRET));

    project.ohpack("lock").ok();
    project.recipe(&format!("{recipe}\nname = 'another'"));
    let second = project.ohpack("build -v");
    second.exits(0).says(&["pins from ohpack.lock", "apt: the cache has"]);
    assert!(!second.stderr.contains("downloading") && !second.stderr.contains("InRelease"));
}
