//! `[npm]`, with the real npm and Node.js, from a registry of plain files on loopback.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::server::{SECRET, serve};
use crate::harness::bases::Base;
use crate::harness::{Case, Ran, require};

fn sh(case: &Case, script: &str) -> Ran {
    case.sh(&format!("export NPM_CONFIG_USERCONFIG=$PWD/npmrc\n{script}"))
}

fn registry() -> Case {
    let case = Case::with_shared_cache();
    let address = serve(case.path("web")).rsplit('@').next().unwrap().to_owned();
    let login = BASE64_STANDARD.encode(format!("builder:{SECRET}@/"));
    case.write("npmrc", format!("registry=http://{address}/\n//{address}/:_auth={login}\n"));
    sh(&case, &format!("export WEB=http://{address}\n{}", include_str!("npm.sh"))).ok();
    case.write(
        "ohpack.toml",
        "schema = 1\nexport = ['agent']\nnpm.packages = ['@scope/agent@1.2.3']",
    );
    case
}

#[test]
#[ignore = "slow"]
fn packages_with_native_code_are_locked_for_both_architectures_and_run() {
    require!("npm", "apt-get", "runc", "musl-gcc", "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc");
    let case = registry();
    sh(&case, "$OHPACK lock --platform linux/amd64,linux/arm64").ok();
    let lock = case.read("ohpack.lock");
    for (name, count) in [("agent-x64-glibc", 1), ("agent-arm64-glibc", 1), ("agent-x64-musl", 0)] {
        assert_eq!(lock.matches(&format!("name = \"{name}\"")).count(), count, "{name}");
    }

    // A locked build does not need npm.
    let without_npm = "mkdir bin; ln -s /bin/false bin/npm; PATH=$PWD/bin:$PATH";
    let build = format!("$OHPACK build --locked --base {} -o oci:image", Base::Musl.reference());
    sh(&case, &format!("{without_npm} {build}"))
        .says(&["install scripts of @scope/agent were not run"])
        .ok();
    assert!(!case.path("script-ran").exists());
    assert_eq!(
        case.ohpack("run oci:image -- sh -lc agent").ok(),
        "2.0.0 1.0.0 42 native program\n"
    );
    case.ohpack("run oci:image -- shared").exits(127);

    let sbom = case.ohpack("sbom oci:image").ok();
    for purl in ["pkg:npm/%40scope/agent@1.2.3", "pkg:npm/shared@1.0.0", "pkg:npm/shared@2.0.0"] {
        assert!(sbom.contains(purl), "{purl}: {sbom}");
    }
    let why = case.ohpack("why oci:image /openhands/npm/node_modules/older/index.js").ok();
    assert!(why.contains("older 1.0.0") && why.contains("[npm]"), "{why}");

    sh(&case, "$OHPACK build --locked --platform linux/arm64 -o oci:arm; $OHPACK verify oci:arm")
        .ok();
    let program = "/openhands/npm/node_modules/agent-arm64-glibc/program";
    assert!(case.ohpack(&format!("why oci:arm {program}")).ok().contains("/openhands/lib/ld.so"));
}

#[test]
#[ignore = "slow"]
fn a_tarball_that_is_not_the_registrys_is_refused() {
    require!("npm", "apt-get", "musl-gcc", "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc");
    let case = registry();
    sh(&case, "cp web/shared-{1,2}.0.0.tgz; $OHPACK lock")
        .fails_with(&["shared", "hash that the registry states"]);
    assert!(!case.path("ohpack.lock").exists());
}

#[test]
#[ignore = "slow"]
fn locking_again_keeps_what_still_fits() {
    require!("npm", "musl-gcc", "aarch64-linux-gnu-gcc", "x86_64-linux-gnu-gcc");
    let case = registry();
    let lock = |packages: &str, flags: &str| {
        case.write("ohpack.toml", format!("schema = 1\nnpm.packages = [{packages}]"));
        sh(&case, &format!("$OHPACK lock --platform linux/amd64 {flags}")).ok();
        let lock = case.read("ohpack.lock");
        let tarballs = lock.split(".tgz").filter_map(|before| before.rsplit('/').next());
        tarballs.filter(|it| !it.contains('"')).collect::<Vec<_>>().join(" ")
    };

    assert_eq!(lock("'shared@1'", ""), "shared-1.0.0");
    assert_eq!(lock("'shared', 'older'", ""), "older-1.0.0 shared-1.0.0");
    assert_eq!(lock("'shared'", "--update-package shared"), "shared-2.0.0");
    assert_eq!(lock("'shared@1'", ""), "shared-1.0.0");
    assert_eq!(lock("'shared@latest'", ""), "shared-2.0.0");

    let all = lock("'@scope/agent'", "");
    assert!(all.contains("agent-x64-glibc"), "{all}");
    assert_eq!(lock("'@scope/agent'", "--update-package agent-x64-glibc"), all);
}
