//! A rebuild that spares itself the packages gives what a whole build would.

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
    let spared = project.build("--offline");
    assert!(!project.path("cache/v1/records/packs-1").exists());
    assert_eq!(written(&spared).len(), 2, "{spared}");

    project.sh("rm -r cache; mv away mirror").ok();
    assert_eq!(project.build("")["digest"], spared["digest"]);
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
