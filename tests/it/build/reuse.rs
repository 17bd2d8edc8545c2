//! A rebuild that does not read the packages gives what a whole build would.

use super::apt::{GREETING, VERSION};
use super::project::{Project, files, require_mirror, written};

fn built(recipe: &str, own: &[(&str, &str)]) -> Project {
    let project = Project::with_mirror(&format!("{GREETING}{recipe}"));
    own.iter().for_each(|(name, text)| drop(project.write(name, text)));
    project.build("");
    project
}

#[test]
fn an_edit_needs_no_package_and_gives_a_whole_builds_digest() {
    require_mirror!();
    let recipe = files("code", "/openhands/share/code") + &files("motd", "/etc/motd");
    let project = built(&recipe, &[("code/main.py", "one"), ("motd", "one")]);

    project.write("code/main.py", "two");
    project.write("motd", "two");
    project.sh("mv cache/v1/records/packs-1 packs; mv mirror away").ok();
    let reused = project.build("--offline");
    assert!(!project.path("cache/v1/records/packs-1").exists());
    assert_eq!(written(&reused).len(), 2, "{reused}");

    project.sh("rm -r cache; mv away mirror").ok();
    assert_eq!(project.build("")["digest"], reused["digest"]);
}

#[test]
fn an_edit_that_other_layers_depend_on_reaches_them() {
    require_mirror!();
    let link = "[[link]]\npath = '/openhands/v@FOUND@'\ntarget = 'share'\n\
        find = { file = '/openhands/about', after = ['version'] }\n";
    let wrapper = "[[wrapper]]\nname = 'say'\nscript = 'say.sh'\n";
    let recipe = files("about", "/openhands/about") + link + wrapper;
    let project = built(&recipe, &[("about", r#"version "1""#), ("say.sh", "echo one")]);

    project.write("about", r#"version "2""#);
    project.build("");
    assert!(project.has("/openhands/v2"));

    project.write("say.sh", "echo two");
    project.build("");
    assert_eq!(project.run("-- say"), "two\n");
}

#[test]
fn a_file_that_a_package_supplies_too_must_go_on_agreeing() {
    require_mirror!();
    let project = built(&files("version", VERSION), &[("version", "1.0\n")]);

    project.write("version", "2.0\n");
    project.refuses("", &[VERSION, "they differ"]);
}

#[test]
fn two_entries_that_give_one_file_must_go_on_agreeing() {
    require_mirror!();
    let recipe = files("one", "/openhands/same") + &files("two", "/openhands/same");
    let project = built(&recipe, &[("one", "equal"), ("two", "equal")]);

    project.write("two", "other");
    project.refuses("", &["/openhands/same", "they differ"]);
}

#[test]
fn an_edit_that_breaks_a_script_is_noticed_all_the_same() {
    require_mirror!();
    let recipe = files("tool", "/openhands/bin/tool") + "mode = 0o755\n";
    let project = built(&recipe, &[("tool", "#!/bin/sh\n")]);

    project.write("tool", "#!/bin/sh\r\n");
    project.ohpack("build -o oci:image").exits(0).says(&["CRLF", "/openhands/bin/tool"]);
}
