//! The shape of `src/`: nine folders, imports that run one way, and one front end.

mod paths;
mod rules;

use crate::harness::project;
use rules::{Files, violations};

#[test]
fn the_source_keeps_to_the_rules() {
    let root = project("src");
    let mut files = Files::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&root).unwrap().display().to_string();
            let bytes = std::fs::read(entry.path()).unwrap();
            files.insert(name, String::from_utf8_lossy(&bytes).into_owned());
        }
    }
    assert!(files.contains_key("cli/mod.rs"));

    let found = violations(&files);
    assert!(found.is_empty(), "{found:#?}");
}

fn check(files: &[(&str, &str)]) -> Vec<String> {
    let files = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    violations(&files).into_iter().collect()
}

#[test]
fn an_import_that_points_down_is_found_however_it_is_spelled() {
    let spellings = [
        "use crate::build::B;",
        "use crate::{support::S, build::{self, B as C}};",
        "use super::super::build::*;",
        "fn f() { println!(\"{}\", crate::build::name::<u8>()); }",
        "mod tests { use super::super::super::build; }",
    ];
    for source in spellings {
        let found = check(&[("oci/a.rs", source), ("build/mod.rs", ""), ("support/mod.rs", "")]);
        assert_eq!(found, ["oci/a.rs imports build"], "{source}");
    }
}

#[test]
fn imports_that_point_up_comments_and_strings_are_no_violation() {
    let source =
        "use crate::oci::A; // crate::cli::run\nconst S: &str = \"std::env::var clap::Args\";";
    let files = [("build/a.rs", source), ("oci/mod.rs", ""), ("cli/mod.rs", ""), ("lib.rs", "")];
    assert_eq!(check(&files), [""; 0]);
}

#[test]
fn a_circle_is_found_at_any_depth_and_of_any_length() {
    let files = [
        ("oci/x/a/deep.rs", "use crate::oci::x::b::B;"),
        ("oci/x/b.rs", "fn f() { super::c::g() }"),
        ("oci/x/c.rs", "use super::a;"),
        ("oci/x/d.rs", "use super::{a, b, c};"),
    ];
    assert_eq!(check(&files), ["oci/x has a circle: a, b, c"]);
}

#[test]
fn a_re_export_hides_no_circle() {
    let files = [
        ("oci/mod.rs", "pub use a::A; pub use self::b::Inner as B;"),
        ("oci/a.rs", "use super::B;"),
        ("oci/b.rs", "use crate::oci::A;"),
    ];
    assert_eq!(check(&files), ["oci has a circle: a, b"]);
}

#[test]
fn a_child_may_use_what_its_parent_defines() {
    let files =
        [("oci/mod.rs", "use a::A; pub struct Shared;"), ("oci/a.rs", "use super::Shared;")];
    assert_eq!(check(&files), [""; 0]);
}

#[test]
fn clap_and_the_environment_belong_to_the_front_end() {
    let cases = [
        ("#[derive(clap::Args)] struct A;", "uses clap"),
        ("use clap::Parser;", "uses clap"),
        ("fn f() { std::env::var_os(\"A\"); }", "reads the environment"),
        ("use std::env as e; fn f() { e::home_dir(); }", "reads the environment"),
        ("use std::{env::vars, fs};", "reads the environment"),
        ("fn f() { Proxy::try_from_env(); }", "reads the environment"),
    ];
    for (source, rule) in cases {
        assert_eq!(check(&[("sandbox/a.rs", source)]), [format!("sandbox/a.rs {rule}")]);
        assert_eq!(check(&[("cli/a.rs", source)]), [""; 0]);
    }
}

#[test]
fn nothing_lies_outside_the_nine_folders() {
    let found = check(&[("main.rs", ""), ("notes.txt", ""), ("util/mod.rs", "")]);
    let expected = ["notes.txt", "util/mod.rs"];
    assert_eq!(found, expected.map(|file| format!("{file} is in none of the nine folders")));
}
