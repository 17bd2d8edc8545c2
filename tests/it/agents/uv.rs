//! What uv is told: the user's settings, earlier pins, and the repository around a local package.

use crate::harness::{Case, NATIVE, require};

const COMMIT: &str = "git -c user.name=a -c user.email=a@b commit -q";

/// `wheel INDEX NAME VERSION` adds a wheel to an index in a folder.
const WHEEL: &str = r#"wheel() {
    info=w/$2-$3.dist-info; mkdir -p "$1/$2" "$info"; echo "v = '$3'" >"w/$2.py"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' "$2" "$3" >"$info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
    printf '%s,,\n' "$2.py" "${info#w/}"/{METADATA,WHEEL,RECORD} >"$info/RECORD"
    python3 -m zipfile -c "$1/$2/$2-$3-py3-none-any.whl" w/*; rm -r w
    (cd "$1/$2"; for it in *.whl; do echo "<a href='$it#sha256=$(sha256sum "$it" | cut -c-64)'>$it</a>"; done >index.html)
}"#;

fn version(case: &Case, name: &str) -> Vec<String> {
    let (lock, start) = (case.read("ohpack.lock"), format!("name = \"{name}\", version = \""));
    lock.split(&start).skip(1).map(|rest| rest.split('"').next().unwrap().into()).collect()
}

#[test]
#[ignore = "slow"]
fn indexes_come_from_uvs_settings_and_pips_variables() {
    require!("uv", "python3");
    let case = Case::with_shared_cache();
    case.sh(&format!(
        "{WHEEL}; wheel own ours 1; wheel pips ours 2; wheel users ours 3; wheel extra more 1"
    ))
    .ok();
    case.write(
        "app/ohpack.toml",
        "schema = 1\n[[python_app]]\nname = 'a'\npackages = ['ours', 'more']",
    );
    let index =
        |name| format!("[[index]]\nurl = 'file://{}'\ndefault = true", case.path(name).display());
    let lock = || {
        case.sh("XDG_CONFIG_HOME=$PWD/home PIP_INDEX_URL=file://$PWD/pips PIP_EXTRA_INDEX_URL=file://$PWD/extra \
                 $OHPACK lock app/ohpack.toml --update; cp app/ohpack.lock .").ok();
        version(&case, "ours").concat()
    };

    assert_eq!(lock(), "2");
    case.write("home/uv/uv.toml", index("users"));
    assert_eq!(lock(), "3");
    case.write("app/uv.toml", index("own"));
    assert_eq!(lock(), "1");

    case.write("app/uv.toml", "pip.target = 'vendor'");
    case.ohpack("lock app/ohpack.toml --update").fails_with(&["`target`", "UV_NO_CONFIG"]);
}

#[test]
#[ignore = "slow"]
fn only_pypis_answer_is_reused_and_never_for_a_lock() {
    require!("uv");
    let case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\n[python]\ncompile = false\npackages = ['iniconfig>1']");
    let asks = |variables: &str, command: &str| {
        let ran = case.sh(&format!("{variables} $OHPACK -v {command}; rm -f ohpack.lock"));
        ran.exits(0).stderr.contains("\"pip\", \"compile\"")
    };

    let build = "build --compression zstd";
    assert!(asks("", "lock") && asks("", "lock"));
    assert!(!asks("", build));
    assert!(asks("UV_RESOLUTION=highest", build));
    case.write("system/uv/uv.toml", "resolution = 'highest'");
    assert!(asks("XDG_CONFIG_DIRS=$PWD/system", build));
    case.write("uv.toml", "resolution = 'unclosed");
    case.ohpack(build).fails_with(&["uv.toml"]);
}

#[test]
#[ignore = "slow"]
fn locking_again_keeps_versions_and_commits() {
    require!("uv", "git", "python3");
    let case = Case::with_shared_cache();
    case.write("cloned/pyproject.toml", "[project]\nname = 'cloned'\nversion = '1'");
    case.sh(&format!("{WHEEL}; wheel own ours 1; wheel own more 1; cd cloned; git init -qb main; git add .; {COMMIT} -m 1")).ok();
    case.write("uv.toml", format!("[[index]]\nurl = 'file://{}'", case.path("own").display()));
    let lock = |more: &str, wheel: &str, flags: &str| {
        let cloned = format!("cloned @ git+file://{}@main", case.path("cloned").display());
        let python = format!("python.packages = ['ours', '{cloned}', {more}]");
        let wheel = format!("[[wheel]]\npackage = '{wheel}'\nto = '/openhands/w'");
        case.write("ohpack.toml", format!("schema = 1\n{python}\n{wheel}"));
        case.ohpack(&format!("lock {flags}")).ok();
        let head = case.sh("git -C cloned rev-parse HEAD").ok();
        (version(&case, "ours").join(" "), case.read("ohpack.lock").contains(head.trim()))
    };

    assert_eq!(lock("", "ours", ""), ("1 1".into(), true));
    case.sh(&format!("{WHEEL}; wheel own ours 2; cd cloned; {COMMIT} --allow-empty -m 2")).ok();
    assert_eq!(lock("'more'", "ours<9", ""), ("1 1".into(), false));
    assert_eq!(lock("'more'", "ours<9", "--update-package ours"), ("2 2".into(), false));
    assert_eq!(lock("'more'", "ours<9", "--update-package cloned"), ("2 2".into(), true));
}

#[test]
#[ignore = "slow"]
fn a_local_package_takes_its_version_from_git() {
    require!("uv", "git");
    let case = Case::with_shared_cache();
    case.write(
        "repo/lib/pyproject.toml",
        "[build-system]\nrequires = ['setuptools', 'setuptools-scm']\nbuild-backend = 'setuptools.build_meta'\n\
         [project]\nname = 'tagged'\ndynamic = ['version']\n[tool.setuptools_scm]\nroot = '..'\n",
    );
    case.write("repo/lib/tagged.py", "");
    case.write("repo/other/file", "");
    case.write("ohpack.toml", "schema = 1\n[python]\ncompile = false\npackages = ['./repo/lib']");
    let after = |change: &str| {
        case.sh(&format!("(cd repo; {change}); $OHPACK build --compression zstd -o oci:image"))
            .ok();
        let listed = case.ohpack("ls -R oci:image /openhands/local/lib").ok();
        listed.split("/tagged-").nth(1).unwrap().split(".dist-info").next().unwrap().to_owned()
    };

    assert_eq!(after(&format!("git init -q; git add .; {COMMIT} -m 1; git tag v2.5.0")), "2.5.0");
    assert_eq!(after("git tag -d v2.5.0; git tag v3.0"), "3.0");
    assert!(after("echo >other/file").starts_with("3.1.dev0+g"));
    assert_eq!(case.sh("git -C repo status --short").ok(), " M other/file\n");
}

#[test]
#[ignore = "slow"]
fn a_host_that_is_not_linux_installs_wheels_and_skips_bytecode() {
    require!("uv", "runc", "python3");
    let case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\npython.packages = ['markupsafe', 'pygments']");
    // As `uv tool install` leaves them, with uv beside the real executable alone.
    let script = format!(
        "mkdir -p env/bin bin; cp $OHPACK env/bin; ln -s $(command -v uv) env/bin; ln -s ../env/bin/ohpack bin
         ln -s /bin/false bin/uv; export PATH=$PWD/bin:$PATH OHPACK_SKIP_LINUX_PROGRAMS=1 UV_NO_BUILD_PACKAGE=x$$
         ohpack -v build --platform {NATIVE} --compression zstd -o oci:image"
    );
    let built = case.sh(&script);
    built.says(&["modules are not compiled", "\"pip\", \"install\""]).ok();
    assert!(!built.stderr.contains("python-on-host"), "{}", built.stderr);

    assert!(!case.ohpack("ls -R oci:image /openhands/local").ok().contains(".pyc"));
    case.ohpack(
        "run oci:image -- sh -c \"pygmentize -V && oh-python -c 'import markupsafe._speedups'\"",
    )
    .ok();
}

#[test]
#[ignore = "slow"]
fn a_locked_build_for_another_architecture_resolves_nothing() {
    require!("uv");
    let mut case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\n[python]\ncompile = false\npackages = ['markupsafe']");
    case.ohpack("lock --platform linux/amd64,linux/arm64").ok();

    case.cache = case.path("cache");
    let other = if NATIVE == "linux/amd64" { "linux/arm64" } else { "linux/amd64" };
    let built = case
        .ohpack(&format!("-v build --locked --platform {other} --compression zstd -o oci:image"));
    built.says(&["for the host", "\"pip\", \"install\""]).ok();
    for sign in ["resolving afresh", "\"compile\"", "InRelease"] {
        assert!(!built.stderr.contains(sign), "{sign}");
    }
}
