//! `exec`, through pipes and on a terminal.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;

use super::engine::Site;
use super::terminal::Terminal;
use crate::harness::waiting::{awaited, finish, signal};
use crate::harness::{OHPACK, require, run};

#[test]
#[ignore]
fn docker_exec_passes_arguments_bytes_and_status_unchanged() {
    require!("docker");
    let site = Site::new();
    let name = site.create("--no-work-repos --name a");
    site.docker(&format!("stop {name}")).ok();

    let echoed = site.workspace("exec a -- printf '[%s]' 'a b' '$HOME' -- --json").ok();
    assert_eq!(echoed, "[a b][$HOME][--][--json]");
    let failed = site.workspace("exec a sh -c 'echo out; echo err >&2; exit 42'");
    assert_eq!((&*failed.exits(42).stdout, &*failed.stderr), ("out\n", "err\n"));
    assert_eq!(site.workspace("exec --root a id -u").ok(), "0\n");
    site.workspace("exec a no-such-program").exits(127);
    site.workspace("exec -u no-such-user a true").fails_with(&["no-such-user"]);
    site.workspace("exec absent true").fails_with(&["there is no workspace"]);

    let pipes = format!(
        "head -c 3000000 /dev/urandom >in; {OHPACK} workspace exec a cat <in | cmp - in
         {OHPACK} workspace exec a yes | head -n 1
         echo 'echo $((6 * 7))' | docker {}",
        site.launcher_line("-i", "exec a")
    );
    assert_eq!(run(site.command("bash").args(["-ec", &pipes])).ok(), "y\n42\n");
    awaited(
        "no yes",
        || site.inside("a", "cat /proc/*/comm || true"),
        |names| !names.contains("yes"),
    );
}

#[test]
#[ignore]
fn docker_exec_passes_signals_on() {
    require!("docker");
    let site = Site::new();
    site.create("--no-work-repos --name a");

    for (sent, status) in [(Signal::TERM, 7), (Signal::INT, 130)] {
        let script = "trap \"exit 7\" TERM; echo ready; sleep 600";
        let mut running = site.spawn(&format!("exec a sh -c '{script}'"));
        let mut stdout = BufReader::new(running.stdout.take().unwrap());
        stdout.read_line(&mut String::new()).unwrap();
        awaited(
            "sleep",
            || site.inside("a", "cat /proc/*/cmdline || true"),
            |all| all.contains("sleep\u{0}600"),
        );
        signal(&running, sent);
        finish(running).exits(status);
    }
}

#[test]
#[ignore]
fn docker_exec_is_a_terminal_through_the_launcher() {
    require!("docker", "tmux");
    let site = Site::new();
    site.create("--no-work-repos --name a");
    let terminal = Terminal::open(&site);

    terminal.start(&format!("{OHPACK} workspace exec a stty size; stty -a | grep -o ' icanon'"));
    let screen = terminal.shows("status=0.");
    assert!(screen.contains("\n50 200\n icanon\n"), "{screen}");

    terminal.start(&format!("docker {}", site.launcher_line("-it", "exec a")));
    terminal.shows("/work $");
    terminal.enter("sh -c 'while sleep 0.2; do stty size; done'");
    terminal.shows("50 200");
    terminal.tmux.resize(120, 40);
    terminal.shows("40 120");

    terminal.press("C-c");
    terminal.shows("^C");
    terminal.enter("exit 5");
    terminal.shows("status=5.");
}
