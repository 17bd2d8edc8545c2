//! `tunnel`. The tunnel service cannot be part of a test, so a script stands in for `code`.

use super::engine::Site;
use crate::harness::require;

const CODE: &str = r#"#!/bin/sh
echo "code $*"
[ "$4" = fails ] && exit 9
sleep 600
"#;

#[test]
#[ignore]
fn docker_tunnel_runs_code_once_with_the_name_and_says_what_is_missing() {
    require!("docker");
    let site = Site::new();
    let name = site.create("--no-work-repos --name My_App");
    site.workspace("tunnel My_App").fails_with(&["has no `code`", "--local"]);
    site.workspace("tunnel My_App --local").fails_with(&["has no editor"]);

    site.case.write("code", CODE);
    site.case.sh("chmod 755 code").ok();
    site.docker(&format!("cp code {name}:/bin/code")).ok();
    let attached = site.workspace("tunnel My_App --name fails");
    assert_eq!(
        attached.exits(9).stdout,
        "code tunnel --accept-server-license-terms --name fails\n"
    );
    site.workspace("tunnel My_App --name fails --detach").fails_with(&["ended as soon as"]);

    site.workspace("tunnel My_App --detach").ok();
    site.workspace("tunnel My_App").exits(0).says(&["already running"]);
    let log = site.inside(&name, "cat ~/.codex-env/logs/code-tunnel.log");
    assert_eq!(log, "code tunnel --accept-server-license-terms --name my-app\n");
}
