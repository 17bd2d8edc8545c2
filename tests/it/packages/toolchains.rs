//! Compilers and build systems, by their names alone, on bases that have other ones or none.

use crate::harness::bases::Base;
use crate::harness::{Case, Ran, require};

const GNU: &str =
    "gcc g++ make cmake meson autoconf automake libtool pkgconf libxml2-dev zlib1g-dev";
const BASES: [Base; 3] = [Base::Scratch, Base::Musl, Base::Bullseye];

fn with_packages(packages: &str, more: &str) -> Case {
    let case = Case::with_shared_cache();
    let packages: Vec<&str> = packages.split(' ').collect();
    case.write("ohpack.toml", format!("schema = 1\napt.packages = {packages:?}\n{more}"));
    case.write("toolchains.sh", include_str!("toolchains.sh"));
    case
}

fn on(case: &Case, base: Base, command: &str) -> Ran {
    case.ohpack(&format!("build --compression zstd --base {} -o oci:image", base.reference())).ok();
    case.ohpack(&format!("run --engine runc -v ./toolchains.sh:/toolchains.sh oci:image {command}"))
}

/// `toolchains.sh` prints the name of each tool that worked.
#[track_caller]
fn assert_builds(case: &Case, base: Base, flags: &str, tools: &str) {
    let said = on(case, base, &format!("{flags} -- /openhands/bin/sh /toolchains.sh {tools}")).ok();
    assert_eq!(said.split_whitespace().collect::<Vec<_>>().join(" "), tools, "{base:?}");
}

#[test]
#[ignore = "slow"]
fn gcc_and_the_build_systems_use_the_recipes_dev_packages_on_musl() {
    require!("runc", "umoci", "musl-gcc");
    assert_builds(&with_packages(GNU, ""), Base::Musl, "", "gcc cmake meson autotools");
}

#[test]
#[ignore = "slow"]
fn every_toolchain_works_on_every_base_and_leaves_the_bases_own_alone() {
    require!("runc", "umoci", "musl-gcc", "mmdebstrap");
    let case = with_packages(&format!("{GNU} clang rustc golang-go"), "");
    let all = "gcc clang rustc go cmake meson autotools";
    for base in BASES {
        assert_builds(&case, base, "", all);
    }

    // `configure` is the user's script, and is told of the tools as any cross build is.
    let ours = "-e CC=/openhands/bin/cc -e CXX=/openhands/bin/c++";
    assert_builds(&case, Base::BullseyeWithGcc, ours, "cmake meson");
    assert_builds(&case, Base::BullseyeWithGcc, "", "gcc clang rustc go");
    let theirs = "echo '#include <zlib.h>\nint main() { return !zlibVersion(); }' >a.c
        gcc -MD a.c $(pkg-config --libs zlib) && ./a.out && cat a.d && ldd a.out";
    let said = on(&case, Base::BullseyeWithGcc, &format!("-w /tmp -- sh -c \"{theirs}\"")).ok();
    assert!(said.contains("/usr/include/zlib.h") && !said.contains("openhands"), "{said}");
}

#[test]
#[ignore = "slow"]
fn pip_compiles_an_extension_at_run_time_for_debians_python_and_condas() {
    require!("runc", "umoci", "musl-gcc");
    let debian = "gcc zlib1g-dev python3 python3-dev python3-venv python3-setuptools";
    let conda = "conda.packages = ['python=3.12', 'setuptools']";
    for case in [with_packages(debian, ""), with_packages("gcc zlib1g-dev", conda)] {
        assert_builds(&case, Base::Musl, "", "python");
    }
}

#[test]
#[ignore = "slow"]
fn bundled_tools_preload_into_bundled_programs_and_the_bases_preload_is_ignored() {
    require!("runc", "umoci", "mmdebstrap");
    let alone = on(&with_packages("faketime", ""), Base::Musl, "-- faketime 2001-02-03 date +%Y");
    assert_eq!(alone.ok(), "2001\n");

    let case = with_packages("coreutils faketime", "");
    let script = "PATH=/openhands/bin
        faketime 2001-02-03 date +%Y; stdbuf -oL cat /proc/self/maps; ldd /openhands/bin/cat";
    for base in [Base::Musl, Base::LdVariables] {
        let said = on(&case, base, &format!("-- /openhands/bin/sh -ec '{script}'")).ok();
        assert!(said.starts_with("2001\n") && said.contains("libstdbuf.so"), "{said}");
        let mut libraries = said.lines().filter(|it| it.contains(".so") && !it.contains("vdso"));
        assert!(libraries.all(|it| it.contains("/openhands/")), "{said}");
    }
}
