//! The wheel's installers, and hosts that have nothing else.

use super::require_wheel;
use crate::harness::bases::Base;
use crate::harness::{Case, require};

const VERSION: &str = concat!("ohpack ", env!("CARGO_PKG_VERSION"), "\n");

/// Packages of each kind, which must work together.
const RECIPE: &str = r#"schema = 1
# A caching mirror may be behind, which is not what is tested here.
apt = { packages = ["jq"], allow_expired = true }
conda.packages = ["ripgrep"]
python.packages = ["msgpack"]

[[check]]
run = ["sh", "-c", "python3 -c 'import msgpack._cmsgpack; print(6)' | jq '. * 7' | rg 42"]
expect = "42"
"#;

/// Puts the wheel's binary and the uv that it depends on in `tools/bin`, as for Alpine.
fn unpack(case: &Case, wheel: &str) {
    let platform = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    case.sh(&format!("uv pip install -q --python-platform {platform} --target tools '{wheel}'"))
        .ok();
}

#[test]
#[ignore = "slow"]
fn uvx_uv_tool_and_pip_install_it_with_no_compiler_and_it_finds_its_own_uv() {
    let wheel = require_wheel!();
    let case = Case::new();
    let bare = |command: &str| {
        let script = format!(
            "export UV_TOOL_DIR=$PWD/tools UV_TOOL_BIN_DIR=$PWD/bin UV_CACHE_DIR=$PWD/uv-cache
            uv=$(command -v uv) python=$(python3 -c 'import sys; print(sys.executable)')
            export UV_PYTHON=$python PATH=$PWD/bin; {command}"
        );
        case.sh(&script)
    };
    let finds_uv = |ohpack: &str| {
        let said = bare(&format!("{ohpack} doctor")).stdout;
        assert!(said.contains("/bin/uv 0."), "{said}");
    };

    assert_eq!(bare(&format!("$uv tool run -q --from '{wheel}' ohpack --version")).ok(), VERSION);
    assert_eq!(bare(&format!("$uv tool install -q '{wheel}'; ohpack --version")).ok(), VERSION);
    finds_uv("ohpack");

    case.sh("uv venv -q --seed venv").ok();
    assert_eq!(
        bare(&format!("venv/bin/pip install -q '{wheel}'; venv/bin/ohpack -V")).ok(),
        VERSION
    );
    finds_uv("venv/bin/ohpack");
}

#[test]
#[ignore = "slow"]
fn docker_builds_and_checks_every_kind_of_package_on_musl_with_only_the_binary_and_uv() {
    let wheel = require_wheel!();
    require!("docker", "skopeo", "umoci", "musl-gcc");
    let case = Case::with_shared_cache();
    unpack(&case, &wheel);
    case.write("work/ohpack.toml", RECIPE);

    let (base, image) =
        (Base::Musl.reference(), format!("ohpack-test-host:{}", std::process::id()));
    let script = format!(
        r#"skopeo copy -q {base} docker-daemon:{image}; trap 'docker rmi {image} >&2' EXIT
        mirror=${{OHPACK_APT_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}}
        certificates=/etc/ssl/certs/ca-certificates.crt
        docker run --rm --network host --user $(id -u) --group-add $(stat -c %g /var/run/docker.sock) \
            -v $PWD/tools/bin/ohpack:/bin/ohpack:ro -v $PWD/tools/bin/uv:/bin/uv:ro \
            -v $certificates:$certificates:ro -v /var/run/docker.sock:/var/run/docker.sock -v $PWD/work:/work -w /work \
            -e HOME=/work -e SSL_CERT_FILE=$certificates -e OHPACK_APT_MIRROR=$mirror \
            -e OHPACK_CONDA_CHANNEL -e PIP_INDEX_URL -e UV_DEFAULT_INDEX -e https_proxy -e http_proxy \
            {image} sh -ec 'ohpack lock >&2; ohpack build --locked --check --json'"#
    );
    let on_musl = case.sh(&script).json();
    assert_eq!(on_musl["digest"], case.ohpack("build work --locked --json").json()["digest"]);
}

#[test]
#[ignore = "slow"]
fn the_static_binary_loads_none_of_the_hosts_name_service_modules() {
    let wheel = require_wheel!();
    require!("bwrap", "cc");
    let case = Case::new();
    unpack(&case, &wheel);
    case.write("nsswitch.conf", "hosts: trap files\n");
    case.write("trap.c", "void _exit(int); __attribute__((constructor)) void end() { _exit(99); }");
    case.sh("cc -shared -o libnss_trap.so.2 trap.c").ok();

    let on_that_host = |command: &str| {
        let host = "bwrap --dev-bind / / --unshare-net --ro-bind nsswitch.conf /etc/nsswitch.conf";
        case.sh(&format!("LD_LIBRARY_PATH=$PWD {host} {command}"))
    };
    on_that_host("getent hosts localhost").exits(99);
    on_that_host("tools/bin/ohpack inspect localhost:1/image").fails_with(&["refused"]);
}
