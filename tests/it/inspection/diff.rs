//! `diff`.

use serde_json::{Value, json};

use super::fixture::{Image, Layer, Tar, column, digest, dpkg_status, tar, toolbox_layer};
use crate::harness::Case;

fn pair(before: &Image, after: &Image) -> Case {
    let case = Case::new();
    before.write(&case, "a");
    after.write(&case, "b");
    case
}

fn reasons(before: Tar, after: Tar) -> Value {
    pair(&Image::of(&[before]), &Image::of(&[after])).ohpack("diff a b --json").json()["reasons"]
        .take()
}

#[test]
fn files_are_compared_by_content_mode_and_owner() {
    let common = || tar().file("same", "1");
    let before = common().file("content", "a").file("mode", "").file("owner", "").file("gone", "");
    let after =
        common().file("content", "b").file("mode", "").mode(0o755).file("owner", "").owner(5);
    let before = Image::of(&[before.symlink("target", "x").file("type", "")]);
    let after = Image::of(&[after.symlink("target", "y").dir("type").file("new", "")]);

    let case = pair(&before, &after);
    let files = case.ohpack("diff a b --json").json()["files"].take();
    let rows =
        files.as_array().unwrap().iter().map(|it| json!([it["path"], it["change"], it["aspects"]]));
    let expected = json!([
        ["/content", "changed", ["content"]],
        ["/gone", "removed", []],
        ["/mode", "changed", ["mode"]],
        ["/new", "added", []],
        ["/owner", "changed", ["owner"]],
        ["/target", "changed", ["target"]],
        ["/type", "changed", ["type"]],
    ]);
    assert_eq!(rows.collect::<Value>(), expected);

    let shown = case.ohpack("diff a b").ok();
    assert!(shown.contains("mode 0644 -> 0755") && shown.contains("owner 0:0 -> 5:5"), "{shown}");
    case.ohpack("diff a b --exit-code").exits(1);
    assert!(case.ohpack("diff a a --exit-code").ok().contains("identical"));
}

#[test]
fn packages_and_settings_are_compared_by_name() {
    let with = |packages, settings| {
        let mut image = Image::of(&[tar().file("var/lib/dpkg/status", dpkg_status(packages))]);
        image.config["config"] = settings;
        image
    };
    let before = with(&[("curl", "8.1"), ("jq", "1.6")], json!({"Env": ["A=1", "B=2"]}));
    let after =
        with(&[("jq", "1.7")], json!({"Env": ["A=1", "B=3"], "ExposedPorts": {"80/tcp": {}}}));

    let diff = pair(&before, &after).ohpack("diff a b --json").json();
    assert_eq!(column(&diff["packages"], "before"), json!(["8.1", "1.6"]));
    assert_eq!(column(&diff["packages"], "after"), json!([null, "1.7"]));
    assert_eq!(
        column(&diff["config"], "key"),
        json!(["config.Env.B", "config.ExposedPorts.80/tcp"])
    );
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let [before, after] = ["old", "new"].map(|end| {
        let mut image = Image::of(&[]);
        image.config["config"]["Labels"] = json!({"long": "é".repeat(500) + end});
        image
    });
    let shown = pair(&before, &after).ohpack("diff a b").ok();
    assert!(shown.contains("éold\" -> …é") && shown.contains("énew"), "{shown}");
}

#[test]
fn digests_that_differ_over_equal_files_are_explained() {
    let layer = || tar().file("a", "1").file("b", "2");
    let later = layer().amend(|header| header.set_mtime(5));
    let named = layer().amend(|header| header.set_username("me").unwrap());
    assert_eq!(reasons(layer(), later), json!(["layer 0 differs in time (/b)"]));
    assert!(reasons(layer(), named)[0].as_str().unwrap().contains("tar encoding alone"));
    assert_eq!(
        reasons(layer(), tar().file("b", "2").file("a", "1")),
        json!(["layer 0 differs in the order of its entries"])
    );

    let mut other = Image::of(&[layer()]);
    let (blob, media_type) = (layer().finish(), "application/vnd.oci.image.layer.v1.tar");
    other.layers[0] = Layer { diff_id: digest(&blob), blob, media_type };
    other.config["created"] = json!("2020-01-01T00:00:00Z");
    let diff = pair(&Image::of(&[layer()]), &other).ohpack("diff a b --json").json();
    let expected =
        ["layer 0 is the same tar, compressed differently", "the config differs in created"];
    assert_eq!((&diff["reasons"], &diff["files"]), (&json!(expected), &json!([])));
}

#[test]
fn an_overlay_is_shown_to_leave_its_base_alone_only_if_it_does() {
    let base = || tar().dir("tmp").mode(0o1777);
    let case = pair(&Image::of(&[base()]), &Image::of(&[base(), toolbox_layer()]));
    let shown = case.ohpack("diff a b").ok();
    assert!(shown.contains("1 layer on top, and nothing of the base changed"), "{shown}");
    assert!(shown.contains("/openhands  4 files") && !shown.contains("libnss3.so"), "{shown}");
    assert!(case.ohpack("diff a b --all").ok().contains("libnss3.so"));

    Image::of(&[base(), toolbox_layer().dir("tmp")]).write(&case, "b");
    assert!(case.ohpack("diff a b").ok().contains("they alter 1 path of the base"));
    assert_eq!(case.ohpack("diff a b --json").json()["base_unchanged"], false);
}

#[test]
fn shared_layers_line_up_around_those_that_differ() {
    let image =
        |names: &str| Image::of(&names.split(' ').map(|it| tar().file(it, "")).collect::<Vec<_>>());
    let diff = pair(&image("a b c d"), &image("a x y c")).ohpack("diff a b --json").json();
    assert_eq!(
        column(&diff["layers"], "status"),
        json!(["same", "changed", "added", "same", "removed"])
    );
}

fn device(minor: u32) -> Image {
    let node = tar().entry(tar::EntryType::Char, b"null", b"", b"").amend(|header| {
        header.set_device_major(1).unwrap();
        header.set_device_minor(minor).unwrap();
    });
    Image::of(&[node])
}

#[test]
fn devices_are_compared_by_their_numbers() {
    let case = pair(&device(3), &device(5));
    let diff = case.ohpack("diff a b --json").json();
    assert_eq!(column(&diff["files"], "aspects"), json!([["device"]]));
    assert_eq!(diff["files"][0]["after"]["device"], json!([1, 5]));
    assert_eq!(diff["reasons"], json!(["layer 0 differs in device (/null)"]));
    assert!(case.ohpack("diff a b").ok().contains("device 1:3 -> 1:5"));
}

#[test]
fn a_listing_that_was_cached_without_device_numbers_is_read_again() {
    let case = pair(&device(3), &device(5));
    let expected = case.ohpack("diff a b --json").json();

    let listings = std::fs::read_dir(case.cache.join("v1/records/listings-1")).unwrap();
    for path in listings.map(|entry| entry.unwrap().path()) {
        let record = std::fs::read_to_string(&path).unwrap();
        let mut listing: Value = serde_json::from_str(record.split_once('\n').unwrap().1).unwrap();
        listing["entries"][0].as_object_mut().unwrap().remove("device").unwrap();

        let body = listing.to_string();
        std::fs::write(path, format!("{}\n{body}", &digest(&body)["sha256:".len()..])).unwrap();
    }
    assert_eq!(case.ohpack("diff a b --json").json(), expected);
}
