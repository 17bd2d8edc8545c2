//! `sandbox_config` XML.

use serde_json::Value;

use super::lab::{Lab, stopped};
use crate::harness::bases::Base;
use crate::harness::{project, require, require_root, run};

const TEMPLATE: &str = "<template>base</template>";
const TIMEOUT: &str = "<timeout_ms>1500</timeout_ms>";
const MEMORY: &str = "<memory_mb>32</memory_mb>";

/// One element a line, from line 2.
fn document(elements: &[&str]) -> String {
    format!("<sandbox_config>\n{}\n</sandbox_config>\n", elements.join("\n"))
}

/// The error of a run that has no engine, so that one of `config` can only come from the file.
fn error_of(lab: &Lab, xml: impl AsRef<[u8]>) -> Value {
    lab.write("sandbox.xml", xml);
    let mut command = lab.command("run --json --config sandbox.xml -- true");
    serde_json::from_str(&run(command.env("PATH", lab.path("empty"))).exits(1).stdout).unwrap()
}

#[test]
fn the_limits_apply_and_flags_override_them() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let lab = Lab::runc();
    let template = format!("<template>{}</template>", Base::Musl.reference());
    lab.write("sandbox.xml", document(&[&template, TIMEOUT, MEMORY]));
    let run = |rest: &str| lab.ohpack(&format!("run --json --config sandbox.xml {rest}"));

    let late = stopped(&run("-- sleep 60"), 124, "timeout");
    assert_eq!(late["error"]["details"]["timeout_ms"], 1500);
    for (flags, limit) in [("", 32), ("--memory 48", 48)] {
        let hog =
            stopped(&run(&format!("{flags} --timeout 60 -- tail /dev/zero")), 137, "out_of_memory");
        assert_eq!(hog["error"]["details"]["memory_mb"], limit);
    }
}

#[test]
fn errors_give_the_line_the_element_and_the_fix() {
    let lab = Lab::runc();
    for (last, element, fix) in [
        ("<memory_mb>0</memory_mb>", "memory_mb", "<memory_mb>512</memory_mb>"),
        ("<memory_mb>512MB</memory_mb>", "memory_mb", "<memory_mb>512</memory_mb>"),
        ("<memory_mb/>", "memory_mb", "<memory_mb>512</memory_mb>"),
        ("<memory>512</memory>", "memory", "did you mean <memory_mb>?"),
        ("<memory_mb unit='GB'>8</memory_mb>", "memory_mb", "<memory_mb>512</memory_mb>"),
        ("<memory_mb>512</timeout_ms>", "memory_mb", "close each tag"),
        ("<memory_mb>&size;</memory_mb>", "memory_mb", "the text itself"),
        (TIMEOUT, "timeout_ms", "remove one"),
        (&format!("{MEMORY}<dependencies><a>b</a></dependencies>"), "dependencies", "inner tag"),
        (&format!("{MEMORY}<dependencies>numpy<2</dependencies>"), "dependencies", "&lt;"),
        (&format!("{MEMORY}<dependencies>numpy, six</dependencies>"), "dependencies", "its own"),
    ] {
        let error = error_of(&lab, document(&[TEMPLATE, TIMEOUT, last]));
        assert_eq!(error["error_type"], "config", "{last}");
        assert!(error["message"].as_str().unwrap().starts_with("sandbox.xml: line 4: "), "{error}");
        assert_eq!(error["details"]["element"], element, "{error}");
        assert!(error["details"]["help"].as_str().unwrap().contains(fix), "{error}");
    }

    let missing = error_of(&lab, document(&[TEMPLATE, MEMORY]));
    assert_eq!(missing["message"], "sandbox.xml: line 1: <sandbox_config> lacks <timeout_ms>");
}

#[test]
fn an_unknown_template_is_not_looked_for_in_a_registry() {
    require!("runc");
    require_root!();
    let lab = Lab::runc();
    lab.write("sandbox.xml", document(&["<template>code-interpreter</template>", TIMEOUT, MEMORY]));
    lab.ohpack("run --offline --config sandbox.xml -- true")
        .fails_with(&["line 2: <template>", "did you mean code-interpreter-v1?"]);
}

#[test]
fn a_dtd_is_refused_unread() {
    let lab = Lab::runc();
    let entity =
        format!("<!ENTITY name SYSTEM 'file://{}'>", lab.write("private", "hidden").display());
    let body = document(&["<template>&name;</template>", TIMEOUT, MEMORY]);

    let error = error_of(&lab, format!("<!DOCTYPE sandbox_config [{entity}]>\n{body}"));
    assert_eq!(error["message"], "sandbox.xml: line 1: a <!DOCTYPE> is not allowed");
}

#[test]
fn the_schema_and_the_reader_agree() {
    require!("xmllint");
    let lab = Lab::runc();
    let plain = document(&[TEMPLATE, TIMEOUT, MEMORY]);
    let needing =
        |it: &str| plain.replace(MEMORY, &format!("{MEMORY}<dependencies>{it}</dependencies>"));
    let versioned = |it: &str| plain.replacen('>', &format!(" version='{it}'>"), 1);

    let good = ["", " numpy ", "httpx>=0.27", "a[b] &lt;2; os_name=='posix'"].map(needing);
    let good = good.into_iter().chain([plain.clone(), versioned("1"), plain.replace("32", " 6 ")]);
    let bad = ["-e .", "./here", "a @ file:///b", "a b", "a/b"].map(needing).into_iter().chain([
        versioned("2"),
        plain.replace("32", "5"),
        plain.replace("1500", "-1"),
        plain.replace("1500", "1.5"),
        plain.replace("base", " "),
        plain.replace(TIMEOUT, ""),
        plain.replace(MEMORY, &format!("{MEMORY} stray")),
    ]);

    for (xml, is_valid) in good.map(|xml| (xml, true)).chain(bad.map(|xml| (xml, false))) {
        assert_eq!(error_of(&lab, &xml)["error_type"] != "config", is_valid, "{xml}");
        let mut xmllint = lab.program("xmllint");
        xmllint.arg("--schema").arg(project("schemas/sandbox_config-1.xsd")).arg("sandbox.xml");
        assert_eq!(run(&mut xmllint).status == Some(0), is_valid, "{xml}");
    }
}

#[test]
fn init_turns_it_into_a_recipe() {
    let lab = Lab::runc();
    let recipe_for = |template: &str, path: &str| -> toml::Table {
        let needs = "<dependencies>httpx; os_name == \"posix\"</dependencies>";
        let template = format!("<template>{template}</template>");
        lab.write("sandbox.xml", document(&[&template, TIMEOUT, MEMORY, needs]));
        lab.ohpack(&format!("init --force --from sandbox.xml {path}")).ok();
        lab.read(path).parse().unwrap()
    };

    let recipe = recipe_for("code-interpreter-v1", "ohpack.toml");
    assert_eq!(recipe["tools"][0].as_str(), Some("code-interpreter-v1"));
    assert_eq!(recipe["python"]["packages"][0].as_str(), Some("httpx; os_name == \"posix\""));
    assert!(lab.read("ohpack.toml").contains("--timeout 1.5 --memory 32"));

    assert_eq!(recipe_for("ohpack.toml", "more.toml")["tools"][0].as_str(), Some("ohpack.toml"));
    assert_eq!(recipe_for("oci:image", "more.toml")["base"].as_str(), Some("oci:image"));
    let moved = format!("oci:{}", lab.path("image").display());
    assert_eq!(recipe_for("oci:image", "sub/more.toml")["base"].as_str(), Some(&*moved));
}
