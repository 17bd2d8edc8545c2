//! Looking inside an image that ohpack built from real packages.

use serde_json::json;

use super::fixture::{column, tar};
use crate::harness::bases::Base;
use crate::harness::{Case, require};

#[test]
#[ignore = "slow: downloads packages"]
fn a_built_toolbox_is_explained_and_verified() {
    require!("apt-get", "musl-gcc", "umoci");
    let (case, base) = (Case::with_shared_cache(), Base::Musl.reference());
    case.write("tools.toml", "schema = 1\ntools = [\"tmux\"]\n");
    case.ohpack(&format!("build tools.toml --base {base} -o oci:image")).ok();

    let diff = case.ohpack(&format!("diff {base} image --json")).json();
    assert_eq!([&diff["extends_base"], &diff["base_unchanged"]], [true, true]);
    assert!(column(&diff["packages"], "name").as_array().unwrap().contains(&json!("tmux")));

    let why = case.ohpack("why image libtinfo.so.6 --json").json();
    assert_eq!(why["package"]["name"], "libtinfo6");
    assert!(why["chain"][0]["reason"]["line"].as_str().unwrap().contains("tmux"), "{why}");

    let verdict = case.ohpack("verify image --json").json();
    assert_eq!(verdict["images"][0]["prefix_checked"], true);

    let whiteout = why["path"].as_str().unwrap().replace("libtinfo", ".wh.libtinfo");
    case.write("removal.tar", tar().file(&whiteout[1..], "").finish());
    case.sh("umoci raw add-layer --image image removal.tar").ok();
    case.ohpack("verify image").fails_with(&["tmux", "libtinfo.so.6"]);
}
