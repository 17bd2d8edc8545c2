//! The same behaviour through the API of Podman and of Docker.

use super::lab::Lab;
use super::server::Server;
use super::{cleanup, limits, run};
use crate::harness::{require, require_root};

fn runs(lab: &Lab) {
    run::streams_and_status_are_the_commands(lab);
    run::the_defaults_are_closed(lab);
    run::a_program_that_cannot_start_is_named(lab);
    run::only_regular_files_come_out(lab);
    run::flags_set_the_user_directory_and_variables(lab);
    run::a_terminal_is_given_on_request(lab);

    limits::an_endless_loop_ends_with_all_that_it_started(lab);
    limits::a_memory_hog_is_named(lab);
    limits::a_flood_is_cut_and_marked(lab);
    limits::too_many_processes_are_named(lab);

    cleanup::ctrl_c_leaves_nothing(lab);
    cleanup::the_next_run_sweeps_up_after_kill_9(lab);
}

fn serves(lab: &Lab) {
    Server::start(lab, "--template base=IMAGE")
        .passes("test_sandboxes.Commands test_sandboxes.Files");
    super::serve::a_restarted_server_leaves_no_orphan(lab);
}

#[test]
#[ignore = "slow"]
fn podman_runs_and_serves() {
    require!("podman", "runc", "umoci", "musl-gcc", "uv");
    require_root!();
    let lab = Lab::podman();
    runs(&lab);
    run::mounts_are_read_only_unless_asked(&lab);
    serves(&lab);
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_runs() {
    require!("docker", "umoci", "musl-gcc");
    runs(&Lab::docker());
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_mounts() {
    require!("docker", "umoci", "musl-gcc");
    run::mounts_are_read_only_unless_asked(&Lab::docker());
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_serves() {
    require!("docker", "umoci", "musl-gcc", "uv");
    serves(&Lab::docker());
}
