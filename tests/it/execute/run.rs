//! What a command sees in a sandbox, and what comes back. The public functions serve every engine.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::lab::{Lab, stopped};
use crate::harness::bases::Base;
use crate::harness::{OHPACK, require, require_root, run};

pub fn streams_and_status_are_the_commands(lab: &Lab) {
    let mut command = lab.command("-q run IMAGE -- sh -c 'cat; echo \"$1\" >&2; exit 7' - '$x y'");
    let ran = run(command.stdin(File::open(lab.write("input", "piped\n")).unwrap()));
    assert_eq!((&*ran.exits(7).stdout, &*ran.stderr), ("piped\n", "$x y\n"));

    let outcome =
        stopped(&lab.script("--json", "echo out; echo err >&2; exit 3"), 3, "program_failed");
    assert_eq!([&outcome["stdout"], &outcome["stderr"]], ["out\n", "err\n"]);
    assert_eq!(outcome["exit_code"], 3);
}

pub fn the_defaults_are_closed(lab: &Lab) {
    let status = lab.script("", "cat /proc/self/status").ok();
    for line in ["CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"] {
        assert!(status.contains(line), "{line} is not in {status}");
    }

    let addresses = lab.script("", "ip -o address | cut -d' ' -f2 | sort -u").ok();
    assert_eq!(addresses, "lo\n");

    lab.script("", "echo changed >/etc/os-release").ok();
    assert_eq!(lab.script("", "cat /etc/os-release").ok(), "ID=alpine\n");
}

pub fn a_program_that_cannot_start_is_named(lab: &Lab) {
    let outcome = stopped(&lab.ohpack("run IMAGE --json -- no-such-program"), 127, "start_failed");
    assert!(outcome["error"]["message"].as_str().unwrap().contains("no-such-program"));
    assert_eq!(outcome["exit_code"], json!(null));

    stopped(&lab.script("--json", "exit 127"), 127, "program_failed");
}

pub fn only_regular_files_come_out(lab: &Lab) {
    let script =
        "cd /output; mkdir a; echo deep >a/b; chmod 4755 a/b; ln -s /etc/passwd link; mkfifo pipe";
    let user = if lab.has_other_users() { "--user nobody" } else { "" };
    let outcome = lab.script(&format!("--json --output out {user}"), script).json();

    assert_eq!(outcome["files"], json!([{"path": "a/b", "size": 5}]));
    assert_eq!(lab.read("out/a/b"), "deep\n");
    assert_eq!(lab.path("out/a/b").metadata().unwrap().permissions().mode() & 0o7111, 0);
    assert_eq!(lab.path("out").read_dir().unwrap().count(), 1);

    lab.script("--output out", "true").fails_with(&["is not empty"]);

    lab.script("--output linked", "cd /output; echo one >a; ln a b").ok();
    assert_eq!([lab.read("linked/a"), lab.read("linked/b")], ["one\n"; 2]);
}

pub fn flags_set_the_user_directory_and_variables(lab: &Lab) {
    let flags = "--user nobody --workdir /tmp --env 'A=b c' --env FROM_US";
    let mut command = lab.command(&format!("run IMAGE {flags} -- sh -c"));
    command
        .arg("id -u; pwd; echo \"$A|$FROM_US|$UNSHARED\"")
        .env("FROM_US", "1")
        .env("UNSHARED", "1");
    assert_eq!(run(&mut command).ok(), "65534\n/tmp\nb c|1|\n");

    stopped(&lab.script("--json --user stranger", "true"), 127, "start_failed");

    let chown = "touch /x && chown 5 /x";
    lab.script("", chown).exits(1);
    lab.script("--cap-add CHOWN", chown).ok();
}

pub fn a_terminal_is_given_on_request(lab: &Lab) {
    // It prints nothing just before it ends, since crun can drop that.
    let program = "tty; while read -r it && [ $it != end ]; do echo got-$it; done";
    let session = format!("{OHPACK} -q run {} --tty -- sh -c '{program}'", Base::Musl.reference());
    let mut script = lab.program("timeout");
    script.args(["120", "script", "--quiet", "--return", "--command", &session, "/dev/null"]);
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

    let mut keys = child.stdin.take().unwrap();
    let mut screen = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(screen.any(|line| line.contains("/dev/")));
    for number in 0..20 {
        keys.write_all(format!("{number}\n").as_bytes()).unwrap();
        assert!(screen.any(|line| line.contains(&format!("got-{number}"))), "{number} was lost");
    }
    keys.write_all(b"end\n").unwrap();
    assert!(child.wait().unwrap().success());

    lab.script("--tty", "true").exits(2).says(&["needs a terminal"]);
}

