//! Wrappers: they need nothing from the base, and change nothing on the way through.

use std::collections::BTreeSet;

use super::project::{Project, require_mirror};
use crate::harness::{OHPACK, run};
use crate::inspection::fixture::tar;

/// `show` prints its arguments and then its environment; `oh-show` wraps it.
fn wrapped(wrapper: &str) -> Project {
    let project = Project::with_mirror(&format!(
        "base = 'oci:base'\nprogram = [{{ from = 'show' }}]\n[[wrapper]]\nname = 'oh-show'\n{wrapper}"
    ));
    project.base(tar().dir("bare"));
    project.write(
        "show.c",
        r#"#include <stdio.h>
        int main(int argc, char **argv, char **environ) {
            for (char **it = argc > 1 ? argv + 1 : environ; *it; it++) printf("%s%c", *it, 0);
            return argc > 1 ? 3 : 0;
        }"#,
    );
    project.sh("cc show.c -o show").ok();
    project
}

fn environment(project: &Project, variables: &[&str], program: &str) -> BTreeSet<String> {
    let mut command = project.command(OHPACK);
    command.args(["run", "oci:image"]).args(variables.iter().flat_map(|pair| ["-e", pair]));
    let shown = run(command.args(["--", program])).ok();
    shown.split_terminator('\0').filter(|it| !it.starts_with("HOSTNAME=")).map(Into::into).collect()
}

#[test]
fn arguments_and_the_status_pass_unchanged() {
    require_mirror!();
    let project = wrapped(r#"exec = ['show', "it's $HOME", '']"#);
    project.build("");

    let arguments =
        ["-n", "a  b", "\"'", "$(x) `y` $z", "*", "", "line\nbreak", "A=1", "--", "é\\"];
    let ran =
        run(project.command(OHPACK).args(["run", "oci:image", "--", "oh-show"]).args(arguments));
    assert_eq!(ran.exits(3).stdout, format!("it's $HOME\0\0{}\0", arguments.join("\0")));
}

#[test]
fn the_environment_passes_unchanged_but_for_the_wrappers_own() {
    require_mirror!();
    let project = wrapped("exec = ['show']\nenv = { OURS = '$a b' }");
    project.build("");

    let odd = [
        "a.b=1",
        "1st=x y",
        "BASH_FUNC_f%%=() { :\n}",
        "EMPTY=",
        "IFS=:",
        "PS1=$ ",
        "SHLVL=4",
        "PWD=/else",
        "OPTIND=9",
        "STAR=*",
        "oh_pair=mine",
        "é=ü",
        "_=/bin/x",
        "OLDPWD=/gone",
        "FUNCNAME=f",
        "EPOCHSECONDS=1",
    ];
    for variables in [&odd[..], &[]] {
        let mut expected = environment(&project, variables, "show");
        expected.insert("OURS=$a b".into());
        assert_eq!(environment(&project, variables, "oh-show"), expected);
    }
}

#[test]
fn a_script_of_ones_own_runs_on_the_toolboxs_shell_even_with_crlf() {
    require_mirror!();
    let project = wrapped("script = 'show.sh'\nenv = { WORD = 'one' }");
    project
        .write("show.sh", "\u{feff}#!/bin/bash\r\noh_exec @PREFIX@/bin/show \"$WORD\" \"$@\"\r\n");

    project.build("");
    assert_eq!(project.ohpack("run oci:image -- oh-show two").exits(3).stdout, "one\0two\0");
}

#[test]
fn a_wrapper_without_its_program_is_refused() {
    require_mirror!();
    let project = wrapped("exec = ['shwo']");
    project.refuses("", &["ohpack.toml:6", "no program /openhands/bin/shwo"]);
    project.refuses("--set wrapper.0.exec.0=oh-show", &["would start itself"]);
}

#[test]
fn a_script_can_change_the_path() {
    require_mirror!();
    let project = wrapped("script = 'show.sh'");
    project.write("show.sh", "PATH=/mine oh_exec @PREFIX@/bin/show");

    project.build("");
    assert!(environment(&project, &[], "oh-show").contains("PATH=/mine"));
}
