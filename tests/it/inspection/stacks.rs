//! Random stacks of layers, on which ohpack must agree with other tools.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::fixture::{Tar, case_with, digest, tar};
use crate::harness::require;

#[derive(Clone, Debug)]
enum Step {
    File(String, u8),
    Directory(String, u32),
    Symlink(String, String),
    HardLink(String, String),
    Whiteout(String),
    Opaque(String),
}

/// Few names, so that steps run into each other.
fn path() -> impl Strategy<Value = String> {
    vec("[abc]", 1..=3).prop_map(|names| names.join("/"))
}

fn step() -> impl Strategy<Value = Step> {
    let target = ("(/|\\.\\./|\\.\\./\\.\\./)?", path()).prop_map(|(start, path)| start + &path);
    prop_oneof![
        3 => (path(), any::<u8>()).prop_map(|(path, length)| Step::File(path, length)),
        4 => (path(), 0..0o100_u32).prop_map(|(path, bits)| Step::Directory(path, 0o700 | bits)),
        2 => (path(), target).prop_map(|(path, target)| Step::Symlink(path, target)),
        1 => (path(), path()).prop_map(|(path, first)| Step::HardLink(path, first)),
        2 => path().prop_map(Step::Whiteout),
        1 => path().prop_map(Step::Opaque),
    ]
}

fn append(tar: Tar, step: &Step) -> Tar {
    match step {
        Step::File(path, length) => tar.file(path, vec![*length; usize::from(*length)]),
        Step::Directory(path, mode) => tar.dir(path).mode(*mode),
        Step::Symlink(path, target) => tar.symlink(path, target),
        Step::HardLink(path, first) => tar.file(first, path).hard_link(path, first),
        Step::Whiteout(path) => {
            let (parent, name) = path.split_at(path.len() - 1);
            tar.file(format!("{parent}.wh.{name}"), "")
        }
        Step::Opaque(path) => tar.dir(path).file(format!("{path}/.wh..wh..opq"), ""),
    }
}

/// Each path below `root`, with its type, mode, and contents or target.
fn on_disk(root: &Path) -> BTreeMap<String, String> {
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().map(Result::unwrap);
    let described = entries.map(|entry| {
        let mode = fs::symlink_metadata(entry.path()).unwrap().mode() & 0o7777;
        let description = match entry.file_type() {
            kind if kind.is_dir() => format!("directory {mode}"),
            kind if kind.is_file() => {
                format!("file {mode} {}", digest(fs::read(entry.path()).unwrap()))
            }
            _ => format!("symlink {}", fs::read_link(entry.path()).unwrap().display()),
        };
        (format!("/{}", entry.path().strip_prefix(root).unwrap().display()), description)
    });
    described.collect()
}

fn as_listed(rows: &serde_json::Value) -> BTreeMap<String, String> {
    let described = rows.as_array().unwrap().iter().map(|row| {
        let text = |field: &str| row[field].as_str().unwrap();
        let description = match text("type") {
            "directory" => format!("directory {}", row["mode"]),
            "file" => format!("file {} {}", row["mode"], text("digest")),
            _ => format!("symlink {}", text("target")),
        };
        (text("path").to_owned(), description)
    });
    described.collect()
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.
fn runner(cases: u32) -> TestRunner {
    let mut config =
        Config { failure_persistence: None, max_shrink_iters: 300, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (cases, RngSeed::Fixed(1));
    }
    TestRunner::new(config)
}

#[test]
fn the_merged_tree_is_what_umoci_unpacks() {
    require!("umoci");
    let outcome = runner(60).run(&vec(vec(step(), 1..7), 2..5), |layers| {
        let tars: Vec<Tar> = layers.iter().map(|steps| steps.iter().fold(tar(), append)).collect();
        let case = case_with(&tars);

        // umoci refuses a path that leads through a file or a loop of links.
        let unpacked = case.sh("umask 022; umoci raw unpack --rootless --image image theirs");
        prop_assume!(unpacked.status == Some(0));

        let theirs = on_disk(&case.path("theirs"));
        prop_assert_eq!(&as_listed(&case.ohpack("ls -R image --json").json()), &theirs);
        case.ohpack("extract image ours").ok();
        prop_assert_eq!(&on_disk(&case.path("ours")), &theirs);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