pub fn mounts_are_read_only_unless_asked(lab: &Lab) {
    lab.user_sh("mkdir -m 777 shared; echo from the host >shared/given").ok();
    assert_eq!(lab.script("-v shared:/data", "cat /data/given").ok(), "from the host\n");

    lab.script("-v shared:/data", "touch /data/new").fails_with(&["Read-only"]);
    lab.script("-v shared:/data:rw", "echo back >/data/new").ok();
    assert_eq!(lab.read("shared/new"), "back\n");
}

macro_rules! on_runc {
    ($($scenario:ident),+ $(,)?) => {
        mod runc {
            $(#[test]
            fn $scenario() {
                $crate::harness::require!("runc", "umoci", "musl-gcc");
                $crate::harness::require_root!();
                super::$scenario(&super::Lab::runc());
            })+
        }
    };
}
pub(super) use on_runc;

on_runc!(
    streams_and_status_are_the_commands,
    the_defaults_are_closed,
    a_program_that_cannot_start_is_named,
    only_regular_files_come_out,
    flags_set_the_user_directory_and_variables,
    a_terminal_is_given_on_request,
    mounts_are_read_only_unless_asked,
);

#[test]
fn the_hosts_loopback_is_reached_only_with_its_network() {
    require!("runc", "umoci", "musl-gcc");
    let lab = Lab::runc();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let call = format!("nc localhost {}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"hello"));

    lab.script("", &call).fails_with(&["refused"]);
    assert_eq!(lab.script("--network host", &call).ok(), "hello");
}

#[test]
fn a_system_call_that_is_not_listed_is_refused() {
    require!("runc", "umoci", "musl-gcc");
    let lab = Lab::runc();
    // The kernel itself would refuse none of the last four with EPERM, which is 1.
    let calls = r#"
        #include <errno.h>
        #include <stdio.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        #define TRY(...) printf("%d ", syscall(__VA_ARGS__) < 0 ? errno : 0)
        int main(void) {
            int policy;
            TRY(SYS_getpid), TRY(SYS_socket, 2, 1, 0), TRY(SYS_clone3, 0, 0);
            TRY(SYS_kcmp, 1, 1, 1, 0, 0), TRY(SYS_get_mempolicy, &policy, 0, 0, 0, 0);
            TRY(SYS_socket, 38, 5, 0), TRY(SYS_unshare, 0x10000000);
        }"#;
    lab.write("calls.c", calls);
    lab.sh("mkdir root; musl-gcc -static calls.c -o root/calls").ok();
    assert_eq!(lab.ohpack("run rootfs:root -- /calls").ok(), "0 0 38 1 1 1 1 ");
}

#[test]
fn the_entrypoint_and_cmd_follow_the_usual_rules() {
    require!("runc", "umoci", "musl-gcc");
    let lab = Lab::runc();
    let base = Base::Musl.reference();
    let layout = base.trim_start_matches("oci:").trim_end_matches(":base");
    let settings = "--config.entrypoint echo --config.entrypoint entry --config.cmd default";
    lab.sh(&format!("cp -r {layout} image; umoci config --image image:base {settings}")).ok();

    assert_eq!(lab.ohpack("run oci:image").ok(), "entry default\n");
    assert_eq!(lab.ohpack("run oci:image -- given").ok(), "entry given\n");
    assert_eq!(lab.ohpack("run oci:image --entrypoint '' -- echo alone").ok(), "alone\n");
    lab.ohpack("run oci:image --entrypoint ''").exits(2).says(&["no command"]);
}

#[test]
fn a_missing_interpreter_is_a_failure_to_start() {
    require!("runc");
    let lab = Lab::runc();
    let script = lab.write("root/bin/tool", "#!/bin/absent\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();

    stopped(&lab.ohpack("run rootfs:root --json -- tool"), 127, "start_failed");
    let outcome = stopped(&lab.ohpack("run rootfs:root --json --code 1"), 127, "start_failed");
    assert_eq!(outcome["error"]["message"], "this image has no Python");
}

#[test]
fn a_cache_may_have_any_name() {
    require!("runc", "umoci", "musl-gcc");
    require_root!();
    let mut lab = Lab::runc();
    lab.case.cache = lab.path("a, b:c");
    assert_eq!(lab.script("", "echo fine").ok(), "fine\n");
}
