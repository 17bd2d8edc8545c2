//! Channels of our own, on loopback and in folders. The runtime comes from Debian, so these are slow.

use super::channel::{Channel, PLACEHOLDER};
use crate::build::server::{SECRET, serve};
use crate::harness::{Case, require};

fn recipe(case: &Case, channel: &str, packages: &str) {
    case.write(
        "ohpack.toml",
        format!("schema = 1\n[conda]\nchannel = '{channel}'\npackages = [{packages}]\n"),
    );
}

/// The lock's conda packages, as `a-1 b-2`.
fn pinned(case: &Case) -> String {
    let lock = case.read("ohpack.lock");
    let files = lock.split("\"noarch/").skip(1).map(|rest| rest.split("-0.").next().unwrap());
    files.collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "slow"]
fn both_formats_are_linked_and_a_locked_build_reads_no_index() {
    require!("python3");
    let case = Case::with_shared_cache();
    // The path makes these packages new to the cache.
    let text = format!("{PLACEHOLDER}/share {}", case.path("").display());
    let binary = format!("\0{PLACEHOLDER}/lib\0{text}");
    Channel::new(&case)
        .add("app-1-0.conda", &["data >=1", "__glibc >=2.17"], &[("share/text", &text)])
        .add("data-1-0.tar.bz2", &[], &[("share/binary", &binary)])
        .index();
    case.sh("mkdir -p web/t/s3cret; mv web/own web/t/s3cret").ok();
    let mirrors =
        format!("['{}', '{}/t/s3cret/own']", case.path("gone").display(), serve(case.path("web")));
    case.write("condarc", format!("mirrored_channels:\r\n  own: {mirrors}\r\n"));
    recipe(&case, "own", "'app'");
    let ohpack = |arguments: &str| case.sh(&format!("CONDARC=condarc $OHPACK -v {arguments}"));

    let locked = ohpack("lock");
    locked.says(&["trying the next mirror"]).ok();
    case.sh("cd web/t/s3cret/own/noarch; rm repodata.json; cp app-1-0.conda ~-/good; echo >>app-1-0.conda").ok();
    let refused = ohpack("build --locked -o oci:image");
    refused.fails_with(&["noarch/app-1-0.conda has the digest", "--update-package app"]);
    case.sh("mv good web/t/s3cret/own/noarch/app-1-0.conda").ok();
    let built = ohpack("build --locked -o oci:image");
    assert!(!built.exits(0).stderr.contains("own/noarch/repodata"), "{}", built.stderr);

    let root = "/openhands/micromamba/envs/openhands";
    let cat = |name| case.ohpack(&format!("cat oci:image {root}/share/{name}")).ok();
    assert_eq!(cat("text"), text.replace(PLACEHOLDER, root));
    assert_eq!(cat("binary").len(), binary.len());
    assert!(cat("binary").starts_with(&format!("\0{root}/lib\0\0")));
    let all = [locked.stderr, refused.stderr, built.stderr, case.read("ohpack.lock")].concat();
    assert!(!all.contains(SECRET) && !all.contains("s3cret"), "{all}");
}

#[test]
#[ignore = "slow"]
fn locking_again_keeps_what_fits_and_a_conflict_is_short() {
    let case = Case::with_shared_cache();
    let mut channel = Channel::new(&case);
    channel.add("app-1-0.conda", &["lib"], &[]).add("lib-1-0.conda", &[], &[]).index_as_shards();
    recipe(&case, "./web/own", "'app'");
    case.ohpack("lock").ok();

    for version in 2..40 {
        channel.add(&format!("app-{version}-0.conda"), &[&format!("lib >={version}")], &[]);
        channel.add(&format!("lib-{version}-0.conda"), &[], &[]);
    }
    channel.add("plug-1-0.conda", &["app"], &[]).add("plug-2-0.conda", &["app >=2"], &[]);
    channel.index_as_shards();
    recipe(&case, "./web/own", "'plug', 'app'");
    case.ohpack("lock").ok();
    assert_eq!(pinned(&case), "app-1 lib-1 plug-1");
    case.ohpack("lock --update-package lib").ok();
    assert_eq!(pinned(&case), "app-1 lib-39 plug-1");
    case.sh("cp ohpack.lock kept.lock").ok();
    recipe(&case, "./web/own", "'app', 'lib'");
    channel.add("app-40-0.conda", &["lib >=40"], &[]).add("lib-40-0.conda", &[], &[]);
    channel.index_as_shards();
    case.ohpack("lock --update-package app").ok();
    assert_eq!(pinned(&case), "app-40 lib-40");
    case.sh("cp kept.lock ohpack.lock").ok();

    recipe(&case, "./web/own", "'plug=2', 'app<40'");
    case.ohpack("lock").ok();
    assert_eq!(pinned(&case), "app-39 lib-39 plug-2");

    recipe(&case, "./web/own", "'app>=2', 'lib=1'");
    let refused = case.ohpack("lock");
    refused.fails_with(&["cannot be installed together", "app >=2", "lib 1"]);
    assert!(refused.stderr.lines().count() < 20, "{}", refused.stderr);
    recipe(&case, "./web/own", "'plugg'");
    case.ohpack("lock").fails_with(&["has no package plugg", "did you mean `plug`"]);
    recipe(&case, "./web/none", "'app'");
    case.ohpack("lock").fails_with(&["web/none/ has no repodata"]);
}

