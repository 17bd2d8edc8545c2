//! `scripts/setup.sh`, on a host that has only the programs that a test gives it.

use crate::harness::{Case, Ran, project, require};

/// `apt-get` and `sudo` write down how they were called. `has` are further commands of the host.
fn set_up_demo(case: &Case, has: &str, apt_status: u8) -> Ran {
    case.sh(&format!(
        r#"mkdir bin; : >calls
        for name in dirname env; do ln -s "$(command -v $name)" bin/; done
        for name in cc {has}; do ln -s /bin/true bin/$name; done
        printf '#!/bin/sh\necho "apt-get $*" >>%s; exit {apt_status}\n' $PWD/calls >bin/apt-get
        printf '#!/bin/sh\necho sudo >>%s; exec "$@"\n' $PWD/calls >bin/sudo
        chmod +x bin/apt-get bin/sudo
        PATH=$PWD/bin /bin/bash {:?} demo"#,
        project("scripts/setup.sh")
    ))
}

#[test]
fn a_host_with_any_engine_gets_nothing_installed_and_no_sudo() {
    require!("apt-get");
    for engine in ["runc", "crun", "docker", "podman"] {
        let case = Case::new();
        set_up_demo(&case, engine, 0).ok();
        assert_eq!(case.read("calls"), "");
    }
}

#[test]
fn what_is_missing_is_added_and_nothing_may_be_removed() {
    require!("apt-get");
    let case = Case::new();
    set_up_demo(&case, "", 100).fails_with(&["could not add runc"]);

    let calls = case.read("calls");
    let install = calls.lines().find(|line| line.contains(" install ")).unwrap();
    assert!(install.contains(" --no-remove ") && install.ends_with("recommends runc"), "{install}");
    assert_eq!(calls.contains("sudo"), !rustix::process::geteuid().is_root());
}
