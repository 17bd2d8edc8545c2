//! Recipes that differ in one key must not meet in the cache, whichever is built first.

use serde_json::Value;

use super::project::{Project, require_mirror};

const RECIPE: &str = "apt.packages = ['greeting']
bundle = { include = [], exclude = [] }
files = [{ text = 'one', to = '@PREFIX@/note', mode = 0o644 }]
wrapper = [{ name = 'say', exec = ['busybox', 'echo'], env = { A = 'one' } }]
link = [{ path = '@PREFIX@/here', target = 'note' }]
patch = [{ file = '/usr/share/greeting/version', from = '.0', to = '.1' }]
index = [{ path = '/usr/share/greeting/index', text = 'one' }]
image.env = { A = 'one' }";

/// Each changes the image.
const CHANGES: [&str; 16] = [
    "--set name=other",
    "--set prefix=/opt/oh",
    "--set apt.packages.0=greeting=1.0",
    "--set 'bundle.include=[\"/usr/share/ca-certificates\"]'",
    "--set 'bundle.exclude=[\"/usr/share/greeting/index\"]'",
    "--set files.0.text=two",
    "--set files.0.mode=0o600",
    "--set wrapper.0.exec.1=true",
    "--set wrapper.0.env.A=two",
    "--set link.0.target=share",
    "--set patch.0.to=.2",
    "--set index.0.text=two",
    "--set image.env.A=two",
    "--set 'export=[\"say\"]'",
    "--set workspace=/work",
    "--compression zstd",
];

/// Builds each of a few pairs on an empty cache, and each after the other. `OHPACK_TEST_SEED` repeats a draw.
pub fn assert_warm_is_cold(
    changes: &[&str],
    count: usize,
    empty_cache: impl Fn(),
    build: impl Fn(&str) -> Value,
) {
    let seed =
        std::env::var("OHPACK_TEST_SEED").map_or(fastrand::u64(..), |it| it.parse().unwrap());
    for change in fastrand::Rng::with_seed(seed).choose_multiple(changes, count) {
        empty_cache();
        let (cold, changed_after) = (build("--jobs 1"), build(change));
        empty_cache();
        let (changed, after_changed) = (build(change), build("--jobs 3"));

        assert_ne!(cold, changed, "{change} changes nothing");
        assert_eq!((cold, changed), (after_changed, changed_after), "{change}, with seed {seed}");
    }
}

#[test]
fn a_warm_cache_and_more_cores_give_the_same_bytes() {
    require_mirror!();
    let project = Project::with_mirror(RECIPE);
    project.publish("greeting 2.0");
    let count = std::env::var("OHPACK_TEST_PAIRS").map_or(3, |it| it.parse().unwrap());
    let empty_cache = || drop(project.sh("rm -rf cache").ok());
    assert_warm_is_cold(&CHANGES, count, empty_cache, |flags| {
        project.build(flags)["digest"].clone()
    });
}
