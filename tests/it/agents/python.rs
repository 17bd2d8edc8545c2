//! `[conda]` and `[python]`.

use crate::build::project::written;
use crate::harness::bases::Base;
use crate::harness::{Case, require};

const CONDA: &str = "[conda]\npackages = [\"python=3.12\"]\n";

const PROJECT: &str = r#"
[project]
name = "NAME"
version = "1.0"
dependencies = ["six"]
scripts = { NAME = "NAME:main" }
"#;

/// A recipe with a native wheel, a package that has no wheel, one in git and one of its own.
fn project(interpreter: &str) -> Case {
    let case = Case::with_shared_cache();
    for name in ["own", "cloned"] {
        case.write(&format!("{name}/pyproject.toml"), PROJECT.replace("NAME", name));
        case.write(
            &format!("{name}/{name}.py"),
            format!("import six\ndef main(): print('{name} 1')\n"),
        );
    }
    case.sh("cd cloned; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm 1; git tag v1").ok();

    let cloned = format!("cloned @ git+file://{}@v1", case.path("cloned").display());
    case.write(
        "requirements.txt",
        "\u{feff}# As Notepad saves it.\r\nmarkupsafe\r\n-r more.txt\r\n",
    );
    case.write("more.txt", "func-timeout==4.3.5  # no wheel\n");
    let python =
        format!("[python]\nrequirements = 'requirements.txt'\npackages = ['./own', '{cloned}']\n");
    case.write("ohpack.toml", format!("schema = 1\n{python}{interpreter}"));
    case
}

fn packages_install_run_and_rebuild_alike(interpreter: &str) {
    let case = project(interpreter);
    let build = format!("build --base {} --json -o oci:image", Base::Musl.reference());
    case.ohpack("lock").ok();
    let built = case.ohpack(&format!("{build} --locked")).json();
    case.ohpack("verify oci:image").ok();

    let imports = "import func_timeout, markupsafe._speedups";
    case.ohpack(&format!("run oci:image --user 4242 -- oh-python -c '{imports}'")).ok();

    // `-v` names each file that is loaded: a module that had to be compiled would be a `.py`.
    let script = "own; cloned; oh-python -v -c 'import json, func_timeout, markupsafe._speedups' 2>&1 \
        | grep 'code object from' | grep -vc __pycache__";
    let ran = case.ohpack(&format!("run oci:image --user 4242 -- sh -c \"{script}; true\""));
    assert_eq!(ran.ok(), "own 1\ncloned 1\n0\n");
    assert!(!case.read("ohpack.lock").contains("https://"), "the lock names a mirror");
    case.sh("test \"$(ls own)\" = \"$(printf 'own.py\npyproject.toml')\"").ok();

    // The tag moves on, the cache is new, and its path makes uv write another kind of script.
    case.sh("cd cloned; echo >> cloned.py; git -c user.name=a -c user.email=a@b commit -qam 2; git tag -f v1").ok();
    let again = case.sh(&format!(
        "umask 077; OHPACK_CACHE_DIR=\"$PWD/a new cache\" \"$OHPACK\" {build} --locked -j 3"
    ));
    assert_eq!(again.json()["digest"], built["digest"]);

    case.write("own/own.py", format!("def main(): print({:?})\n", case.path("")));
    assert_eq!(written(&case.ohpack(&format!("{build} --locked")).json()), ["python-local"]);
    assert_eq!(written(&case.ohpack(&format!("{build} --offline")).json()), [""; 0]);

    case.write("own/pyproject.toml", PROJECT.replace("NAME", "own").replace("six", "idna"));
    case.ohpack(&format!("{build} --locked")).fails_with(&["out of date", "adds `idna`"]);
}

#[test]
#[ignore]
fn packages_for_debians_python_install_run_and_rebuild_alike() {
    require!("uv", "git", "runc", "umoci");
    packages_install_run_and_rebuild_alike("");
}

