//! `[[files]]`: the user's own, as they are.

use super::project::{Project, assert_holds, files};
use crate::harness::{require, require_root};
use crate::inspection::fixture::tar;

#[test]
fn long_names_odd_bytes_and_links_are_preserved() {
    require!("umoci");
    let project = Project::new(&files("data", "/openhands/data"));
    project
        .sh(r"long=$(printf 'n%.0s' {1..200}); mkdir -p data/$long/$long data/empty; cd data
              echo deep >$long/$long/$long; ln -s $long/$long/$long far; ln -s /nowhere broken
              echo odd >$'caf\xe9 \n'; echo shared >a; ln a b; ln $long/$long/$long z; : >zero")
        .ok();

    project.build("");
    project
        .sh("umoci unpack --rootless --image image:latest bundle; ours=bundle/rootfs/openhands/data
             diff -r --no-dereference data $ours
             [[ $ours/a -ef $ours/b && $ours/z -ef $ours/far ]]")
        .ok();
}

#[test]
fn file_capabilities_are_preserved() {
    require!("umoci", "setcap");
    require_root!();
    let project = Project::new(&files("ping", "/openhands/bin/"));
    project.sh("echo program >ping; setcap cap_net_raw+ep ping").ok();

    project.build("");
    let unpacked =
        "umoci unpack --image image:latest bundle; getcap bundle/rootfs/openhands/bin/ping";
    assert_holds(&project.sh(unpacked).ok(), "cap_net_raw=ep");
}

#[test]
fn excluded_files_pipes_and_the_cache_stay_out() {
    let project =
        Project::new(&(files(".", "/openhands/app") + "exclude = ['*.log', 'src/gen', 'image']"));
    project.sh("mkdir -p src/gen gen; touch src/a.log src/gen/x gen/x; mkfifo pipe").ok();

    project.ohpack("build -o oci:image").exits(0).says(&["pipe", "left out"]);
    assert!(project.has("/openhands/app/gen/x"));
    for name in ["src/a.log", "src/gen", "pipe", "cache"] {
        assert!(!project.has(&format!("/openhands/app/{name}")), "{name}");
    }
}

#[test]
fn two_sources_may_give_one_path_only_if_they_agree() {
    let project = Project::new(&(files("one", "/openhands/a") + &files("two", "/openhands/a/")));
    project.write("one/same", "equal");
    project.write("two/same", "equal");
    project.build("");
    let count =
        "for layer in image/blobs/*/*; do tar -tzf $layer 2>/dev/null || :; done | grep -c same";
    assert_eq!(project.sh(count).ok(), "1\n");

    project.write("two/same", "other");
    project.refuses("", &["/openhands/a/same", "from one", "from two"]);
}

#[test]
fn a_file_that_would_be_a_whiteout_is_refused() {
    for to in ["/openhands/data", "/etc"] {
        let project = Project::new(&files("data", to));
        project.write("data/.wh.passwd", "");
        project.refuses("", &[".wh.passwd"]);
    }
}

#[test]
fn files_outside_the_prefix_go_through_the_bases_symlinks() {
    let recipe = [files("tree", "/"), files("tool", "/bin/")].concat();
    let project = Project::new(&recipe);
    project.sh("mkdir -p tree/{lib,home/me,tmp}; touch tool tree/{lib/a.so,home/me/b,tmp/c}").ok();
    let directories =
        tar().dir("usr").dir("usr/bin").dir("usr/lib").mode(0o751).dir("var").dir("var/home");
    let links = directories
        .symlink("bin", "usr/bin")
        .symlink("lib", "/usr/lib")
        .symlink("home", "var/home");
    project.base(links.dir("tmp").mode(0o1777));

    project.build("--base oci:base");
    for (link, file) in
        [("/bin", "/usr/bin/tool"), ("/lib", "/usr/lib/a.so"), ("/home", "/var/home/me/b")]
    {
        assert_eq!(project.entry(link)["type"], "symlink");
        assert!(project.has(file), "{file}");
    }
    assert_eq!(project.access("/usr/lib"), "751 0:0");
    assert_eq!(project.access("/tmp"), "1777 0:0");
}

#[test]
fn a_file_never_replaces_a_directory_of_the_base() {
    let project = Project::new(&files("ohpack.toml", "/etc"));
    project.base(tar().dir("etc").file("etc/passwd", ""));
    project.refuses("--base oci:base", &["/etc", "directory"]);
}

#[test]
fn an_earlier_output_is_not_packed_into_the_next() {
    let project = Project::new(&files(".", "/openhands/all"));
    assert_eq!(project.build("")["digest"], project.build("")["digest"]);
}

#[test]
fn a_script_with_windows_line_ends_is_named() {
    let project = Project::new(&files("bin", "/openhands/bin"));
    project.write("bin/dos", "#!/bin/sh\r\necho\r\n");
    project.write("bin/unix", "#!/bin/sh\necho\r\n");
    project.write("bin/notes", "#!/bin/sh\r\n");
    project.sh("chmod +x bin/dos bin/unix").ok();
    project.ohpack("build -o oci:image").exits(0).says(&["CRLF", "start: /openhands/bin/dos\n"]);
}
