//! `inspect --html`, in a real browser.

use serde_json::json;

use super::browser::{Browser, CHROMIUM};
use super::fixture::{Image, case_with, tar, toolbox_layer};
use crate::harness::{Case, require};

const MARKUP: &str = "<!--<script><img src=x onerror=alert(1)></script>";
const OVERFLOW: &str =
    "document.documentElement.scrollWidth - document.documentElement.clientWidth";

fn page_of(case: &Case, subject: &str) -> Browser {
    case.ohpack(&format!("inspect {subject} --html page.html")).ok();
    Browser::open(case, "page.html")
}

fn sample() -> Case {
    case_with(&[
        tar().file("etc/motd", "m".repeat(2000)).file("x".repeat(200), "x"),
        toolbox_layer(),
    ])
}

#[test]
fn the_keyboard_reaches_the_treemap_the_files_and_the_reasons() {
    require!(CHROMIUM);
    let case = sample();
    let mut page = page_of(&case, "image");

    page.tab_to(".tile");
    page.press("Enter ArrowRight Enter");
    assert_eq!(page.text("#treemap"), "libnss3.so 3.0 kB libsoftokn3.so 1.0 kB");
    assert_eq!(page.text("#file-count"), "2 files under /openhands/lib");
    let areas = page
        .eval("[...document.querySelectorAll('.tile')].map(t => t.offsetWidth * t.offsetHeight)");
    assert!((areas[0].as_f64().unwrap() / areas[1].as_f64().unwrap() - 3.0).abs() < 0.1, "{areas}");

    page.press("Escape Escape");
    page.search("SOFT so");
    assert_eq!(page.text("#file-count"), "1 file");
    page.tab_to("#files button");
    page.press("Enter");
    let details = page.text("dialog[open]");
    for fact in ["libnss3 3.110", "asked for by tool chromium", "needed by", "loaded by"] {
        assert!(details.contains(fact), "{details}");
    }
    page.assert_quiet();
}

#[test]
fn a_layer_or_a_package_narrows_the_files() {
    require!(CHROMIUM);
    let case = sample();
    let mut page = page_of(&case, "image");
    page.press("Tab Enter");
    assert_eq!(page.text("#file-count"), "2 files in layer 0");
    page.tab_to("#packages button");
    page.press("Enter");
    assert_eq!(page.text("#file-count"), "1 file of chromium");
}

#[test]
fn hard_links_take_room_once() {
    require!(CHROMIUM);
    let case = case_with(&[tar().file("bin/a", "x".repeat(500)).hard_link("bin/b", "bin/a")]);
    assert_eq!(page_of(&case, "image").text("#crumbs"), "root / 500 B");
    assert_eq!(case.ohpack("extract image out --json").json()["bytes"], 500);
}

#[test]
fn the_page_fits_a_phone_and_follows_the_colour_scheme() {
    require!(CHROMIUM);
    let case = sample();
    let mut page = page_of(&case, "image");
    page.resize(320);
    assert_eq!(page.eval(OVERFLOW), 0);

    for (scheme, is_light) in [("light", true), ("dark", false)] {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        page.call("Emulation.setEmulatedMedia", json!({"features": features}));
        let mut is_bright = |property| {
            page.eval(&format!("getComputedStyle(document.body).{property}.match(/\\d+/)[0] > 128"))
        };
        assert_eq!([is_bright("backgroundColor"), is_bright("color")], [is_light, !is_light]);
    }
}

#[test]
fn markup_from_the_image_stays_text() {
    require!(CHROMIUM);
    let mut image = Image::of(&[tar().file(format!("{MARKUP}\x1b"), "x")]);
    image.config["history"][0]["created_by"] = json!(MARKUP);
    image.config["config"]["Labels"] = json!({"note": MARKUP});
    let case = Case::new();
    image.write(&case, "image");

    let mut page = page_of(&case, "image");
    assert!(page.text("#layers").contains(MARKUP));
    assert!(page.text("#files").contains(&format!("{MARKUP}\\u{{1b}}")));
    assert_eq!(page.eval("[document.images.length, document.scripts.length]"), json!([0, 2]));
    page.assert_quiet();
}

#[test]
fn each_error_in_an_overlays_results_opens_to_its_details() {
    require!(CHROMIUM);
    let error =
        json!({"error_type": "not_found", "message": MARKUP, "details": {"help": "check the tag"}});
    let lines = [
        json!({"base": "retried", "image": null, "digest": null, "error": error}),
        json!({"base": "fine", "image": "out/fine", "digest": "sha256:1", "error": null}),
        json!({"base": "broken", "image": null, "digest": null, "error": error}),
        json!({"base": "retried", "image": "out/retried", "digest": "sha256:2", "error": null}),
    ];
    let case = Case::new();
    case.write("results", lines.map(|line| format!("{line}\n")).concat() + r#"{"base":"cu"#);
    assert!(case.ohpack("inspect results").ok().starts_with("3 bases: 2 succeeded, 1 failed"));

    let mut page = page_of(&case, "results");
    assert!(!page.text("#results").contains("check the tag"));
    page.tab_to("summary");
    page.press("Enter");
    let opened = page.text("details[open]");
    assert!(["broken", MARKUP, "check the tag"].iter().all(|it| opened.contains(it)), "{opened}");

    page.resize(320);
    assert_eq!(page.eval(OVERFLOW), 0);
    page.search("fine");
    assert_eq!(page.text("#count"), "1 base");
    page.assert_quiet();
}

#[test]
fn a_page_replaces_only_a_page() {
    let case = sample();
    case.ohpack("inspect image --html report").ok();
    case.ohpack("inspect image --html report").ok();
    case.ohpack("inspect image --html image/index.json").fails_with(&["is not a page"]);
    case.write("sandbox.xml", "<sandbox_config/>");
    case.ohpack("inspect image --html sandbox.xml").fails_with(&["is not a page"]);
    case.ohpack("verify image").ok();
}

#[test]
#[ignore = "slow: 200,000 files"]
fn two_hundred_thousand_files_can_be_searched_and_drilled_into() {
    require!(CHROMIUM);
    let name = |number: u32| {
        format!("pkg-{}/file-{number}.py", if number < 100_000 { 0 } else { number / 100 })
    };
    let case = case_with(&[(0..200_000).fold(tar(), |tar, number| tar.file(name(number), "x"))]);

    let mut page = page_of(&case, "image");
    assert_eq!(page.text("#file-count"), "200,000 files");
    page.tab_to(".tile");
    page.press("Enter");
    assert_eq!(page.text("#file-count"), "100,000 files under /pkg-0");
    assert!(page.eval("document.querySelectorAll('*').length").as_u64() < Some(5000));

    page.search("file-99999.");
    assert!(page.text("#files").contains("/pkg-0/file-99999.py"));
    page.assert_quiet();
}
