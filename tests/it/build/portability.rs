//! The real toolbox, on every kind of base.

use std::collections::BTreeMap;

use super::project::{Project, assert_holds};
use crate::harness::bases::Base;
use crate::harness::registry::make_certificates;
use crate::harness::toolbox::toolbox;
use crate::harness::{Case, OHPACK, Ran, project, require, require_root, run};

pub const EXERCISE: &str = include_str!("exercise.sh");
pub const TOOLS: [&str; 4] = ["tmux", "git", "python", "chromium"];

pub fn all_work(tools: &[&str]) -> String {
    tools.iter().map(|tool| format!("{tool} works\n")).collect()
}

/// Builds `recipes/toolbox.toml` from the real mirror into the project's layout `image`.
pub fn built(flags: &str) -> Project {
    toolbox();
    let (home, recipe) = (Project::new(""), project("recipes/toolbox.toml"));
    let output = home.path("image");
    let arguments = format!("build {} -o oci:{} {flags}", recipe.display(), output.display());
    Case::with_shared_cache().ohpack(&arguments).ok();
    home
}

fn start(project: &Project, flags: &str, command: &[&str]) -> Ran {
    let mut ohpack = project.command(OHPACK);
    run(ohpack.args(["run", "--timeout=300"]).args(flags.split(' ')).arg("--").args(command))
}

#[track_caller]
fn exercise(project: &Project, flags: &str, bash: &str, tools: &[&str]) {
    let ran = start(project, flags, &[&[bash, "-c", EXERCISE, "exercise"], tools].concat());
    assert_eq!(ran.ok(), all_work(tools));
}

fn variables(printed: &str) -> BTreeMap<String, String> {
    let pairs = printed.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.filter(|(name, _)| *name != "HOSTNAME");
    pairs.map(|(name, value)| (name.into(), value.replace(":/openhands/bin", ""))).collect()
}

/// `probe` is a program of the base that prints its environment.
fn the_bases_programs_behave_as_before(project: &Project, base: Base, probe: &str) {
    let before = variables(&start(project, &base.reference(), &[probe]).ok());
    let seen = |command: &[&str]| variables(&start(project, "oci:image", command).ok());
    assert_eq!(seen(&[probe]), before);

    // Any Python leaves the C locale by setting this variable.
    let mut by_python =
        seen(&["oh-python", "-c", &format!("import subprocess; subprocess.run('{probe}')")]);
    by_python.remove("LC_CTYPE");
    if !project.has("/tmp") {
        assert_eq!(by_python.remove("TMPDIR").as_deref(), Some("/dev/shm"));
    }
    assert_eq!(by_python, before);

    let in_tmux = format!(
        "oh-tmux new -d '{probe} >/dev/shm/seen; oh-tmux wait -S done' ';' wait done; busybox cat /dev/shm/seen"
    );
    let by_tmux = seen(&["/openhands/bin/bash", "-c", &in_tmux]);
    let by_git = seen(&["/openhands/bin/git", "-c", &format!("alias.probe=!{probe}"), "probe"]);
    for child in [by_tmux, by_git] {
        let matters = |name: &&String| {
            ["LD_", "PYTHON", "MARKED", "SSL", "LOC"].iter().any(|it| name.starts_with(it))
        };
        for name in child.keys().chain(before.keys()).filter(matters) {
            assert_eq!(child.get(name), before.get(name), "{name}");
        }
        // Any git puts the directory of its own helpers first.
        let rest = child["PATH"].split_once("-core:").map_or(&*child["PATH"], |(_, rest)| rest);
        assert_eq!(rest, before["PATH"]);
    }
}

fn works_on(base: Base, probe: Option<&str>, and: impl FnOnce(&Project)) {
    require!("apt-get", "runc", "umoci", "mmdebstrap", "musl-gcc", "openssl");
    require_root!();
    let project = built(&format!("--offline --base {}", base.reference()));

    exercise(&project, "oci:image", "/openhands/bin/bash", &TOOLS);
    exercise(&project, "oci:image --user 54321:54321", "/openhands/bin/bash", &TOOLS);
    if let Some(probe) = probe {
        the_bases_programs_behave_as_before(&project, base, probe);
    }
    and(&project);
}

#[test]
#[ignore = "slow"]
fn on_scratch_with_tls_that_verifies() {
    works_on(Base::Scratch, None, |project| {
        make_certificates(project);
        let fetch = |flags: &str| {
            let flags = format!("oci:image -v {}:/keys{flags}", project.path("").display());
            start(project, &flags, &["bash", "-c", include_str!("tls.sh")])
        };

        let untrusted = fetch("");
        assert_eq!(untrusted.ok(), "git over HTTP\n");
        untrusted.says(&["CERTIFICATE_VERIFY_FAILED"]);
        let trusted = fetch(" -v ./ca.pem:/etc/ssl/certs/ca-certificates.crt");
        assert_eq!(
            trusted.ok(),
            "git over HTTP\ngit over HTTPS\nPython over HTTPS\n",
            "{}",
            trusted.stderr
        );
    });
}

