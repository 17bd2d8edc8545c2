//! conda-forge's own packages.

use crate::harness::bases::Base;
use crate::harness::{Case, require};

fn build(case: &Case, tables: &str) -> String {
    case.write("ohpack.toml", format!("schema = 1\n{tables}"));
    let base = Base::Musl.reference();
    case.ohpack(&format!("build --base {base} --compression zstd -o oci:image"))
        .exits(0)
        .stderr
        .clone()
}

fn python(case: &Case, code: &str) -> String {
    case.ohpack(&format!("run oci:image -- oh-python -c \"{code}\"")).ok()
}

#[test]
#[ignore = "slow"]
fn the_solution_is_micromambas() {
    require!("micromamba");
    let case = Case::with_shared_cache();
    case.write("ohpack.toml", "schema = 1\nconda.packages = ['python=3.12', 'scipy', 'git']");
    let script = r#"$OHPACK lock >&2
        CONDA_OVERRIDE_GLIBC=2.28 micromamba create -r "$PWD/root" -n judge --dry-run --json \
            --override-channels -c conda-forge python=3.12 scipy git | grep -oP '"fn": "\K[^"]+' | sort -u >theirs
        grep -oP '[^/]+\.(conda|tar\.bz2)(?=")' ohpack.lock | sort | diff - theirs; wc -l <theirs"#;
    assert!(case.sh(script).ok().trim().parse::<u32>().unwrap() > 30);
}

#[test]
#[ignore = "slow"]
fn the_pinned_one_of_two_providers_is_imported() {
    require!("uv", "runc", "umoci");
    let case = Case::with_shared_cache();
    // Two of conda's have other names than PyPI's, and only conda's urllib3 is pinned.
    let conda = "[conda]\npackages = ['python=3.12', 'msgpack-python>=1.1', 'urllib3<2', 'idna>=3.10', 'psycopg2']";
    let pins = "['msgpack==1.0.8', 'requests', 'idna==3.4', 'psycopg2-binary==2.9.9']";
    build(&case, &format!("{conda}\n[python]\ncompile = false\npackages = {pins}"));

    let code = "import importlib.metadata as m, idna, msgpack, psycopg2, requests, urllib3
print(idna.__version__, msgpack.__version__, psycopg2.__version__[:5], urllib3.__version__[0])
print(*sorted(d.name for d in m.distributions() if d.name[:4] in ('idna', 'msgp', 'psyc', 'urll')))";
    assert_eq!(python(&case, code), "3.4 1.0.8 2.9.9 1\nidna msgpack psycopg2-binary urllib3\n");
}

#[test]
#[ignore = "slow"]
fn one_cache_serves_free_threaded_python_and_the_usual_one() {
    require!("uv", "runc", "umoci");
    let case = Case::with_shared_cache();
    for (flavour, flag) in [("python-freethreading", "t"), ("python-gil", "")] {
        let conda = format!("[conda]\npackages = ['python=3.14', '{flavour}', 'idna']");
        build(
            &case,
            &format!("{conda}\n[python]\ncompile = false\npackages = ['iniconfig', 'markupsafe']"),
        );
        let code = "import idna, iniconfig, markupsafe._speedups, sys; print(sys.abiflags)";
        assert_eq!(python(&case, code).trim(), flag);
        // The next round finds this lock, whose wheels are for the other Python.
        case.ohpack("lock").ok();
    }
}

#[test]
#[ignore = "slow"]
fn either_python_finds_libraries_and_makes_a_venv_with_pip() {
    require!("runc", "umoci");
    let case = Case::with_shared_cache();
    for interpreter in ["tools = ['python']", "conda.packages = ['python=3.12']"] {
        build(
            &case,
            &format!("python.compile = false\napt.packages = ['libmagic1t64']\n{interpreter}"),
        );
        let code = "import ctypes.util as u, subprocess, venv
print(*(u.find_library(it) for it in ('c', 'm', 'magic', 'absent')), flush=True)
import ctypes; ctypes.CDLL(u.find_library('magic'))
venv.create('/tmp/v', with_pip=True, symlinks=True)
subprocess.run(['/tmp/v/bin/pip', '-V'])";
        let said = python(&case, code);
        assert!(said.starts_with("libc.so.6 libm.so.6 libmagic.so.1 None\npip "), "{said}");
        assert!(said.contains(" from /tmp/v/lib/"), "{said}");
    }
}

#[test]
#[ignore = "slow"]
fn bullseyes_python_makes_a_venv_with_pip() {
    require!("runc", "umoci");
    let case = Case::with_shared_cache();
    build(&case, "tools = ['python']\napt.suite = 'bullseye'\npython.compile = false");
    let ran = case.ohpack("run oci:image -- sh -c 'python3 -m venv /tmp/v && /tmp/v/bin/pip -V'");
    assert!(ran.ok().contains("(python 3.9)"));
}

#[test]
#[ignore = "slow"]
fn the_indexes_of_post_link_scripts_are_made() {
    require!("runc", "umoci");
    let case = Case::with_shared_cache();
    let said = build(&case, "conda.packages = ['graphviz', 'gdk-pixbuf', 'glib-tools']");
    assert!(!said.contains("post-link"), "{said}");

    let script = "cd /tmp; echo 'graph { a }' | dot -Tsvg >a.svg && gdk-pixbuf-csource a.svg | grep -c 'Pixbuf magic' \
                  && gsettings get org.gtk.Settings.FileChooser show-hidden";
    assert_eq!(case.ohpack(&format!("run oci:image -- sh -c \"{script}\"")).ok(), "1\nfalse\n");
    let loaders = "/openhands/micromamba/envs/openhands/lib/gdk-pixbuf-2.0/2.10.0/loaders.cache";
    let listed = case.ohpack(&format!("cat oci:image {loaders}")).ok();
    assert!(!listed.contains(case.cache.to_str().unwrap()), "{listed}");
}

#[test]
#[ignore = "slow"]
fn a_pin_under_conda_that_another_package_rules_out_is_warned_of() {
    require!("uv");
    let case = Case::with_shared_cache();
    let python = "[python]\ncompile = false\npackages = ['responses==0.23.2']";
    let said = build(&case, &format!("conda.packages = ['python=3.12', 'urllib3<2']\n{python}"));
    assert!(said.contains("responses needs urllib3") && said.contains("gets urllib3 1."), "{said}");
}
