//! The forms that an image takes, and that the same inputs give the same one.

use serde_json::json;

use super::project::{NOTE, Project, assert_holds, blob_of, files, require_mirror};
use crate::harness::{require, require_root};
use crate::inspection::fixture::{column, noise, tar};

#[test]
fn skopeo_and_umoci_accept_every_output() {
    require!("skopeo", "umoci");
    let project = Project::new(&files("large", "/openhands/large"));
    project.write("large", noise(3 << 20));
    project.base(tar().file("theirs", "base"));
    project.build("--base oci:base -o oci-archive:oci.tar -o docker-archive:docker.tar -t test:1");
    project.ohpack("build --base oci:base --compression zstd -o oci:zstd").ok();

    for source in
        ["oci:image", "oci-archive:oci.tar", "docker-archive:docker.tar:test:1", "oci:zstd"]
    {
        project
            .sh(&format!(
                "rm -rf copy bundle
                 skopeo copy --quiet --dest-compress-format gzip {source} oci:copy:it
                 umoci unpack --rootless --image copy:it bundle
                 cmp large bundle/rootfs/openhands/large; test -s bundle/rootfs/theirs"
            ))
            .ok();
    }
}

#[test]
fn every_kind_of_reference_serves_as_a_base() {
    require!("skopeo");
    let project = Project::new(NOTE);
    project.base(tar().file("theirs", "base"));
    project.write("root/theirs", "base");
    project
        .sh("for kind in oci docker; do skopeo copy -q oci:base $kind-archive:$kind.tar; done")
        .ok();

    for base in ["oci:base", "oci-archive:oci.tar", "docker-archive:docker.tar", "rootfs:root"] {
        project.build(&format!("--base {base}"));
        assert_eq!(project.cat("/theirs") + &project.cat("/openhands/note"), "basenoted");
        project.ohpack("verify oci:image").ok();
    }
}

#[test]
fn two_platforms_make_an_index_in_either_order() {
    let project = Project::new("files = [{ text = '@TRIPLE@', to = '/openhands/triple' }]");
    let summary = project.build("--platform linux/arm64,linux/amd64");
    assert_eq!(project.build("--platform linux/amd64,linux/arm64")["digest"], summary["digest"]);

    let platforms = column(&project.manifest()["manifests"], "platform");
    assert_eq!(column(&platforms, "architecture"), json!(["amd64", "arm64"]));
    assert_eq!(project.cat("--platform linux/arm64 /openhands/triple"), "aarch64-linux-gnu");
}

#[test]
fn source_date_epoch_dates_the_files_and_the_config() {
    let project = Project::new(NOTE);
    project.build("");
    project.sh("SOURCE_DATE_EPOCH=1700000000 $OHPACK build -o oci:image").ok();

    assert_eq!(project.config()["created"], "2023-11-14T22:13:20Z");
    let layer = blob_of(&project.manifest()["layers"][0]);
    assert_holds(
        &project.sh(&format!("tar --utc -tvzf {layer} openhands/note")).ok(),
        "2023-11-14 22:13",
    );
    project.sh("SOURCE_DATE_EPOCH=yesterday $OHPACK build").exits(2).says(&["SOURCE_DATE_EPOCH"]);
}

#[test]
fn directory_umask_user_time_cache_and_jobs_do_not_show_in_the_digest() {
    require_mirror!();
    require!("git", "setpriv");
    require_root!();
    let project = Project::with_mirror(
        "apt.packages = ['greeting']
         user.name = 'agent'
         workspace = '/workspace'
         program = [{ from = 'data/true' }]
         files = [{ from = 'data', to = '/openhands/data' }, { from = 'data/sub', to = '/workspace/sub' }]
         git = [{ url = 'repo', to = '/openhands/repo', checkout = true }]",
    );
    project.write("large", noise(3 << 20));
    let build = r#"umask $1; mkdir -p "$2"; cd "$2"; top=$OLDPWD
        mkdir -p data/sub; cp $top/ohpack.toml .; cp $top/large /bin/true data; echo a >data/sub/a
        find data -exec touch -d "$3" {} +; cp -r $top/repo repo
        TZ=$5 OHPACK_CACHE_DIR=$PWD/cache $top/ohpack build --jobs $4 -o oci-archive:image.tar"#;
    project.write("build.sh", build);

    project
        .sh("git init -q repo; cp large repo; git -C repo add .
             git -C repo -c user.name=test -c user.email=test@example.test commit -qm one
             cp $OHPACK ohpack; mkdir -m 777 users
             bash -e build.sh 022 first 2001-01-01 1 UTC0
             HOME=/nonexistent setpriv --reuid 64124 --regid 64124 --clear-groups \
                 bash -e build.sh 077 'users/sécond one' 2020-02-02 5 JST-9
             cmp first/image.tar users/*/image.tar")
        .ok();
}
