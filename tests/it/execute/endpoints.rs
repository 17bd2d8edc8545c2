//! Docker is found wherever its own client finds it, which is asked each time too.

use super::lab::Lab;
use super::services::current_docker;
use crate::harness::bases::Base;
use crate::harness::{Ran, current, require, require_root, run};

const CERTIFICATES: &str = "
    mkdir certs stranger; cd certs
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'
    $new -subj /CN=authority -keyout ca.key -out ca.pem
    $new -subj /CN=stranger -keyout ../stranger/ca.key -out ../stranger/ca.pem
    signed='-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE'
    $new $signed -subj /CN=engine -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.pem
    $new $signed -subj /CN=client -addext extendedKeyUsage=clientAuth -keyout key.pem -out cert.pem
    cp key.pem cert.pem ../stranger";

/// An engine of the lab's user, that also listens with TLS on the loopback of its own network.
fn engine() -> Lab {
    let lab = Lab::runc().with_user();
    lab.user_sh(CERTIFICATES).ok();
    let file = |flag: &str, name: &str| format!("--{flag}={}", lab.path(name).display());
    let [ca, certificate, key] = [
        file("tlscacert", "certs/ca.pem"),
        file("tlscert", "certs/server.pem"),
        file("tlskey", "certs/server.key"),
    ];
    let mut lab = current_docker(
        lab,
        &["--host=tcp://127.0.0.1:2376", "--tlsverify", &ca, &certificate, &key],
    );
    lab.host = None;
    lab
}

/// Runs a script of the user's in the engine's network. `works` runs a command with piped input.
fn sh(lab: &Lab, script: &str) -> Ran {
    let works = format!(
        "unset DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG
         works() {{ docker version >&2; echo \"$1\" | $OHPACK run {} -- cat; }}",
        Base::Musl.reference()
    );
    let mut inner = lab.program("bash");
    inner.args(["-euo", "pipefail", "-c", &format!("{works}\n{script}")]);

    let mut outer = lab.case.command("nsenter");
    outer.arg(format!("--net=/proc/{}/ns/net", lab.read("run/pid").trim()));
    outer.arg(inner.get_program()).args(inner.get_args());
    run(outer.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

#[test]
#[ignore = "slow"]
fn docker_is_found_by_variables_contexts_and_the_rootless_socket() {
    require!("docker", "mmdebstrap", "rootlesskit", "openssl", "umoci", "musl-gcc");
    require_root!();
    let lab = engine();
    let run_true = format!("$OHPACK run {} -- true", Base::Musl.reference());

    // The user is not in the group of the machine's own socket.
    sh(&lab, &run_true).ok();

    let found = sh(
        &lab,
        "export XDG_RUNTIME_DIR=$PWD/elsewhere
         DOCKER_HOST=unix://$PWD/run/docker.sock works socket
         DOCKER_HOST=tcp://127.0.0.1:2376 DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=certs works tls

         client=cert=certs/cert.pem,key=certs/key.pem
         docker context create secure --docker host=tcp://127.0.0.1:2376,ca=certs/ca.pem,$client >&2
         docker context create lax --docker host=tcp://127.0.0.1:2376,skip-tls-verify=true,$client >&2
         docker context create dead --docker host=unix://$PWD/dead.sock >&2
         docker context use secure >&2; works current
         docker context use dead >&2; DOCKER_CONTEXT=lax works context
         DOCKER_CONTEXT=dead DOCKER_HOST=unix://$PWD/run/docker.sock works host",
    );
    assert_eq!(found.ok(), "socket\ntls\ncurrent\ncontext\nhost\n");

    // The rootless socket is there, and does not replace the current context.
    sh(&lab, &run_true).fails_with(&["dead.sock"]);
    let stranger = "DOCKER_HOST=tcp://127.0.0.1:2376 DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=stranger";
    sh(&lab, &format!("{stranger} {run_true}")).fails_with(&["certificate", "DOCKER_CERT_PATH"]);
    let podman = "DOCKER_HOST=unix://$PWD/run/docker.sock OHPACK_ENGINE=podman";
    sh(&lab, &format!("{podman} {run_true}")).fails_with(&["Podman's service is not running"]);
}

#[test]
#[ignore = "slow"]
fn docker_is_reached_over_ssh() {
    require!(
        current("sshd").to_str().unwrap(),
        "docker",
        "mmdebstrap",
        "rootlesskit",
        "openssl",
        "musl-gcc"
    );
    require_root!();
    let lab = engine().with_current(&["ssh", "ssh-keygen"]);

    let script = format!(
        r#"mkdir -m 700 .ssh
         for key in host .ssh/id_ed25519; do ssh-keygen -q -t ed25519 -N '' -f $key; done
         cp .ssh/id_ed25519.pub .ssh/authorized_keys
         {:?} -D -f /dev/null -h $PWD/host -o ListenAddress=127.0.0.1:2222 -o StrictModes=no \
            -o PidFile=$PWD/sshd.pid -o SetEnv=PATH=$PATH -E $PWD/sshd.log &
         trap "kill $!" EXIT
         while kill -0 $! && [ ! -e sshd.pid ]; do sleep 0.1; done

         export DOCKER_HOST=ssh://tester@127.0.0.1:2222$PWD/run/docker.sock
         printf 'BatchMode yes\n' >.ssh/config
         $OHPACK run scratch -- true 2>unknown-host || true
         echo "[127.0.0.1]:2222 $(<host.pub)" >.ssh/known_hosts
         works ssh"#,
        current("sshd")
    );
    assert_eq!(sh(&lab, &script).ok(), "ssh\n");
    assert!(lab.read("unknown-host").contains("Host key verification failed"));
}
