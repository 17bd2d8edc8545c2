//! What reaches the terminal: errors that fit on a screen, no control characters, and the log.

use serde_json::{Value, json};

use crate::build::project::{NOTE, Project};
use crate::harness::Ran;
use crate::inspection::fixture::{Image, index, tar};

const MANY: usize = 2000;
const CLEAR_SCREEN: &str = "\x1b[2J";

/// Lists `MANY` bases in `bases`.
fn project_with_bases(name: impl Fn(usize) -> String) -> Project {
    let project = Project::new(NOTE);
    project.write("bases", (0..MANY).map(|number| name(number) + "\n").collect::<String>());
    project
}

#[track_caller]
fn assert_short_failure(ran: &Ran, phrases: &[&str]) {
    ran.fails_with(phrases);
    assert!(ran.stderr.len() < 5000, "{} bytes: {}", ran.stderr.len(), ran.stderr);
}

#[test]
fn a_missing_tag_names_only_the_first_of_those_that_exist() {
    let project = Project::new(NOTE);
    project.base(tar());
    let manifest = Image::of(&[tar()]).put(&project, "base");
    let tagged = |number| {
        let mut tagged = manifest.clone();
        tagged["annotations"] = json!({"org.opencontainers.image.ref.name": format!("t{number}")});
        tagged
    };
    project.write("base/index.json", index(&(0..MANY).map(tagged).collect::<Vec<_>>()));

    assert_short_failure(&project.ohpack("inspect oci:base:typo"), &["t0, ", " more"]);
}

#[test]
fn many_clashes_of_many_bases_are_counted() {
    let project = project_with_bases(|number| format!("oci:base{}:t{number}", number % 100));
    let ran = project.ohpack("overlay ohpack.toml --bases bases --to oci:out:{name}");
    assert_short_failure(&ran, &["and 16 more would all go to", "and 92 more"]);
}

#[test]
fn many_failed_bases_are_counted_and_the_results_hold_every_error() {
    let project = project_with_bases(|number| format!("oci:missing:t{number}"));
    let ran = project.ohpack("overlay ohpack.toml --bases bases --to oci:out:{tag} --json");
    assert_short_failure(&ran, &["1980 more failed", "--results"]);

    let printed: Value = serde_json::from_str(&ran.stdout).unwrap();
    let results = printed["results"].as_array().unwrap();
    assert_eq!(results.iter().filter(|it| it["error"]["message"].is_string()).count(), MANY);
}

#[test]
fn why_gives_the_whole_history_of_a_file() {
    let project = Project::new(NOTE);
    let layers: Vec<_> = (0..30).map(|number| tar().file("file", number.to_string())).collect();
    Image::of(&layers).write(&project, "base");
    assert!(project.ohpack("why oci:base /file").ok().contains("in layer 28, "));
}

#[test]
fn control_characters_are_escaped_in_every_result_but_a_files_contents() {
    let project = Project::new(NOTE);
    let mut base = Image::of(&[tar().file("file", CLEAR_SCREEN)]);
    base.config["variant"] = CLEAR_SCREEN.into();
    base.write(&project, "base");

    let commands = [
        "build --platform linux/amd64 --base oci:base -o oci:image",
        "inspect oci:image",
        "verify oci:image",
        &format!("extract oci:base '{CLEAR_SCREEN}'"),
    ];
    for command in commands {
        let printed = project.ohpack(command).ok();
        assert!(!printed.contains('\x1b') && printed.contains(r"\u{1b}[2J"), "{printed:?}");
    }
    assert_eq!(project.cat("/file"), CLEAR_SCREEN);
}

#[test]
fn the_log_is_silent_unless_asked_for_and_twice_says_more() {
    let project = Project::new(NOTE);
    let log = |flags: &str| {
        project.ohpack("cache prune").ok();
        project.ohpack("build -q -o oci:image").ok();
        project.ohpack(&format!("ls oci:image {flags}")).exits(0).stderr.clone()
    };
    assert_eq!(log(""), "");
    assert!(!log("-v").contains("cache miss"));
    assert!(log("-vv").contains("cache miss: listings-1"));
    project.ohpack("ls oci:image -v").exits(0).says(&["cache hit: listings-1"]);
}

#[test]
fn in_run_the_short_flag_mounts_and_the_long_one_logs() {
    crate::harness::require!("runc");
    crate::harness::require_root!();
    let project = Project::new(NOTE);
    project.base(tar().file("file", ""));
    project.ohpack("run oci:base -v no-target -- true").exits(2).says(&["--mount"]);

    for command in ["run --verbose oci:base -- true", "-v run oci:base -- true"] {
        project.ohpack(command).says(&["DEBUG"]);
    }
}
