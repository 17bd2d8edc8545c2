//! `--load` and `docker-archive:`, into each kind of image store.

use super::lab::Lab;
use super::services::{current_docker, machines_docker, podman};
use crate::harness::bases::Base;
use crate::harness::{Ran, require, require_root};

/// `task` is a base of 10 MB, `$name` a repository of the test's own, and `says IMAGE` runs one.
fn sh(lab: &Lab, script: &str) -> Ran {
    let name = lab.mark().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    lab.write("ohpack.toml", "schema = 1\n[[files]]\ntext = 'ours'\nto = '/openhands/note'\n");
    lab.user_sh(&format!(
        r#"name={name}
        trap 'docker images --format "{{{{.Repository}}}}:{{{{.Tag}}}}" | grep $name | xargs -r docker rmi >&2 || true' EXIT
        says() {{ docker run --rm --network none --pull never "$1" cat /openhands/note; echo; }}
        rm -rf task; skopeo copy -q {} oci:task:base
        head -c 10M /dev/urandom >data; umoci insert --image task:base data /data
        {script}"#,
        Base::Musl.reference()
    ))
}

fn short_names_are_found(lab: &Lab) {
    let script = "$OHPACK build --base oci:task --load -t $name -t $name/deeper:1 >&2
        says $name; says $name/deeper:1
        $OHPACK build --base oci:task -o docker-archive:saved.tar -t $name:saved >&2
        docker load -qi saved.tar >&2; says $name:saved";
    assert_eq!(sh(lab, script).ok(), "ours\n".repeat(3));
}

/// The base's layers are taken away, so they cannot have been sent.
fn known_layers_are_not_sent(lab: &Lab) {
    let script = "$OHPACK build --base oci:task --set image.workdir=/ --load -t $name:first >&2
        find task/blobs -size +100k -delete
        OHPACK_CACHE_DIR=empty $OHPACK build --base oci:task --set files.0.text=other --load -t $name:second >&2
        docker rmi $name:first >&2; says $name:second";
    assert_eq!(sh(lab, script).says(&["and had 1"]).ok(), "other\n");
}

fn a_layer_in_another_compression_still_gives_a_whole_image(lab: &Lab) {
    let script = "$OHPACK build --base oci:task --load -t $name:gzip >&2
        skopeo copy -q --dest-decompress oci:task dir:unpacked
        skopeo copy -q --dest-oci-accept-uncompressed-layers dir:unpacked oci:plain:base
        $OHPACK build --base oci:plain --load -t $name:plain >&2
        docker rmi $name:gzip >&2; says $name:plain
        docker save -o whole.tar $name:plain; $OHPACK cat whole.tar /data | cmp - data";
    assert_eq!(sh(lab, script).ok(), "ours\n");
}

fn a_failed_load_fails_and_moves_no_name(lab: &Lab) {
    let script = "$OHPACK build --base oci:task --load -t $name >&2
        head -c 100k data >no-tar; umoci raw add-layer --image task:base no-tar
        $OHPACK build --base oci:task --load -t $name >&2 || echo status $?
        says $name";
    assert_eq!(sh(lab, script).says(&["error: "]).ok(), "status 1\nours\n");
}

fn loads(lab: &Lab) {
    short_names_are_found(lab);
    known_layers_are_not_sent(lab);
    a_layer_in_another_compression_still_gives_a_whole_image(lab);
    a_failed_load_fails_and_moves_no_name(lab);
}

#[test]
#[ignore = "needs a Docker engine"]
fn into_the_machines_docker() {
    require!("docker", "skopeo", "umoci", "musl-gcc");
    loads(&machines_docker(Lab::runc()));
}

#[test]
#[ignore = "slow"]
fn into_containerds_store() {
    require!("docker", "mmdebstrap", "skopeo", "umoci", "musl-gcc");
    require_root!();
    let lab = current_docker(Lab::runc(), &[]);
    assert!(lab.user_sh("docker info").ok().contains("io.containerd.snapshotter"));
    loads(&lab);
    assert_eq!(lab.user_sh("docker images --all --quiet 'localhost/*'").ok(), "");
}

#[test]
#[ignore = "slow"]
fn into_podman() {
    require!("docker", "podman", "skopeo", "umoci", "musl-gcc");
    require_root!();
    loads(&podman(Lab::runc()));
}