#[test]
#[ignore = "slow"]
fn activation_reaches_the_environments_commands_alone() {
    require!("runc");
    let case = Case::with_shared_cache();
    let script = "echo noise; set -eu; cd /\nfor it in a b; do LIST=${LIST-}$it; done\n\
        [ ! -d \"$CONDA_PREFIX/bin\" ] || export HOME_OF=\"$CONDA_PREFIX/x\" LIST";
    let show =
        "#!/bin/sh\necho \"$HOME_OF|$LIST|$QUOTED|$STATE|${GONE-no}|${CONDA_PREFIX-no}|$PWD|$1\"";
    let files = [
        ("bin/show", show),
        ("bin/unwanted", show),
        ("bin/.app-post-link.sh", "curl somewhere"),
        ("etc/conda/activate.d/a.sh", script),
        ("etc/conda/activate.d/a.csh", "setenv LIST wrong"),
        ("etc/conda/activate.d/b.sh", "words=(only bash)"),
        (
            "etc/conda/env_vars.d/a.json",
            r#"{"QUOTED": "it's $(id)", "STATE": "1", "GONE": "1", "a.b": ""}"#,
        ),
        ("conda-meta/state", r#"{"env_vars": {"STATE": "2", "GONE": "***unset***"}}"#),
    ];
    Channel::new(&case).add("app-1-0.conda", &[], &files).index();
    recipe(&case, "./web/own", "'app'");
    let exclude = "[bundle]\nexclude = ['@PREFIX@/micromamba/envs/*/bin/unwanted']";
    case.write("ohpack.toml", case.read("ohpack.toml") + exclude);
    // The second build is of the cached toolbox.
    for _ in 0..2 {
        case.ohpack("build -o oci:image")
            .says(&["\"a.b\" is not set", "post-link script of app 1"])
            .ok();
    }

    assert!(!case.ohpack("ls -R oci:image").ok().contains("unwanted"));
    let ran = case.ohpack(
        "run oci:image --workdir /tmp -e LIST=z -- sh -c 'show \"a  b\"; echo ${HOME_OF-no}'",
    );
    let expected = "/openhands/micromamba/envs/openhands/x|zab|it's $(id)|2|no|no|/tmp|a  b\nno\n";
    assert_eq!(ran.says(&["b.sh set nothing"]).ok(), expected);

    case.sh(
        "sed -i 's/^schema = 1/&\\ntools = [\"bash\"]/' ohpack.toml; $OHPACK build -o oci:image",
    )
    .ok();
    let ran = case.ohpack(
        "run oci:image --workdir /tmp -e LIST=z -- sh -c 'show \"a  b\"; echo ${HOME_OF-no}'",
    );
    assert_eq!((&*ran.ok(), &*ran.stderr), (expected, ""));
}

#[test]
#[ignore = "slow"]
fn an_unchanged_index_is_not_downloaded_again() {
    require!("python3");
    let case = Case::with_shared_cache();
    Channel::new(&case).add("app-1-0.conda", &[], &[]).index();
    case.write("ohpack.toml", "schema = 1\nconda.packages = ['app']");
    let script = r#"python3 -u -m http.server --bind 127.0.0.1 --directory web 0 >port 2>log & trap "kill $!" EXIT
        until port=$(grep -oP 'port \K\d+' port); do sleep 0.1; done
        export OHPACK_CONDA_CHANNEL=own CONDA_CHANNEL_ALIAS=http://127.0.0.1:$port
        $OHPACK lock >&2; $OHPACK lock --update >&2
        grep -oP 'noarch/repodata.json HTTP/1.1" \K\d+' log"#;
    assert_eq!(case.sh(script).ok(), "200\n304\n");
    assert_eq!(pinned(&case), "app-1");
}

#[test]
#[ignore = "slow"]
fn a_login_may_be_in_netrc_and_no_token_names_a_channel() {
    let case = Case::with_shared_cache();
    Channel::new(&case).add("app-1-0.conda", &[], &[]).index();
    case.sh("mkdir web/t; mv web/own web/t/s3cret").ok();
    let url = serve(case.path("web"));
    recipe(&case, &format!("http://{}/t/s3cret", url.rsplit('@').next().unwrap()), "'app'");
    case.write("netrc", format!("machine 127.0.0.1\r\nlogin builder password {SECRET}@/\r\n"));

    case.ohpack("lock").exits(1);
    case.sh("NETRC=netrc $OHPACK lock").ok();
    assert!(!case.read("ohpack.lock").contains("s3cret"));
}
