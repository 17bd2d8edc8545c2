//! However a run ends, nothing of it stays.

use rustix::process::Signal;

use super::lab::{Lab, is_running};
use super::run::on_runc;

pub fn ctrl_c_leaves_nothing(lab: &Lab) {
    let (mut running, _) = lab.linger();
    let names = lab.sandboxes();

    assert_eq!(running.end_with(Signal::INT), Some(130));
    lab.assert_gone(&names);
}

pub fn the_next_run_sweeps_up_after_kill_9(lab: &Lab) {
    let (mut running, mark) = lab.linger();
    let names = lab.sandboxes();
    lab.script("", "true").ok();
    assert_eq!(lab.sandboxes(), names, "a live sandbox must be left alone");

    running.end_with(Signal::KILL);
    assert!(is_running(&mark));
    lab.script("", "true").ok();
    lab.assert_gone(&names);
}

pub fn a_deep_and_closed_tree_is_removed(lab: &Lab) {
    let deep = "d=$(printf 'directory/%.0s' $(seq 300)); mkdir -p /a/$d /b/$d; mv /b /a/$d";
    lab.script("", &format!("set -e; {deep}; chmod 0 /a/directory /a; exit 7")).exits(7);
    lab.assert_gone(&[]);
}

on_runc!(
    ctrl_c_leaves_nothing,
    the_next_run_sweeps_up_after_kill_9,
    a_deep_and_closed_tree_is_removed,
);
