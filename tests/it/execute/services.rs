//! Labs for Docker and Podman. All but the machine's own Docker are started for one test.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use super::lab::{Background, Lab};
use crate::harness::bases::once;
use crate::harness::waiting::eventually;
use crate::harness::{project, run};

/// Podman's own limits are higher than a machine may be able to grant.
const PODMAN_SETTINGS: &str = r#"
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
lock_type = "file"
exit_command_delay = 5
"#;

pub fn machines_docker(mut lab: Lab) -> Lab {
    (lab.engine, lab.host) = ("docker", None);
    if let Some(user) = &mut lab.user {
        user.group = Some(std::fs::metadata("/var/run/docker.sock").unwrap().gid());
    }
    lab
}

/// With containerd's image store. For an ordinary user it is rootless.
pub fn current_docker(mut lab: Lab, flags: &[&str]) -> Lab {
    let script = project("tests/hosts/dockerd.sh");
    let root =
        once("docker-forky", |root| drop(run(Command::new(&script).arg("fetch").arg(root)).ok()));

    let mut dockerd = lab.program(script);
    dockerd.arg("run").arg(root).arg(lab.path("run")).args(flags);
    lab.engine = "docker";
    serve(lab, dockerd, "run/docker.sock")
}

/// Whichever `podman` the lab finds, with a socket and storage of its own.
pub fn podman(mut lab: Lab) -> Lab {
    let mut podman = lab.program("podman");
    podman.env("CONTAINERS_CONF", lab.write("containers.conf", PODMAN_SETTINGS));
    for flag in ["root", "runroot", "tmpdir", "network-config-dir"] {
        podman.arg(format!("--{flag}")).arg(lab.path(flag));
    }
    podman.args(["--storage-driver=vfs", "--runtime=runc", "--cgroup-manager=cgroupfs"]);
    podman.args(["--events-backend=file", "system", "service", "--time=0"]);
    podman.arg(format!("unix://{}", lab.path("podman.sock").display()));
    lab.engine = "podman";
    serve(lab, podman, "podman.sock")
}

fn serve(mut lab: Lab, mut service: Command, socket: &str) -> Lab {
    std::fs::create_dir_all(lab.path("run")).unwrap();
    let log = File::create(lab.path("service.log")).unwrap();
    let mut service =
        Background(service.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());

    eventually("the engine listens", || {
        assert_eq!(service.0.try_wait().unwrap(), None, "{}", lab.read("service.log"));
        lab.path(socket).exists()
    });
    lab.host = Some(format!("unix://{}", lab.path(socket).display()));
    lab.service = Some(service);
    lab
}
