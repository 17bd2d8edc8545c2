//! The keys that corrections are written with, and the words that programs say to the loader.

use super::{APP, app};
use crate::build::project::require_mirror;

#[test]
fn a_diversion_stands_in_for_a_program_and_can_start_it() {
    require_mirror!();
    let project = app(r#"puts(getenv("WORD"));"#, "", "");
    project.recipe(&format!("{APP}diversion = [{{ file = '/usr/bin/a*', script = 'a.sh' }}]"));
    for word in ["first", "second"] {
        project.write("a.sh", format!("oh_exec WORD={word} \"$oh_real\"\n"));
        project.build("");
        assert_eq!(project.run("-- app"), format!("{word}\n"));
    }
}

#[test]
fn a_definition_waits_for_its_file_and_an_older_lock_builds_without_what_it_recommends() {
    require_mirror!();
    let project = app("", "put /usr/share/words/first 1; package words 1", "");
    project.ohpack("lock").ok();
    project.recipe(&format!("tools = ['./words.toml']\n{APP}"));
    let wait_for = |file: &str| {
        let rest = "apt.recommended = ['words']\nbundle.include = ['/usr/share/{words,none}']";
        project.write("words.toml", format!("when = '{file}'\n{rest}"));
    };

    wait_for("/usr/bin/app");
    project.ohpack("build --locked").exits(0).says(&["/openhands/bin/app needs words"]);
    project.ohpack("lock --update").ok();
    assert!(!project.ohpack("build -o oci:image").exits(0).stderr.contains("warning"));
    assert!(project.has("/openhands/share/words/first"));

    // The file that it waits for comes with a later definition.
    wait_for("/usr/share/words/second");
    project.publish("put /usr/share/words/second 2; put /usr/share/words/first 1; package words 2");
    project
        .write("later.toml", "when = '/usr/bin/app'\nbundle.include = ['/usr/share/words/second']");
    project.ohpack("lock --update").ok();
    project.build("--set 'tools=[\"./words.toml\", \"./later.toml\"]'");
    assert!(project.has("/openhands/share/words/first"));

    wait_for("/usr/bin/other");
    project.build("");
    assert!(!project.has("/openhands/share/words/first"));
}

#[test]
fn a_program_preloads_its_own_library_and_one_that_only_reads_the_variable_is_left_alone() {
    require_mirror!();
    let library = "echo 'int getpid() { return 4242; }' >pid.c; mkdir -p root/usr/lib/application
        cc -shared pid.c -o root/usr/lib/application/libpid.so";
    let main = r#"if (getpid() == 4242) return puts("preloaded") < 0;
        if (getenv("AGAIN")) return 1;
        setenv("AGAIN", "", 1), setenv("LD_PRELOAD", "/usr/lib/application/libpid.so", 1);
        execl("/proc/self/exe", "app", NULL);"#;
    let project = app(main, library, "");
    project.build("");
    assert_eq!(project.run("-- app"), "preloaded\n");

    let project = app(r#"puts(getenv("LD_PRELOAD"));"#, library, "");
    project.build("");
    assert_eq!(project.run("-e LD_PRELOAD=/theirs.so -- app"), "/theirs.so\n");
}

#[test]
fn a_directory_that_a_script_completes_with_its_version_is_moved() {
    require_mirror!();
    let script = r#"put /usr/share/words-1.2/first hello; install -D /dev/stdin root/usr/bin/say \
        <<<$'#!/bin/sh\nwords="/usr/share/words-"; cat "${words}1.2/first"'"#;
    let project = app("", script, "");
    project.build("");
    assert_eq!(project.run("-- say"), "hello\n");
}
