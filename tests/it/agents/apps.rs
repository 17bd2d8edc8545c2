//! `[[python_app]]`, and what of a base's Python reaches the commands of ours.

use crate::harness::bases::Base;
use crate::harness::{Case, require};

/// Prints its version of six, what a Python that it starts has, and what any other child sees.
const APP: &str = r#"
import subprocess, sys, six
def main():
    print(six.__version__, sys.version_info[1], flush=True)
    if sys.argv[1:]:
        subprocess.run([sys.executable, "-c", "import six; print(six.__version__)"], check=True)
    subprocess.run('echo "$PYTHONHOME|$PYTHONPATH|$VIRTUAL_ENV|$(readlink /proc/$$/exe)"', shell=True)
"#;

fn write_app(case: &Case, name: &str, settings: &str) {
    let project = format!(
        "[project]\nname = '{name}'\nversion = '1'\nscripts = {{ {name} = '{name}:main' }}\n"
    );
    let backend =
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
    case.write(&format!("{name}/pyproject.toml"), format!("{backend}{project}{settings}"));
    case.write(&format!("{name}/{name}.py"), APP);
}

/// Bullseye, with Python and no pip, and with a six of its own in each place that a base can put one.
fn write_hostile_base(case: &Case) {
    let layout = Base::Bullseye.reference().replace("oci:", "").replace(":base", "");
    let variables =
        ["PYTHONHOME=/usr", "PYTHONPATH=/theirs", "VIRTUAL_ENV=/venv", "CONDA_PREFIX=/conda"];
    let variables = variables.map(|pair| format!("--config.env {pair}")).join(" ");
    case.sh(&format!(
        "cp -r {layout} base; umoci config --image base:base {variables}
         for place in theirs root/.local/lib/python3.{{12,13}}/site-packages; do
             mkdir -p added/$place; echo 'raise SystemExit(\"the six of the base\")' >added/$place/six.py
         done
         tar -C added -cf added.tar theirs root; umoci raw add-layer --image base:base added.tar"
    ))
    .ok();
}

#[test]
#[ignore = "slow"]
fn applications_with_conflicting_pins_share_a_toolbox_and_ignore_the_bases_python() {
    require!("uv", "apt-get", "runc", "mmdebstrap", "umoci");
    let case = Case::with_shared_cache();
    write_hostile_base(&case);
    for (name, six) in [("old", "1.15.0"), ("new", "1.17.0"), ("plain", "1.16.0")] {
        write_app(&case, name, &format!("dependencies = ['six=={six}', 'tabulate']"));
    }
    case.write(
        "ohpack.toml",
        "schema = 1\nbase = 'oci:base'\nexport = ['old', 'new']\npython.packages = ['./plain']
         image.env.PYTHONUNBUFFERED = '1'
         [[python_app]]\nname = 'old'\npackages = ['./old']\npython = '3.12'
         [[python_app]]\nname = 'new'\npackages = ['./new', 'tabulate']",
    );
    case.sh("$OHPACK lock; $OHPACK build --locked -o oci:image; $OHPACK verify oci:image").ok();

    let child = "/usr|/theirs|/venv|/bin/dash\n";
    let printed = case.ohpack("run oci:image -- bash -lc 'old child; new child'").ok();
    assert_eq!(printed, format!("1.15.0 12\n1.15.0\n{child}1.17.0 13\n1.17.0\n{child}"));
    assert_eq!(case.ohpack("run oci:image -- plain").ok(), format!("1.16.0 13\n{child}"));

    case.ohpack("run oci:image -- tabulate").exits(127);
    for pip in ["pip", "pip3", "pip3.13"] {
        let ran = case.ohpack(&format!("run oci:image -- {pip} uninstall --yes plain"));
        ran.exits(127).says(&["/usr/bin/python3 has no pip"]);
    }
    let odd = "run oci:image -e a.b=1 -- /openhands/venvs/new/bin/python -c 'import os; print(os.environ[\"a.b\"])'";
    assert_eq!(case.ohpack(odd).ok(), "1\n");
    assert!(case.ohpack("check oci:image").ok().contains("the image's PYTHONHOME, PYTHONPATH"));
    case.ohpack("cat oci:image /openhands/venvs/old/lib/python3.12/site-packages/__pycache__/six.cpython-312.pyc").ok();
}

#[test]
#[ignore = "slow"]
fn a_uv_project_is_built_from_its_lock_and_its_sources() {
    require!("uv", "apt-get", "runc");
    let case = Case::with_shared_cache();
    let sources =
        "[tool.uv.sources]\nohpack-private = { index = 'ours' }\nhelper = { path = '../helper' }
        [[tool.uv.index]]\nname = 'ours'\nurl = '../wheels'\nformat = 'flat'\nexplicit = true
        [dependency-groups]\ndev = ['idna']";
    let needs = "requires-python = '>=3.9'\ndependencies = ['six', 'ohpack-private', 'helper', 'colorama; os_name == \"nt\"']";
    write_app(&case, "agent", &format!("{needs}\n{sources}"));
    write_app(&case, "helper", "");
    case.write("private/pyproject.toml", "[project]\nname = 'ohpack-private'\nversion = '7'");
    case.write("private/ohpack_private.py", "");

    case.write("ohpack.toml", "schema = 1\n[[python_app]]\nname = 'agent'\nproject = 'agent'");
    case.ohpack("build").fails_with(&["has no uv.lock"]);
    case.sh(
        "uv build -q --wheel private -o wheels; cd agent; uv lock -q --upgrade-package six==1.15.0",
    )
    .ok();
    case.sh("cp -r agent before; $OHPACK lock; $OHPACK build --locked -o oci:image; diff -r agent before").ok();

    assert!(case.ohpack("run oci:image -- agent").ok().starts_with("1.15.0 "));
    case.ohpack("run oci:image -- helper").exits(127);
    let sbom = case.ohpack("sbom oci:image").ok();
    for (name, is_there) in
        [("ohpack-private@7", true), ("helper@1", true), ("idna", false), ("colorama", false)]
    {
        assert_eq!(sbom.contains(&format!("pkg:pypi/{name}")), is_there, "{name}");
    }

    case.sh("cd agent; uv lock -q --upgrade-package six").ok();
    case.ohpack("build --locked").fails_with(&["python_app agent"]);
    case.sh("sed -i \"s/'six',/'six', 'idna',/\" agent/pyproject.toml").ok();
    case.ohpack("build").fails_with(&["run `uv lock`"]);

    // Without the private name, which `packages` would ask the public index for.
    case.sh("sed -i \"s/'ohpack-private', 'helper', //\" agent/pyproject.toml").ok();
    case.write("ohpack.toml", "schema = 1\npython.packages = ['./agent']");
    case.ohpack("lock").says(&["ignores the uv.lock and [tool.uv.sources]", "`project`"]).ok();
}

#[test]
#[ignore = "slow"]
fn the_requirement_that_rules_our_python_out_is_named() {
    require!("uv", "apt-get");
    let case = Case::with_shared_cache();
    case.write(
        "ohpack.toml",
        "schema = 1\n[[python_app]]\nname = 'aider'\npackages = ['aider-chat==0.86.2']",
    );
    let ran = case.ohpack("build");
    ran.fails_with(&["aider-chat 0.86.2 requires Python", "<3.13", "python = \"3.12\""]);
    assert!(!ran.stderr.contains("numpy"), "{}", ran.stderr);
}
