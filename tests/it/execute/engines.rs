//! The same behaviour from every engine, in Debian 12's version and today's, with root and without.

use super::lab::Lab;
use super::server::Server;
use super::services::{current_docker, machines_docker, podman};
use super::{check, cleanup, limits, run};
use crate::harness::{current, project, require, require_root};

fn runs_and_serves(lab: &Lab) {
    run::streams_and_status_are_the_commands(lab);
    run::the_defaults_are_closed(lab);
    run::a_program_that_cannot_start_is_named(lab);
    run::only_regular_files_come_out(lab);
    run::a_terminal_is_given_on_request(lab);
    run::mounts_are_read_only_unless_asked(lab);
    if lab.has_other_users() {
        run::flags_set_the_user_directory_and_variables(lab);
    }

    limits::an_endless_loop_ends_with_all_that_it_started(lab);
    limits::a_flood_is_cut_and_marked(lab);
    cleanup::ctrl_c_leaves_nothing(lab);
    Server::start(lab, "--template base=IMAGE")
        .passes("test_sandboxes.Commands test_sandboxes.Files");
}

/// What `run`, `check` and `serve` do with cgroups.
fn limits_and_cleans_up(lab: &Lab) {
    if lab.limits_processes {
        limits::too_many_processes_are_named(lab);
    } else {
        lab.script("--pids 24", "true").fails_with(&["ignores the limit", "--pids unlimited"]);
    }
    if lab.can_limit_memory() {
        limits::a_memory_hog_is_named(lab);
    } else {
        lab.script("--memory 32", "true").fails_with(&["memory limit cannot be enforced"]);
    }

    cleanup::the_next_run_sweeps_up_after_kill_9(lab);
    check::recorded_checks_run(lab);
    super::serve::a_restarted_server_leaves_no_orphan(lab);
}

fn runtime(mut lab: Lab, name: &'static str) -> Lab {
    lab.engine = name;
    lab.with_current(&[name])
}

/// Without root or cgroups, Podman 4 drops every limit that its API is given.
fn debians_podman(mut lab: Lab) -> Lab {
    lab.limits_processes = lab.can_limit_memory();
    podman(lab)
}

/// Each makes a module of two tests, from the programs that it needs and what makes a lab its own.
macro_rules! engines {
    ($($name:ident: $needs:expr, $make:expr;)+) => {$(
        mod $name {
            use super::*;

            fn works(lab: fn() -> Lab) {
                require!($needs, "runc".into(), "umoci".into(), "musl-gcc".into(), "uv".into());
                require_root!();
                let lab = $make(lab());
                limits_and_cleans_up(&lab);
                // An emulated machine would take an hour over the rest.
                if std::env::var_os("OHPACK_TEST_EMULATED").is_none() {
                    runs_and_serves(&lab);
                }
            }

            #[test]
            #[ignore = "slow"]
            fn as_root() {
                works(Lab::runc);
            }

            #[test]
            #[ignore = "slow"]
            fn as_a_user() {
                works(|| Lab::runc().with_user_and_cgroup());
            }
        }
    )+};
}

fn on_path(program: &str) -> String {
    program.to_owned()
}

fn of_today(program: &str) -> String {
    current(program).display().to_string()
}

engines! {
    debians_runc: on_path("runc"), |lab| lab;
    todays_runc: of_today("runc"), |lab| runtime(lab, "runc");
    todays_crun: of_today("crun"), |lab| runtime(lab, "crun");
    debians_podman: on_path("podman"), super::debians_podman;
    todays_podman: of_today("podman"), |lab: Lab| podman(lab.with_current(&["podman", "runc"]));
    machines_docker: on_path("docker"), super::machines_docker;
    todays_docker: on_path("mmdebstrap"), |lab| current_docker(lab, &[]);
}

/// The commands of the README's first block, as they stand there, but for the installation.
fn quick_start(lab: Lab) {
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    let block = readme.split("```sh\n").find(|block| block.contains("ohpack run ")).unwrap();
    let lines = block.lines().take_while(|line| *line != "```");
    let commands: Vec<&str> = lines.filter(|line| line.starts_with("ohpack ")).collect();

    let cache = crate::harness::shared("cache");
    let setup = format!("export OHPACK_CACHE_DIR={cache:?}; ohpack() {{ $OHPACK \"$@\"; }}");
    let printed = lab.user_sh(&format!("{setup}\n{}", commands.join("\n"))).ok();
    assert!(printed.ends_with("\n42\n"), "{printed}");

    if lab.engine == "docker" {
        let name = lab.mark().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let script = format!(
            "{setup}; ohpack build ohpack.toml --load -t {name} >&2
             trap 'docker rmi {name} >&2' EXIT
             docker run --rm --network none --pull never {name} jq -n '6 * 7'"
        );
        assert_eq!(lab.user_sh(&script).ok(), "42\n");
    }
}

#[test]
#[ignore = "slow"]
fn the_quick_start_works_under_both_runcs() {
    require!(on_path("apt-get"), on_path("runc"), of_today("runc"));
    quick_start(Lab::runc());
    quick_start(runtime(Lab::runc(), "runc"));
}

#[test]
#[ignore = "needs a Docker engine"]
fn the_quick_start_works_in_both_of_dockers_stores() {
    require!("apt-get", "docker", "mmdebstrap");
    require_root!();
    quick_start(machines_docker(Lab::runc()));
    quick_start(current_docker(Lab::runc(), &[]));
}
