//! Lists and results files as people really have them, and many results in one layout.

use serde_json::Value;

use super::lab::{Lab, NATIVE, column};

/// With the directories `b0`, `b1` and so on as bases.
fn lab_of(count: usize) -> Lab {
    let lab = Lab::new();
    for number in 0..count {
        lab.write(&format!("b{number}/name"), number.to_string());
    }
    lab.write("bases", (0..count).map(|it| format!("rootfs:b{it}\n")).collect::<String>());
    lab.toolbox(NATIVE);
    lab
}

const OVERLAY: &str = "overlay oci:toolbox --bases bases --to oci:out:{name}";

fn bases_in(lab: &Lab, file: &str) -> String {
    let results = &lab.ohpack(&format!("inspect {file} --json")).json()["results"];
    column(results, "base").concat().replace("rootfs:", "")
}

#[test]
fn a_header_is_not_an_image() {
    let lab = lab_of(2);
    for header in ["image", "\u{feff}Image\r", "\"docker_image\"", "# tasks\n\nimage"] {
        lab.write("bases", format!("{header}\nrootfs:b0\n{header}\nrootfs:b1\n"));
        let ran = lab.ohpack(&format!("{OVERLAY} --offline --json"));
        ran.says(&["is a header"]);
        assert_eq!(column(&ran.json()["results"], "base"), ["rootfs:b0", "rootfs:b1"]);
    }
}

#[test]
fn shards_that_share_a_results_file_keep_each_others_lines() {
    let lab = lab_of(5);
    lab.sh("rm -r b1").ok();
    let shard = format!("$OHPACK {OVERLAY} --results all --shard");
    lab.sh(&format!("for n in 3 2 1; do {shard} $n/3 & done; wait")).ok();
    assert_eq!(bases_in(&lab, "all"), "b0b1b2b3b4");
    assert!(lab.ohpack("inspect all").ok().contains("4 succeeded, 1 failed"));

    lab.write("b1/name", "back");
    lab.sh(&format!("{shard} 2/3")).ok();
    assert!(lab.ohpack("inspect all").ok().contains("5 succeeded, 0 failed"));

    lab.write("bases", "rootfs:b0");
    lab.ohpack(&format!("{OVERLAY} --results all")).exits(0).says(&["all is replaced", ": 4"]);
}

#[test]
fn results_are_read_however_they_were_saved_or_joined() {
    let lab = lab_of(2);
    let printed = lab.ohpack(&format!("{OVERLAY} --results lines --json")).ok();
    let lines = lab.read("lines");
    let (first, second) = lines.trim_end().split_once('\n').unwrap();
    let list = &serde_json::from_str::<Value>(&printed).unwrap()["results"];
    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();

    for saved in [
        format!("\u{feff}{first}\r\n\r\n\u{feff}{second}\r\n").into_bytes(),
        format!("\n {first}{second}").into_bytes(),
        format!("{list:#}").into_bytes(),
        format!("{printed}{printed}").into_bytes(),
        lab.ohpack("inspect lines --json").ok().into_bytes(),
        utf16,
    ] {
        lab.write("saved", saved);
        assert_eq!(bases_in(&lab, "saved"), "b0b1");
    }
    lab.write("saved", format!("{first}\n{{\"other\": 1}}\n"));
    lab.ohpack("inspect saved").fails_with(&["line 2, is no result"]);
}

#[test]
fn many_results_share_one_layout_and_serve_as_bases_from_it() {
    let lab = lab_of(1);
    lab.sh("$OHPACK build tool.toml --base rootfs:b0 -o oci:base
        for n in $(seq 150); do ln -s base t$n; echo oci:t$n; done >bases")
        .ok();
    let statuses = |command: &str| {
        let mut all = column(&lab.ohpack(&format!("{command} --json")).json()["results"], "status");
        assert_eq!(all.len(), 150);
        all.dedup();
        all
    };

    assert_eq!(statuses(OVERLAY), ["written"]);
    assert_eq!(statuses(OVERLAY), ["unchanged"]);
    lab.sh("seq -f oci:out:t%g 150 >bases").ok();
    assert_eq!(statuses("overlay oci:toolbox --bases bases --to oci:out:{tag}-2"), ["written"]);

    let index: Value = serde_json::from_str(&lab.read("out/index.json")).unwrap();
    assert_eq!(index["manifests"].as_array().unwrap().len(), 300);
    lab.ohpack("verify oci:out:t150-2").ok();
}
