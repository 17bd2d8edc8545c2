//! The prefix without an image for each task: folders, archives, image volumes and `mount`.

use serde_json::Value;

use super::exports::{ANSWERS, COMMANDS, project};
use super::project::{NOTE, Project, require_mirror};
use crate::execute::lab::Lab;
use crate::execute::services::{current_docker, machines_docker, podman};
use crate::harness::bases::{Base, once};
use crate::harness::registry::Registry;
use crate::harness::{current, require, require_root};

#[test]
fn a_folder_a_tar_and_a_squashfs_hold_the_same_prefix_every_time() {
    require_mirror!();
    require!("mksquashfs", "umoci", "musl-gcc");
    let project = project();
    project.build("-o dir:folder -o tar:one.tar -o squashfs:one.sqfs");
    project.sh("rm -r cache; touch -r folder/bin/agent folder/stale; $OHPACK build -o dir:folder -o tar:two.tar -o squashfs:two.sqfs").ok();
    project
        .sh("cmp one.tar two.tar; cmp one.sqfs two.sqfs; $OHPACK extract oci:image whole
             mkdir untarred; tar -xf one.tar -C untarred; unsquashfs -q -d unsquashed one.sqfs
             for copy in folder untarred unsquashed; do diff -r --no-dereference whole/openhands $copy; done")
        .ok();

    let run =
        format!("run {} -v folder:/openhands -- /openhands/bin/agent", Base::Musl.reference());
    assert_eq!(project.ohpack(&run).ok(), "our agent\n");
}

#[test]
fn a_folder_of_other_files_and_two_platforms_are_refused() {
    let project = Project::new("[[files]]\ntext = ''\nto = '/openhands/note'");
    project.write("mine/file", "kept");
    project.ohpack("build -o dir:mine").fails_with(&["not empty"]);
    assert_eq!(project.read("mine/file"), "kept");

    project.sh("$OHPACK build -o dir:out; echo kept >out/added").ok();
    project.ohpack("build -o dir:out").fails_with(&["out/added would be lost"]);
    project.sh("rm out/added; cd out; $OHPACK build ../ohpack.toml -o dir:.").ok();

    project
        .ohpack("build -o tar:t --platform linux/amd64,linux/arm64")
        .exits(2)
        .says(&["one platform"]);
    project.ohpack("build --prefix-at-root --base scratch").exits(2);
}

/// Builds the toolbox in the lab, whose cache has a name that needs quoting, and loads the base.
fn prepare(lab: &mut Lab) -> String {
    let project = project();
    project.build("");
    project.ohpack("build --prefix-at-root -o docker-archive:at-root.tar -t at-root").ok();
    lab.case.cache = lab.path("a cache, \"$odd\"");

    let name = lab.mark().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (from, base) = (project.path(""), Base::Musl.reference());
    lab.sh(&format!("cp -r {from:?}/{{image,at-root.tar}} .; skopeo copy -q {base} docker-archive:base.tar:{name}:1")).ok();
    format!("{name}:1")
}

/// The task's variables are the same with the mounts, and the prefix cannot be written to.
fn mounts_work(mut lab: Lab, client: &str, tool: &str) -> Lab {
    let image = prepare(&mut lab);
    let script = format!(
        r#"{client} load -qi base.tar >&2; trap '{client} rmi {image} >&2' EXIT
        eval "mounts=($($OHPACK mount oci:image --for {tool}))"
        run() {{ {client} run --rm --network none --hostname same --user 4242 "$@"; }}
        run "${{mounts[@]}}" {image} sh -c "{COMMANDS}; /usr/local/bin/sync; touch /openhands/new 2>&1 || true"
        diff <(run {image} env | sort) <(run "${{mounts[@]}}" {image} env | sort)"#
    );
    assert_eq!(
        lab.user_sh(&script).ok(),
        format!("{ANSWERS}touch: /openhands/new: Read-only file system\n")
    );
    lab
}

#[test]
#[ignore = "needs a Docker engine"]
fn docker_and_compose_mount_the_prefix() {
    require_mirror!();
    require!("docker", "skopeo", current("docker-compose").to_str().unwrap());
    let lab = mounts_work(machines_docker(Lab::runc()), "docker", "docker");

    let script = format!(
        r#"image=$(docker load -qi base.tar | cut -d' ' -f3); trap 'docker rmi $image >&2' EXIT
        echo "services: {{task: {{image: '$image', network_mode: none}}}}" >compose.yaml
        $OHPACK mount oci:image --for compose --service task >ohpack.yaml
        {:?} -f compose.yaml -f ohpack.yaml run -T --rm task sh -c "{COMMANDS}""#,
        current("docker-compose")
    );
    assert_eq!(lab.user_sh(&script).ok(), ANSWERS);
}

#[test]
#[ignore = "slow"]
fn podman_mounts_the_prefix_and_an_image_whose_root_it_is() {
    require_mirror!();
    require!("skopeo", current("podman").to_str().unwrap());
    require_root!();
    let lab = podman(Lab::runc().with_current(&["podman", "runc"]));
    image_volume_works(
        &mounts_work(lab, "podman --url $DOCKER_HOST", "podman"),
        "podman --url $DOCKER_HOST",
    );
}

#[test]
#[ignore = "slow"]
fn todays_docker_mounts_an_image_whose_root_is_the_prefix() {
    require_mirror!();
    require!("docker", "skopeo", "mmdebstrap");
    require_root!();
    let mut lab = current_docker(Lab::runc(), &[]);
    prepare(&mut lab);
    image_volume_works(&lab, "docker");
}

fn image_volume_works(lab: &Lab, client: &str) {
    let script = format!(
        "{client} load -qi at-root.tar >&2; base=$({client} load -qi base.tar | cut -d' ' -f3)
         {client} run --rm --network none --mount type=image,source=at-root,target=/openhands $base /openhands/bin/agent"
    );
    assert_eq!(lab.user_sh(&script).ok(), "our agent\n");
}

#[test]
#[ignore = "slow"]
fn apptainer_mounts_the_prefix_and_a_squashfs_of_it() {
    require_mirror!();
    require!("mksquashfs", current("apptainer").to_str().unwrap());
    require_root!();
    let project = project();
    let script = format!(
        r#"export PATH={:?}:$PATH APPTAINER_CACHEDIR=$PWD/apptainer HOME=$PWD
        apptainer --quiet build task.sif {} >&2
        apptainer exec --userns $($OHPACK mount --for apptainer) task.sif sh -c "{COMMANDS}"
        $OHPACK build -o squashfs:toolbox.sqfs >&2
        apptainer exec --userns --bind toolbox.sqfs:/openhands:image-src=/ task.sif /openhands/bin/agent"#,
        current(""),
        Base::Musl.reference().trim_end_matches(":base")
    );
    assert_eq!(project.sh(&script).ok(), format!("{ANSWERS}our agent\n"));
}

#[test]
#[ignore = "slow"]
fn the_fragment_for_kubernetes_fits_its_schema() {
    require_mirror!();
    require!("uv", "docker-registry");
    let validator = once("kubernetes-validate", |directory| {
        let script = format!(
            "uv pip install -q --python python3 --target {directory:?}.partial kubernetes-validate"
        );
        Project::new("").sh(&format!("{script}; mv {directory:?}{{.partial,}}")).ok();
    });
    let (project, registry) = (project(), Registry::open());
    let (whole, at_root) = (registry.name("whole"), registry.name("at-root"));
    project
        .sh(&format!("$OHPACK build -o {whole}; $OHPACK build --prefix-at-root -o {at_root}"))
        .ok();

    let validate = |pod: &Value| {
        project.write("pod.json", pod.to_string());
        let call = "import json, kubernetes_validate as k; k.validate(json.load(open('pod.json')), '1.33', strict=True)";
        project.sh(&format!("PYTHONPATH={validator:?} python3 -c \"{call}\""))
    };
    for (toolbox, volume, sub_path) in
        [(&*whole, "image", Some("openhands")), (&at_root, "image", None), (".", "hostPath", None)]
    {
        let mut pod = project.ohpack(&format!("mount {toolbox} --for kubernetes")).json();
        validate(&pod).ok();
        let mounts = &pod["spec"]["containers"][0]["volumeMounts"];
        assert_eq!(
            (mounts[0]["subPath"].as_str(), &mounts[1]["mountPath"]),
            (sub_path, &"/usr/local/bin/agent".into())
        );

        let launcher =
            project.ohpack(&format!("cat {whole} /openhands/libexec/ohpack/launcher")).ok();
        assert_eq!(pod["metadata"]["annotations"]["ohpack.dev/launcher"], launcher);
        pod["spec"]["volumes"][0][volume].as_object_mut().unwrap().insert("typo".into(), 1.into());
        validate(&pod).fails_with(&["typo"]);
    }
}

#[test]
fn a_mounts_files_are_unpacked_again_if_damaged_and_outlast_a_prune_while_mounted() {
    require!("bwrap");
    let project = Project::new(NOTE);
    let mount = "mount --for docker --json";
    let root = project.ohpack(mount).json()["mounts"][0]["source"].as_str().unwrap().to_owned();

    project.sh(&format!("echo other >'{root}/note'")).ok();
    project.ohpack(mount).exits(0).says(&["was changed"]);
    assert_eq!(project.sh(&format!("cat '{root}/note'")).ok(), "noted");

    let mounted = format!("mkdir here; bwrap --dev-bind / / --ro-bind '{root}' $PWD/here");
    let said = project.sh(&format!("{mounted} sh -c '$OHPACK cache prune; cat here/note'")).ok();
    assert!(said.ends_with("in use or mounted\nnoted"), "{said}");
    project.ohpack("cache prune").ok();
    assert!(!std::path::Path::new(&root).exists());
}
