//! The agents by themselves, in a sandbox with no network.

use super::{MODEL, toolbox};
use crate::harness::bases::Base;
use crate::harness::{Case, project, require};

pub const NATIVE_AGENTS: &str = "claude-code,codex";
const ALL: &str = "claude-code,codex,mini-swe-agent,aider,swe-rex,terminus,harbor";

/// Writes what the shell of the tool call is, and where it finds `ls`.
const COMMAND: &str = "echo $((6 * 7)) $(readlink /proc/$$/exe) $(command -v ls) >/tmp/answer";

const CLAUDE: &str = "ANTHROPIC_BASE_URL=http://127.0.0.1:8377 ANTHROPIC_API_KEY=none IS_SANDBOX=1 \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude --print go --permission-mode bypassPermissions";
const CODEX: &str = r#"codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox \
    -c model_provider=ours -c model=scripted \
    -c 'model_providers.ours={name="ours",base_url="http://127.0.0.1:8377/v1"}' go"#;

#[test]
#[ignore = "slow"]
fn claude_code_and_codex_bring_no_python_and_run_a_command_in_the_task() {
    require!("runc", "uv", "mmdebstrap", "umoci", "musl-gcc");
    let (case, toolbox) = (Case::with_shared_cache(), toolbox(NATIVE_AGENTS));
    let sbom = case.ohpack(&format!("sbom {toolbox}")).ok();
    assert!(sbom.contains("pkg:pypi/openai-codex-cli-bin@") && !sbom.contains("python3"), "{sbom}");

    // The model needs a Python, and gets it under another prefix.
    case.write("python.toml", "schema = 1\nprefix = '/model'\ntools = ['python']");
    case.ohpack("build python.toml -o dir:python").ok();
    let mounts = format!("-v python:/model -v {}:/model.py", project(MODEL).display());

    for (base, shell) in [(Base::Bullseye, " /bin/bash"), (Base::Musl, " /openhands/bin/bash")] {
        case.write("bases.txt", base.reference());
        case.ohpack(&format!("overlay {toolbox} --bases bases.txt --to oci:task --check")).ok();
        for (agent, shell) in [(CLAUDE, shell), (CODEX, "")] {
            let script = format!(
                "/model/bin/python3 /model.py 8377 \"$1\" | {{ read -r _; {agent} </dev/null >&2; cat /tmp/answer; kill -9 -1; }}; true"
            );
            let arguments = shlex::try_join([&*script, "sh", COMMAND]).unwrap();
            let ran =
                case.ohpack(&format!("run oci:task {mounts} --timeout 240 -- sh -c {arguments}"));
            let answer = ran.ok();
            assert!(answer.starts_with(&format!("42{shell}")), "{answer}{}", ran.stderr);
            assert!(!answer.ends_with("/openhands/bin/ls\n"), "{answer}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn all_the_agents_go_in_one_toolbox_and_pass_their_checks() {
    require!("runc", "uv", "umoci", "musl-gcc");
    let case = Case::with_shared_cache();
    case.write("bases.txt", Base::Musl.reference());
    case.ohpack(&format!("overlay {} --bases bases.txt --to oci:task", toolbox(ALL))).ok();

    let report = case.ohpack("check oci:task --json").json();
    let passed =
        |name: &str| report["results"].as_array().unwrap().iter().any(|it| it["name"] == name);
    for name in
        ["claude-code", "codex", "mini-swe-agent", "aider", "swe-rex", "asciinema", "stdbuf"]
    {
        assert!(passed(name), "{name}: {report}");
    }
}

#[test]
fn a_tool_is_pinned_by_a_version_after_its_name() {
    let case = Case::new();
    case.ohpack("init --tools codex@0.169.0,terminus,harbor").ok();
    assert!(
        case.read("ohpack.toml").contains(r#"tools = ["codex@0.169.0", "terminus", "harbor"]"#)
    );

    for (tools, cause) in [
        ("codx", "did you mean `codex`"),
        ("tmux@3.5", "cannot be pinned"),
        ("codex@1,codex@2", "also pinned at 1"),
        ("'codex@1\"]'", "is not a version"),
    ] {
        case.ohpack(&format!("init refused.toml --tools {tools}")).fails_with(&[cause]);
        assert!(!case.path("refused.toml").exists());
    }
}

#[test]
#[ignore = "slow"]
fn a_pinned_tool_is_locked_at_that_version_for_both_architectures() {
    require!("uv", "apt-get");
    let case = Case::with_shared_cache();
    case.ohpack("init --tools codex@0.169.0").ok();
    case.ohpack("lock --platform linux/amd64,linux/arm64").ok();
    let pin = r#"name = "openai-codex-cli-bin", version = "0.169.0""#;
    assert_eq!(case.read("ohpack.lock").matches(pin).count(), 2);
}
