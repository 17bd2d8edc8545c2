//! Python packages one by one: in the cache, in layers, and in what `inspect` and `why` say.

use serde_json::Value;

use crate::build::pairs::assert_warm_is_cold;
use crate::build::project::written;
use crate::harness::{Case, require};

/// `app` needs `large` and `small`, which needs `deep`. `one` and `other` both have `clash.py`.
const WHEELS: &str = r#"
wheel() {
    mkdir -p w/$1 w/$1-$2.dist-info wheels
    echo "VERSION = '$2'" >w/$1/__init__.py
    printf '%s\n' 'Metadata-Version: 2.1' "Name: $1" "Version: $2" "${@:3}" >w/$1-$2.dist-info/METADATA
    printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' >w/$1-$2.dist-info/WHEEL
    (cd w; touch $1-$2.dist-info/RECORD; find * -type f | sed 's/$/,,/' >../record; mv ../record $1-$2.dist-info/RECORD)
    python3 -m zipfile -c wheels/$1-$2-py3-none-any.whl w/*; rm -r w
}
mkdir -p w/large; truncate -s 70M w/large/data; wheel large 1
wheel app 1 'Requires-Dist: large' 'Requires-Dist: small'
for version in 1 2; do wheel small $version 'Requires-Dist: deep'; done
wheel deep 1; wheel pip 99
for name in one other; do mkdir w; echo "OWNER = '$name'" >w/clash.py; wheel $name 1; done
"#;

fn with_wheels(case: Case, packages: &str) -> Case {
    case.sh(WHEELS).ok();
    case.write("requirements.txt", "--no-index\n--find-links wheels\n");
    let python = format!("requirements = 'requirements.txt'\npackages = [{packages}]");
    case.write("ohpack.toml", format!("schema = 1\n[python]\n{python}\n"));
    case
}

fn build(case: &Case, flags: &str) -> Value {
    case.ohpack(&format!("build --json --compression zstd -o oci:image {flags}")).json()
}

#[test]
#[ignore = "slow"]
fn a_changed_package_costs_one_layer_and_each_is_explained() {
    require!("uv", "runc");
    let case = with_wheels(Case::with_shared_cache(), "'app', 'small==1'");
    build(&case, "");
    let changed = build(&case, "--set python.packages.1=small==2");
    assert!(matches!(written(&changed)[..], [it] if it.contains("-others-")), "{changed}");

    let code = "import small, large; print(small.VERSION, small.__spec__.loader.get_code(\"small\").co_filename)";
    let said = case.ohpack(&format!("run --engine runc oci:image -- python3 -c '{code}'")).ok();
    assert!(said.starts_with("2 /openhands/"), "{said}");

    let summary = case.ohpack("inspect --json oci:image").json();
    assert_eq!(summary["largest_packages"][0]["name"], "large");
    let folder = summary["largest_folders"][0]["path"].as_str().unwrap();
    let why = case.ohpack(&format!("why oci:image {folder}/../deep/__init__.py")).ok();
    assert!(folder.ends_with("/large") && why.contains("[python]: small -> deep"), "{why}");

    let excluded =
        "--set 'bundle.exclude=[\"/openhands/**/deep\", \"**/*.pyc\", \"/openhands/nothing\"]'";
    let ran = case.ohpack(&format!("build --compression zstd -o oci:image {excluded}"));
    assert_eq!(
        ran.exits(0).says(&["/openhands/nothing"]).stderr.matches("matches nothing").count(),
        1
    );
    assert!(!case.ohpack("ls -R oci:image").ok().contains(".pyc"));
    let sbom = case.ohpack("sbom oci:image").ok();
    assert!(sbom.contains("pkg:pypi/small") && !sbom.contains("pkg:pypi/deep"));
}

#[test]
#[ignore = "slow"]
fn python_packages_are_the_same_whatever_the_cache_holds() {
    require!("uv");
    let case = with_wheels(Case::new(), "'one', 'small==1', 'other'");
    let changes = [
        "--set python.packages.1=small==2",
        "--set python.packages.2=deep",
        "--set python.compile=false",
        "--set prefix=/opt/oh",
    ];
    let count = std::env::var("OHPACK_TEST_PAIRS").map_or(1, |it| it.parse().unwrap());
    let empty_cache = || drop(case.sh("rm -rf cache/v1/records/{packs,layers,toolboxes}-*").ok());
    assert_warm_is_cold(&changes, count, empty_cache, |it| build(&case, it)["digest"].clone());

    let sound = build(&case, "");
    empty_cache();
    case.sh("echo damaged | tee -a cache/v1/state/uv-2/*/archive-*/*/small/__init__.py").ok();
    let again = case.ohpack("build --json --compression zstd -o oci:image");
    assert_eq!(again.says(&["small was changed"]).json()["digest"], sound["digest"]);
}
