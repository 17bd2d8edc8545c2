//! What install scripts would have done, and what a package expects of the machine.

use super::{APP, app, suggested};
use crate::build::project::{Project, require_mirror};
use crate::inspection::fixture::tar;

fn postinst(script: &str) -> String {
    format!("put /DEBIAN/postinst $'#!/bin/sh\\n{script}'; chmod +x root/DEBIAN/postinst")
}

#[test]
fn a_script_that_matters_is_named_with_what_it_would_do() {
    require_mirror!();
    let script = postinst("ldconfig; rm -f /etc/old; adduser app; app --index >/var/lib/app.index");
    let project = app(r#"show("/var/lib/app.index");"#, &script, "");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&[
        "the install script of app is not run; it would write /var/lib/app.index, and run adduser, app\n",
    ]);

    project.recipe(&format!("{APP}{}", suggested(&built.stderr, "bundle.optional_scripts")));
    assert!(!project.ohpack("build -o oci:image").exits(0).stderr.contains("warning"));
}

#[test]
fn a_trigger_is_named_only_if_another_packages_file_would_set_it_off() {
    require_mirror!();
    for (plug_in, is_named) in
        [("put /usr/share/app/plugs/a x", true), ("put /usr/share/b/a x", false)]
    {
        let more = format!(
            "{plug_in}; package plug 1
             put /usr/share/app/plugs/own x; put /DEBIAN/triggers 'interest /usr/share/app/plugs'"
        );
        let project = app(r#"show("/usr/share/app/plugs");"#, &more, "'Depends: plug'");
        let said = project.ohpack("build -o oci:image").exits(0).stderr.clone();
        assert_eq!(said.contains("it would index /usr/share/app/plugs"), is_named, "{said}");
    }
}

/// A stand-in for the real package, whose definition it sets off.
const MIME: &str = "put /usr/share/mime/packages/a.xml types; mkdir -p root/usr/bin
    echo 'int main() { return !fputs(\"made\", fopen(\"usr/share/mime/types\", \"w\")); }' |
        cc -include stdio.h -x c - -o root/usr/bin/update-mime-database";

#[test]
fn a_definitions_trigger_writes_its_index_with_the_packages_own_program() {
    require_mirror!();
    let more = format!("{MIME}; package shared-mime-info 1");
    let project = app(r#"show("/usr/share/mime/types");"#, &more, "'Depends: shared-mime-info'");
    project.build("");
    assert_eq!(project.run("-- app"), "made");
    let why = project.ohpack("why oci:image /openhands/share/mime/types").ok();
    assert!(why.contains("shared-mime-info"), "{why}");
}

#[test]
fn a_trigger_that_this_host_cannot_run_is_left_out_with_a_warning() {
    require_mirror!();
    let more = format!(
        "{MIME}; package shared-mime-info 1
         put /usr/bin/busybox '#!/absent'; chmod +x root/usr/bin/busybox; package busybox-static 2"
    );
    let project = app("", &more, "'Depends: shared-mime-info'");
    let built = project.ohpack("build -o oci:image");
    built.exits(0).says(&["the toolbox lacks the MIME database (shared-mime-info's trigger)"]);
}

#[test]
fn a_recipe_cannot_run_programs_in_a_build() {
    let project = Project::new("trigger = [{ name = 'a', script = 'true' }]");
    project.refuses("", &["only a built-in definition"]);
}

#[test]
fn directories_and_certificates_come_on_scratch_and_are_named_for_a_base_that_lacks_them() {
    require_mirror!();
    let main = r#"show("/etc/ssl/certs/ca-certificates.crt"); return chdir("/run/app") || chdir("/var/log/app");"#;
    let more =
        "put /usr/lib/tmpfiles.d/app.conf 'd /run/app 755'; mkdir -p root/var/log/{app,unused}";
    let project = app(main, more, "");
    project.build("");
    assert_eq!(project.run("-- app").trim(), "a certificate");

    project.base(tar().file("etc/motd", ""));
    let built = project.ohpack("build -o oci:image --base oci:base");
    built
        .exits(0)
        .says(&["the base has no /etc/ssl/certs/ca-certificates.crt, /run/app/, /var/log/app/,"]);
    project.ohpack("run oci:image -- app").exits(1);

    project.recipe(&format!("{APP}{}", suggested(&built.stderr, "ensure")));
    let built = project.ohpack("build -o oci:image --base oci:base");
    assert!(!built.exits(0).stderr.contains("ensure"), "{}", built.stderr);
    assert_eq!(project.run("-- app").trim(), "a certificate");
}
