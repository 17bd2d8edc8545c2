//! `extract`, and that nothing is ever written outside its directory.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::process::CommandExt;

use tar::EntryType;

use super::fixture::{Image, Tar, blob_path, case_with, digest, tar};
use crate::harness::{Case, run};

const NOBODY: u32 = 65534;

fn awkward() -> Tar {
    tar()
        .dir("locked")
        .mode(0o500)
        .file("locked/secret", "s")
        .mode(0)
        .file("su", "x")
        .mode(0o4755)
        .owner(12)
        .hard_link("again", "su")
        .entry(EntryType::Fifo, b"pipe", b"", b"")
        .entry(EntryType::Char, b"null", b"", b"")
        .symlink("link", "/nowhere")
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[test]
fn modes_owners_times_and_links_are_kept() {
    let case = case_with(&[awkward()]);
    assert_eq!(case.ohpack("extract image out --json").json()["devices_left_out"], 1);

    let stat = |name: &str| fs::symlink_metadata(case.path("out").join(name)).unwrap();
    assert_eq!(stat("su").ino(), stat("again").ino());
    assert_eq!(["su", "locked", "link"].map(|name| stat(name).mtime()), [1_000_000; 3]);
    assert!(stat("pipe").file_type().is_fifo() && !case.path("out/null").exists());
    if is_root() {
        assert_eq!((stat("su").mode() & 0o7777, stat("su").uid()), (0o4755, 12));
        assert_eq!(stat("locked").mode() & 0o7777, 0o500);
    }
}

#[test]
fn a_user_gets_a_tree_without_set_ids_that_can_be_deleted() {
    let case = case_with(&[awkward()]);
    case.sh("cp $OHPACK ohpack; chmod -R a+rwX .").ok();

    let mut shell = case.command("sh");
    if is_root() {
        shell.uid(NOBODY).gid(NOBODY);
    }
    let script = "./ohpack -q extract image out >/dev/null && ls -l out/su && rm -rf out";
    assert!(run(shell.args(["-c", script])).ok().starts_with("-rwxr-xr-x"));
}

#[test]
fn no_name_or_link_leads_a_write_outside() {
    let case = Case::new();
    let victim = case.write("outside/victim", "untouched");
    let outside = case.path("outside").display().to_string();

    let links = tar()
        .file("../outside/dotdot", "x")
        .file(format!("{outside}/absolute"), "x")
        .symlink("up", "../outside")
        .symlink("root", &outside)
        .symlink("last", &victim.display().to_string())
        .file("up/same-layer", "x")
        .hard_link("hard", &victim.display().to_string());
    let writes = tar()
        .file("root/victim", "x")
        .file("up/.wh.victim", "")
        .file("last", "x")
        .file("hard", "x")
        .file(".wh...", "")
        .dir("up")
        .mode(0);
    Image::of(&[links, writes]).write(&case, "image");

    case.ohpack("extract image out").ok();
    assert_eq!(case.sh("ls -A outside").ok(), "victim\n");
    assert_eq!(case.read("outside/victim"), "untouched");
    for inside in ["outside/dotdot", "outside/same-layer", "last", &format!("{outside}/victim")] {
        assert_eq!(case.read(&format!("out/{inside}")), "x");
    }
}

#[test]
fn chosen_paths_come_with_their_parents_and_linked_contents() {
    let case =
        case_with(&[tar().file("a/first", "1").hard_link("b/c/second", "a/first").file("b/d", "")]);
    fs::create_dir(case.path("out")).unwrap();
    case.ohpack("extract image out /b/c").ok();
    assert_eq!(case.sh("find out | sort").ok(), "out\nout/b\nout/b/c\nout/b/c/second\n");
    assert_eq!(case.read("out/b/c/second"), "1");
}

#[test]
fn a_directory_that_holds_something_is_refused() {
    let case = case_with(&[tar().file("mine", "theirs")]);
    case.write("out/mine", "mine");
    case.ohpack("extract image out").fails_with(&["out exists and is not empty"]);
    assert_eq!(case.read("out/mine"), "mine");
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let image = Image::of(&[tar().file("a", "1"), tar().file("b", "2")]);
    let case = Case::new();
    image.write(&case, "image");
    case.ohpack("ls image").ok();

    let damaged = digest(&image.layers[1].blob);
    case.write(&blob_path("image", &damaged), vec![0; image.layers[1].blob.len()]);
    case.ohpack("extract image out").fails_with(&[&damaged]);
    assert_eq!(case.sh("ls -A").ok(), "cache\nimage\n");
}
