//! `check --trace`

use serde_json::{Value, json};

use super::{APP, app, suggested};
use crate::build::project::{Project, assert_holds, require_mirror};
use crate::harness::require;
use crate::inspection::fixture::tar;

const CHECK: &str = "check = [{ run = ['sh', '-c', 'app && echo ran'] }]\n";

/// The paths are put together at run time, where no build can see them.
const MAIN: &str = r#"char *volatile usr = "/usr", path[99];
    sprintf(path, "%s/share/theirs", usr), show(path);
    sprintf(path, "%s/share/words/first", usr), show(path);"#;

/// The tracer's package, made of this machine's own files.
const TRACER: &str = "install -D $(command -v strace) root/usr/bin/strace
    ldd root/usr/bin/strace | grep -o '/[^ ]*' | grep -v '/libc[.]\\|/ld-' | xargs -r cp -L --parents -t root
    package strace 1";

fn traced(project: &Project, status: i32) -> Value {
    project.build("--base oci:base");
    let ran = project.ohpack("check --trace --json oci:image");
    serde_json::from_str::<Value>(&ran.exits(status).stdout).unwrap()["trace"].take()
}

#[test]
fn what_is_missed_or_taken_from_the_base_is_listed_with_lines_that_settle_it() {
    require_mirror!();
    require!("strace");
    let words = "put /usr/share/words/first hello; package words 1";
    let project = app(MAIN, &format!("{TRACER}\n{words}"), "");
    project.base(tar().file("usr/share/theirs", "theirs\n"));
    let recipe = format!("{APP}{CHECK}apt.available = ['words']\n");
    project.recipe(&recipe);

    let trace = traced(&project, 1);
    let fact = |it: &Value| json!([it["program"], it["fate"], it["path"]]);
    let facts: Vec<Value> = trace.as_array().unwrap().iter().map(fact).collect();
    let program = "/openhands/bin/app";
    let missed = json!([program, "missed", "/usr/share/words/first"]);
    assert_eq!(facts, [missed, json!([program, "from_base", "/usr/share/theirs"])]);

    let table = project.ohpack("check --trace oci:image").stdout;
    assert_holds(&table, "took from the base /usr/share/theirs");
    let lines = ["bundle.include", "link", "bundle.unmoved"].map(|key| suggested(&table, key));
    project.recipe(&(recipe + &lines.join("\n")));
    assert_eq!(traced(&project, 0), json!([]));
}

#[test]
fn an_image_without_checks_has_nothing_to_trace() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");
    project.build("");
    project.ohpack("check --trace oci:image").exits(2).says(&["[[check]]"]);
}

#[test]
fn smoke_reports_only_what_a_package_has_with_lines_that_settle_it() {
    require_mirror!();
    require!("strace");
    let main =
        format!(r#"fopen("/usr/share/nobodys", "r"); {}"#, MAIN.replace("theirs", "words/first"));
    let words = "put /usr/share/words/first hello; package words 1";
    let project = app(&main, &format!("{TRACER}\n{words}"), "");
    let recipe = format!("{APP}apt.available = ['words']\n");
    project.recipe(&recipe);

    let built = project.ohpack("build --smoke -o oci:image");
    built.exits(0).says(&["/openhands/bin/app missed /usr/share/words/first", "paths missed: 1"]);

    let lines = ["bundle.include", "link"].map(|key| suggested(&built.stderr, key));
    project.recipe(&(recipe + &lines.join("\n")));
    assert_eq!(project.build("--smoke")["smoke"], json!([]));
    assert_eq!(project.run("-- app"), "hello\nhello\n");
}
