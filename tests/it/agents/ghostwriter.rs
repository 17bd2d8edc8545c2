//! recipes/ghostwriter and its example.

use std::process::Command;

use serde_json::Value;

use super::inside::unittest;
use super::{build, client_python, load, require_docker};
use crate::harness::bases::Base;
use crate::harness::{Case, project, require, run};

const JOBS: [(&str, &str, &str); 4] = [
    ("launch", "Shared notebooks", "Write an announcement"),
    ("offline", "Work without a connection", "Write an announcement"),
    ("outage", "Sync was down for 40 minutes", "Write an incident report"),
    ("release", "Version 2.0", "Write release notes"),
];

fn example(mut command: Command) -> Command {
    command.arg(project("recipes/ghostwriter/example.py")).env_remove("LLM_MODEL");
    command
}

#[test]
fn the_example_says_plainly_that_there_is_no_engine() {
    require!("python3");
    let case = Case::new();
    let nowhere = format!("unix://{}", case.path("absent.sock").display());

    let ran = run(example(case.command("python3")).env("DOCKER_HOST", nowhere));

    ran.fails_with(&["Docker is not available"]);
    assert!(!ran.stderr.contains("Traceback"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs Docker"]
fn docker_gives_four_writing_jobs_a_workspace_each() {
    require_docker!();
    let case = Case::with_shared_cache();
    let image = load(&case, "recipes/ghostwriter/ohpack.toml", Base::Scratch);

    let flags = ["--image", &image.name, "--out", "drafts"];
    let said = run(example(client_python(&case)).args(flags)).ok();

    for (job, title, prompt) in JOBS {
        let alone = format!("{job}: its /workspace holds {job}/draft.md");
        assert!(said.lines().any(|line| line == alone), "{said}");
        assert!(case.read(&format!("drafts/{job}/draft.md")).contains(title));
        assert!(case.read(&format!("drafts/{job}/prompt.md")).contains(prompt));
    }
    unittest(&case, &image.name, "test_ghostwriter");
}

#[test]
#[ignore = "builds the agent server"]
fn editing_a_prompt_rebuilds_one_small_layer() {
    require!("apt-get", "uv");
    let case = Case::with_shared_cache();
    run(case.command("cp").arg("-a").arg(project("recipes")).arg(".")).ok();
    let layers = || -> Vec<Value> {
        let built = build(&case, "recipes/ghostwriter/ohpack.toml");
        built["layers"].as_array().unwrap().clone()
    };
    let before = layers();

    // The cache outlives this test, so the edit must be one that it has not seen.
    let edit = format!("Write from {}.\n", case.path("").display());
    case.write("recipes/ghostwriter/prompts/system.md", edit);
    let after = layers();

    let is_new = |layer: &&Value| before.iter().all(|old| old["digest"] != layer["digest"]);
    let new: Vec<_> = after.iter().filter(is_new).collect();
    let written: Vec<_> = after.iter().filter(|layer| layer["cached"] == false).collect();
    assert_eq!((new.len(), &new), (1, &written), "{after:#?}");
    assert!(new[0]["size"].as_u64().unwrap() < 4096, "{new:?}");
}