#[test]
#[ignore = "slow"]
fn on_musl_where_its_checks_pass() {
    works_on(Base::Musl, Some("/usr/bin/probe"), |project| {
        drop(project.ohpack("check oci:image").ok())
    });
}

#[test]
#[ignore = "slow"]
fn on_bullseye_whose_own_python_comes_first() {
    works_on(Base::Bullseye, Some("/usr/bin/env"), |project| {
        let found = project.run("-- bash -c 'type -p python3 bash tmux; python3 -V'");
        assert_holds(&found, "/usr/bin/python3\n");
        assert_holds(&found, "/openhands/bin/tmux\nPython 3.9");
    });
}

#[test]
#[ignore = "slow"]
fn on_trixie_with_no_manuals_and_every_licence() {
    works_on(Base::Trixie, Some("/usr/bin/env"), |project| {
        let paths = project.ohpack("ls -R oci:image /openhands").ok();
        assert!(!paths.contains("/share/man/") && !paths.contains("changelog"));
        for package in ["tmux", "git", "libc6", "busybox-static", "chromium-headless-shell"] {
            assert_holds(&paths, &format!("/{package}/copyright\n"));
        }
    });
}

#[test]
#[ignore = "slow"]
fn on_a_base_with_no_shell_and_no_tmp() {
    works_on(Base::Shellless, Some("/usr/bin/probe"), |project| {
        assert!(!project.has("/tmp") && !project.has("/bin/sh"));
    });
}

#[test]
#[ignore = "slow"]
fn on_a_base_that_sets_ld_variables() {
    works_on(Base::LdVariables, Some("/usr/bin/env"), |project| {
        assert_eq!(project.run("-- env").matches("MARKED_BY_").count(), 2);
        assert!(
            !project.run("-- oh-python -c 'import os; print(os.environ)'").contains("MARKED_BY_")
        );
    });
}

#[test]
#[ignore = "slow"]
fn the_prefix_alone_works_as_a_read_only_mount() {
    require!("apt-get", "runc", "umoci", "cc");
    let project = Project::new("");
    project
        .sh(&format!(
            "umoci unpack --rootless --image {}:latest bundle",
            &toolbox()["oci:".len()..]
        ))
        .ok();

    let mount = "-v ./bundle/rootfs/openhands:/openhands -e PATH=/usr/bin:/openhands/bin";
    let flags = format!("{} {mount}", Base::Shellless.reference());
    exercise(&project, &flags, "/openhands/bin/bash", &TOOLS);
}

#[test]
#[ignore = "slow"]
fn under_another_prefix() {
    require!("apt-get", "runc");
    let project = built("--offline --set prefix=/oh");
    exercise(&project, "oci:image", "/oh/bin/bash", &TOOLS);
}

/// The emulator is registered in a namespace of the test's own, and the machine never sees it.
#[test]
#[ignore = "slow"]
#[cfg(target_arch = "x86_64")]
fn on_arm64_under_qemu() {
    require!("apt-get", "qemu-aarch64-static", "unshare", "bwrap");
    let project = built(
        r#"--platform linux/amd64,linux/arm64 --set 'tools=["tmux", "git", "bash", "python"]'"#,
    );
    project.write("exercise.sh", EXERCISE);
    project.write(
        "emulate.sh",
        r#"mkdir binfmt; mount -t binfmt_misc none binfmt
        magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
        mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
        echo ":arm64:M::$magic:$mask:$(command -v qemu-aarch64-static):FP" >binfmt/register
        bwrap --bind root / --proc /proc --dev /dev --unshare-pid --clearenv \
            --setenv PATH /openhands/bin --setenv LD_PRELOAD /nowhere.so --setenv LD_LIBRARY_PATH /base \
            /openhands/bin/bash -c "echo \$HOSTTYPE; $(<exercise.sh)" exercise tmux git python"#,
    );
    project.ohpack("extract --platform linux/arm64 oci:image root").ok();
    project.write("root/etc/hosts", "127.0.0.1 localhost\n");
    project.write("root/base/libc.so.6", "not a library");

    let ran = project.sh("unshare -Urm bash -e emulate.sh");
    assert_eq!(ran.ok(), format!("aarch64\n{}", all_work(&TOOLS[..3])));
    assert!(!ran.stderr.contains("nowhere.so"), "{}", ran.stderr);
}
