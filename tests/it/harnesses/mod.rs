//! The agents' definitions, in the harnesses that people use, with a scripted model.

mod agents;
mod frameworks;
mod harbor;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::execute::lab::Lab;
use crate::execute::services::machines_docker;
use crate::harness::bases::once;
use crate::harness::toolbox::once_per_binary;
use crate::harness::{Case, current, project, run};

pub const MODEL: &str = "tests/it/harnesses/model.py";

/// conda-forge's build gives its version as `dev`, which Inspect cannot read. Its package has it.
const COMPOSE: &str = r#"[[ $* == "compose version --format json" ]] || exec "$real" "$@"
package=$(basename "${real%/bin/*}"/conda-meta/docker-compose-*)
echo "{\"version\": \"$(cut -d- -f3 <<<"$package")\"}"
"#;

/// A toolbox of these tools, built once, as an `oci:` reference.
fn toolbox(tools: &str) -> String {
    let layout = once_per_binary(&format!("tools-{tools}"), |layout| {
        let case = Case::with_shared_cache();
        case.ohpack(&format!("init --tools {tools}")).ok();
        crate::agents::build(&case, &format!("-o oci:{}", layout.display()));
    });
    format!("oci:{}", layout.display())
}

/// The `bin` of an environment on the host that has these packages.
fn on_host(packages: &str) -> PathBuf {
    let done = once(&format!("{}.done", packages.replace([' ', '='], "-")), |done| {
        let mut script = Command::new(project("tests/hosts/python-env.sh"));
        run(script.arg(done.with_extension("")).args(packages.split(' '))).ok();
        std::fs::write(done, "").unwrap();
    });
    done.with_extension("").join("bin")
}

/// A case whose `docker` has today's Compose, and whose images end with it.
struct DockerCase {
    case: Lab,
    /// A repository of its own.
    name: String,
}

impl DockerCase {
    fn new() -> Self {
        Self::in_engine(machines_docker(Lab::runc_in(Case::with_shared_cache())))
    }

    fn in_engine(case: Lab) -> Self {
        let compose = format!("#!/bin/bash\nreal={:?}\n{COMPOSE}", current("docker-compose"));
        let plugin = case.write(".docker/cli-plugins/docker-compose", compose);
        std::fs::set_permissions(plugin, PermissionsExt::from_mode(0o755)).unwrap();
        let name = case.path("").file_name().unwrap().to_string_lossy().to_lowercase();
        Self { case, name }
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = self.case.program(program);
        command.env("HOME", self.case.path("")).env("DOCKER_CONFIG", self.case.path(".docker"));
        command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
        command
    }

    /// Loads `base` with the toolbox on it, and returns the image's name.
    fn overlay(&self, toolbox: &str, base: &str) -> String {
        let name = format!("{}:overlaid", self.name);
        self.case.write("bases.txt", base);
        self.case
            .ohpack(&format!("overlay {toolbox} --bases bases.txt --to docker-daemon:{name}"))
            .ok();
        name
    }

    /// Loads `base` as it is.
    fn load(&self, base: &str) -> String {
        let name = format!("{}:base", self.name);
        self.case
            .user_sh(&format!(
                "skopeo copy -q {base} docker-archive:base.tar:{name}; docker load -i base.tar"
            ))
            .ok();
        name
    }
}

impl Drop for DockerCase {
    fn drop(&mut self) {
        let _ = self.case.user_sh(&format!("docker rmi {0}:overlaid {0}:base", self.name));
    }
}
