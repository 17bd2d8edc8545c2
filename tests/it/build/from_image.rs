//! `[[from_image]]`: paths and programs out of another image.

use super::project::{Project, assert_holds, require_mirror};
use crate::harness::bases::Base;
use crate::harness::require;
use crate::inspection::fixture::{Image, tar};

#[test]
fn a_sparse_file_cannot_fill_the_cache() {
    let project = Project::new("from_image = [{ image = 'oci:other', paths = ['/holes'] }]");
    project
        .sh("truncate -s 100MB holes; tar --format=gnu --sparse -cf holes.tar holes; rm holes")
        .ok();
    let mut layer = tar();
    layer.bytes = std::fs::read(project.path("holes.tar")).unwrap();
    Image::of(&[layer]).write(&project, "other");

    project.sh("OHPACK_MAX_LAYER_SIZE=1MB $OHPACK build").fails_with(&["more than 1.0 MB"]);
}

#[test]
fn paths_come_as_a_runtime_would_see_them() {
    let project = Project::new(
        "from_image = [
           { image = 'oci:other', paths = ['/app'], to = '/openhands/app' },
           { image = 'oci:other', paths = ['/etc/app.conf'] },
         ]",
    );
    let lower = tar().file("srv/app/gone", "").file("srv/app/key", "k").mode(0o600).owner(7);
    let upper =
        tar().file("srv/app/.wh.gone", "").symlink("app", "srv/app").file("etc/app.conf", "c");
    Image::of(&[lower, upper.file("etc/unasked", "")]).write(&project, "other");

    project.build("");
    assert_eq!(project.access("/openhands/app/key"), "600 7:7");
    assert_eq!(project.cat("/etc/app.conf"), "c");
    assert!(!project.has("/openhands/app/gone") && !project.has("/etc/unasked"));

    project.refuses("--set from_image.0.paths.0=/nope", &["ohpack.toml:3", "has no /nope"]);
    project.refuses("--set 'from_image.0.programs=[\"nope\"]'", &["no program nope"]);
}

#[test]
fn programs_bring_their_own_c_library_and_need_no_apt() {
    require!("umoci", "musl-gcc", "cc", "runc");
    for (base, loader) in [(Base::Musl, "ld-musl"), (Base::Shellless, "libc.so.6")] {
        let entry = format!("[[from_image]]\nimage = '{}'\nprograms = ['probe']", base.reference());
        let project = Project::new(&entry);

        project.build("");
        assert_holds(&project.run("-e LD_PRELOAD=/nowhere.so -- probe"), "LD_PRELOAD=/nowhere.so");
        assert_holds(&project.ohpack("ls -R oci:image /openhands").ok(), loader);
        project.ohpack("verify oci:image").ok();
    }
}

#[test]
fn a_host_without_apt_takes_a_whole_toolbox() {
    require_mirror!();
    let project = Project::with_mirror("apt.packages = ['greeting']");
    project.ohpack("build -o oci:toolbox").ok();
    project.recipe(
        "from_image = [{ image = 'oci:toolbox', paths = ['/openhands'] }]
         wrapper = [{ name = 'greet', exec = ['busybox', 'cat', '/openhands/share/greeting/version'] }]
         user.name = 'agent'",
    );

    project.sh("rm -r mirror cache; PATH= $OHPACK build -o oci:image").ok();
    assert_eq!(project.run("-- greet"), "1.0\n");
    assert_holds(&project.cat("/etc/passwd"), "agent:");
    assert_holds(
        &project.ohpack("why oci:image /openhands/share/greeting/version").ok(),
        "greeting 1.0",
    );

    project.refuses("--set prefix=/tools --set from_image.0.to=/tools", &["/openhands", "prefix"]);
}
