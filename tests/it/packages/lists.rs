//! Real packages, one of each kind of difficulty. `make packages` tries all of the lists.

use crate::harness::bases::Base;
use crate::harness::{Case, OHPACK, project, require, run};

const QUICK: &str = "bison gawk graphviz php-cli ruby tcl zsh";

#[test]
#[ignore = "slow"]
fn real_packages_work_by_their_names_alone_on_scratch_and_on_musl() {
    require!("apt-get", "runc", "umoci", "busybox", "musl-gcc");
    for base in [Base::Scratch, Base::Musl] {
        let mut script = Case::with_shared_cache().command(project("tests/packages/try.sh"));
        script.current_dir(project("tests/packages")).env("OHPACK", OHPACK);
        script.args(["--together", "--base", &base.reference(), "--only", QUICK]);
        let table = run(script.args(["common.tsv", "varied.tsv"])).ok();
        assert!(table.contains("| together | pass |"), "{table}");
    }
}

#[test]
#[ignore = "slow"]
fn the_common_triggers_make_indexes_that_their_programs_read() {
    require!("runc");
    let mut script = Case::with_shared_cache().command(project("tests/packages/try.sh"));
    script.current_dir(project("tests/packages")).env("OHPACK", OHPACK);
    let table = run(script.args(["--together", "triggers.tsv"])).ok();
    assert!(table.contains("| together | pass |") && table.contains("| 0 |"), "{table}");
}

#[test]
#[ignore = "slow"]
fn a_window_shows_its_text_and_pdflatex_writes_a_file() {
    require!("runc");
    let mut script = Case::with_shared_cache().command(project("tests/packages/try.sh"));
    script.current_dir(project("tests/packages")).env("OHPACK", OHPACK);
    let table = run(script.args(["--only", "xvfb texlive-latex-base", "sandbox.tsv"])).ok();
    assert_eq!(table.matches("| pass |").count(), 2, "{table}");
}

#[test]
#[ignore = "slow"]
fn the_recipes_that_people_start_with_build_without_a_warning() {
    let case = Case::with_shared_cache();
    case.ohpack("init").ok();
    for recipe in [case.path("ohpack.toml"), project("recipes/toolbox.toml")] {
        let ran = case.ohpack(&format!("build {recipe:?}"));
        assert!(!ran.exits(0).stderr.contains("warning"), "{}", ran.stderr);
    }
}
