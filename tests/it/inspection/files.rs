//! `ls` and `cat`.

use serde_json::json;

use super::fixture::{Image, case_with, column, noise, paths, tar};
use crate::harness::Case;

fn sample() -> Case {
    let base = tar()
        .file("etc/motd", "old\n")
        .file("usr/bin/tool", "#!tool\n")
        .mode(0o4755)
        .owner(7)
        .hard_link("usr/bin/alias", "usr/bin/tool")
        .symlink("bin", "usr/bin")
        .file("var/log/a", "a");
    case_with(&[base, tar().file("etc/motd", "new\n").file("var/.wh.log", "")])
}

#[test]
fn a_listing_has_names_paths_a_tree_or_details() {
    let case = sample();
    assert_eq!(case.ohpack("ls image").ok(), "bin\netc\nusr\nvar\n");
    assert_eq!(paths(&case, "image /bin"), ["/usr/bin/alias", "/usr/bin/tool"]);
    assert_eq!(
        case.ohpack("ls -l image /bin/tool").ok(),
        "-rwsr-xr-x  7:7  7  layer 0  /usr/bin/tool\n"
    );

    let tree = "/\n├── bin -> usr/bin\n├── etc\n│   └── motd\n├── usr\n│   └── bin\n\
                │       ├── alias\n│       └── tool\n└── var\n";
    assert_eq!(case.ohpack("ls --tree image").ok(), tree);

    let link = &case.ohpack("ls image --json").json()[0];
    let fields = ["path", "type", "size", "mode", "uid", "gid", "target"].map(|it| &link[it]);
    assert_eq!(json!(fields), json!(["/bin", "symlink", 0, 0o777, 0, 0, "usr/bin"]));
}

#[test]
fn one_layer_is_listed_with_its_whiteouts() {
    let case = sample();
    let listed = case.ohpack("ls -R image --layer 1 --json").json();
    assert_eq!(column(&listed, "path"), json!(["/etc", "/etc/motd", "/var", "/var/.wh.log"]));
    assert_eq!(
        (&listed[3]["type"], &listed[3]["target"]),
        (&json!("whiteout"), &json!("/var/log"))
    );
    case.ohpack("ls image --layer 2").fails_with(&["no layer 2", "has 2"]);
}

#[test]
fn cat_follows_links_and_reaches_what_later_layers_hide() {
    let case = sample();
    assert_eq!(case.ohpack("cat image /bin/alias").ok(), "#!tool\n");
    assert_eq!(case.ohpack("cat image etc/motd").ok(), "new\n");
    assert_eq!(case.ohpack("cat image etc/motd --layer 0").ok(), "old\n");
    assert_eq!(case.ohpack("cat image /var/log/a --layer 0 --json").json()["content"], "a");
}

#[test]
fn cat_says_why_it_has_nothing_to_print() {
    let case = case_with(&[tar()
        .file("etc/motd", "")
        .symlink("loop", "loop")
        .symlink("out", "/etc/passwd")]);
    case.ohpack("cat image /etc/mtod").fails_with(&["no /etc/mtod", "did you mean /etc/motd"]);
    case.ohpack("cat image /etc").fails_with(&["not a regular file"]);
    case.ohpack("cat image /loop").fails_with(&["leads to no file"]);
    case.ohpack("cat image /out").fails_with(&["symlink to /etc/passwd"]);
}

#[test]
fn bytes_that_are_not_text_survive_in_names_and_contents() {
    let contents = noise(3 << 20);
    let case = case_with(&[tar().file(b"caf\xe9", &contents).file("small", [0xff, 0])]);
    case.write("expected", contents);
    case.sh(r#"$OHPACK cat image $'caf\xe9' | cmp - expected"#).ok();

    let small = case.ohpack("cat image small --json").json();
    assert_eq!((&small["encoding"], &small["content"]), (&json!("base64"), &json!("/wA=")));
}

#[test]
fn every_command_ends_quietly_on_a_closed_pipe() {
    let case = sample();
    Image::of(&[]).write(&case, "empty");
    let commands = ["inspect image", "ls -R image", "cat image etc/motd", "diff empty image"];
    for command in commands.into_iter().chain(["why image etc/motd", "verify image"]) {
        for form in [None, Some("--json")] {
            let ran = into_closed_pipe(&case, command.split(' ').chain(form));
            assert_eq!(ran.exits(0).stderr, "");
        }
    }
    into_closed_pipe(&case, ["extract", "image", "out"]).ok();
    into_closed_pipe(&case, ["inspect", "image", "--max-size", "1"]).fails_with(&["--max-size"]);
}

fn into_closed_pipe<'a>(
    case: &Case,
    args: impl IntoIterator<Item = &'a str>,
) -> crate::harness::Ran {
    let (_, writer) = std::io::pipe().unwrap();
    crate::harness::run(case.command(crate::harness::OHPACK).args(args).stdout(writer))
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let hostile = "\x1b]0;x\x07\u{202e}";
    let name = format!("a{hostile}\nb");
    let layer = tar().file(&name, "same").file("b", "same").symlink("link", hostile);
    let mut image = Image::of(&[layer.clone(), layer]);
    image.config["history"][0]["created_by"] = json!(hostile);
    image.config["config"] =
        json!({"Labels": {hostile: hostile}, "Env": [hostile], "User": hostile});

    let case = Case::new();
    image.write(&case, "image");
    Image::of(&[tar().file("b", "")]).write(&case, "other");
    for command in
        ["inspect image", "ls -l image", "ls --tree image", "diff other image", "why image link"]
    {
        let shown = case.ohpack(command).ok();
        assert!(shown.contains(r"\u{1b}]0;x"), "{shown}");
        assert!(!shown.contains(['\x1b', '\x07', '\u{202e}']), "{shown:?}");
    }
    assert!(!case.ohpack("cat image link").exits(1).stderr.contains('\x1b'));
}