#[test]
#[ignore]
fn packages_for_condas_python_install_run_and_rebuild_alike() {
    require!("uv", "git", "runc", "umoci");
    packages_install_run_and_rebuild_alike(CONDA);
}

#[test]
#[ignore]
fn a_user_on_musl_installs_numpy_and_a_cpp_wheel_with_pip() {
    require!("uv", "runc", "umoci");
    let case = Case::with_shared_cache();

    for interpreter in ["", CONDA] {
        let user = "[user]\nname = 'agent'\n[image]\nuser = 'agent'\n";
        case.write(
            "ohpack.toml",
            format!("schema = 1\n[python]\npackages = ['pip']\n{user}{interpreter}"),
        );
        case.ohpack(&format!("build --base {} -o oci:image", Base::Musl.reference())).ok();

        // kiwisolver takes libstdc++ from the system, as manylinux allows.
        let script = "pip install -q --only-binary :all: numpy kiwisolver && id -un && \
            python3 -c 'import numpy, kiwisolver; print(numpy.ones(3).sum(), kiwisolver.Variable().value())'";
        let network = "--network host --mount /etc/ssl/certs/ca-certificates.crt:/ca.crt --env PIP_CERT=/ca.crt";
        assert_eq!(
            case.ohpack(&format!("run oci:image {network} -- sh -c \"{script}\"")).ok(),
            "agent\n3.0 0.0\n"
        );
    }
}

#[test]
#[ignore]
fn wheels_for_arm64_are_chosen_and_resolve_without_an_emulator() {
    require!("uv");
    let case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\n[python]\npackages = ['kiwisolver']\n");

    case.ohpack("build --platform linux/arm64 -o oci:image").ok();
    case.ohpack("verify oci:image").ok();
    let listed = case.ohpack("ls -R oci:image /openhands/local/lib").ok();
    assert!(listed.contains("-aarch64-linux-gnu.so") && listed.contains(".pyc"), "{listed}");
}

#[test]
#[ignore]
fn a_requirements_file_is_read_as_pip_reads_it() {
    require!("uv");
    let case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\n[python]\nrequirements = 'requirements.txt'\n");
    case.write("own/pyproject.toml", PROJECT.replace("NAME", "own"));
    case.write("own/own.py", "");
    case.write("more.txt", "idna\n./own ; platform_machine == 'aarch64'\n");
    case.write("old.txt", "idna==3.7\n");
    case.write("requirements.txt", "-rmore.txt --constraint=old.txt\n--only-bin idna --pre\n");

    case.ohpack("lock --platform linux/amd64,linux/arm64").ok();
    let lock = case.read("ohpack.lock");
    let (amd64, arm64) = lock.split_once("[platform.arm64").unwrap();
    assert!(amd64.contains(r#"name = "idna", version = "3.7""#), "{lock}");
    // Only `own` needs six.
    assert!(!amd64.contains("\"six\"") && arm64.contains("\"six\""), "{lock}");

    // What only uv can find wrong is quoted, since its line numbers are not the user's.
    case.write("requirements.txt", "# tools\n\nidna==3.7 --hush=1\n");
    let refused = case.ohpack("lock");
    assert!(!refused.fails_with(&["`idna==3.7 --hush=1`"]).stderr.contains("requirements.txt:"));
}

#[test]
#[ignore]
fn bytecode_is_the_same_after_the_hosts_copy_has_been_used() {
    let case = Case::new();
    case.write("ohpack.toml", "schema = 1\ntools = ['python']");
    case.ohpack("lock").ok();
    let build =
        || case.ohpack("build --compression zstd --json -o oci:image").json()["digest"].clone();

    let first = build();
    let used = "cd cache/v1; rm -r records/packs-1 records/toolboxes-*
        env -i PATH=\"$PATH\" state/python-1/*/root/usr/bin/python-on-host -c 'import functools, typing'
        ls state/python-1/*/root/usr/lib/python3.*/__pycache__/functools*";
    case.sh(used).ok();
    assert_eq!(build(), first);
}
