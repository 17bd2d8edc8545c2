//! `[[download]]`, from a server on loopback.

use super::project::{Project, require_mirror};
use super::server::{assert_builds_without_leaking, serve};

/// `tool` needs a library beside it, and the C library.
const TOOL: &str = r#"
    mkdir -p web tool-1/{bin,lib}
    echo 'int half(void) { return 21; }' | cc -shared -fPIC -x c -o tool-1/lib/libhalf.so -
    echo 'int half(void), printf(const char *, ...); int main(void) { printf("%d\n", 2 * half()); }' |
        cc -x c -o tool-1/bin/tool - -Ltool-1/lib -lhalf -Wl,-rpath,'$ORIGIN/../lib'
    tar -czf web/tool.tar.gz tool-1; tar -cJf web/tool.tar.xz tool-1
    python3 -m zipfile -c web/tool.zip tool-1"#;

/// A project, and the URL of its folder `web`.
fn project(files: &str) -> (Project, String) {
    let project = Project::with_mirror("");
    project.sh(&format!("mkdir web; {files}")).ok();
    let url = serve(project.path("web"));
    (project, url)
}

fn download(url: &str, more: &str) -> String {
    format!("[[download]]\nurl = '{url}'\nto = '/openhands/opt/tool'\n{more}\n")
}

#[test]
fn a_tar_or_a_zip_is_bundled_locked_and_listed() {
    require_mirror!();
    let (project, web) = project(TOOL);
    for name in ["tool.tar.gz", "tool.tar.xz", "tool.zip"] {
        project.recipe(&download(
            &format!("{web}/{name}"),
            "strip = 1\ncommands = ['bin/tool']\nversion = '1.0'",
        ));
        project.build("");
        assert_eq!(project.run("-- tool"), "42\n");
    }

    let hash = project.sh("sha256sum web/tool.zip | cut -c 1-64").ok();
    assert_builds_without_leaking(&project);
    assert!(project.read("ohpack.lock").contains(hash.trim()));
    assert!(project.ohpack("sbom oci:image").ok().contains("pkg:generic/tool@1.0?checksum="));
    let why = project.ohpack("why oci:image /openhands/opt/tool/lib/libhalf.so").ok();
    assert!(why.contains("[[download]] tool"), "{why}");
    project.build("--locked --offline");
}

#[test]
fn a_plain_file_keeps_its_bytes_and_may_differ_by_architecture() {
    require_mirror!();
    let (project, web) = project("echo intel >web/x86_64.jar; echo arm >web/aarch64.jar");
    let urls = format!("url = {{ amd64 = '{web}/x86_64.jar', arm64 = '{web}/aarch64.jar' }}");
    project.recipe(&format!("[[download]]\n{urls}\nto = '/openhands/share/app.jar'"));
    project.ohpack("lock --platform linux/amd64,linux/arm64").ok();

    for text in ["intel", "arm"] {
        let hash = project.sh(&format!("echo {text} | sha256sum | cut -c 1-64")).ok();
        assert_eq!(project.read("ohpack.lock").matches(hash.trim()).count(), 1);
    }
    project.build("--locked");
    let ours = if cfg!(target_arch = "x86_64") { "intel\n" } else { "arm\n" };
    assert_eq!(project.cat("/openhands/share/app.jar"), ours);
}

#[test]
fn a_wrong_hash_a_missing_file_and_a_missing_command_are_named() {
    require_mirror!();
    let (project, web) = project(TOOL);
    let url = format!("{web}/tool.zip");
    let cached = project.sh("sha256sum web/tool.zip | cut -c 1-64").ok();
    for (recipe, cause) in [
        (download(&url, &format!("sha256 = '{}'", "0A".repeat(32))), "not sha256:0a0a"),
        (download(&url, "sha256 = 'abc'"), "64 digits"),
        (download(&url, "commands = ['bin/tool']"), "tool-1/bin/tool"),
        (download(&url, "commands = ['../sh']"), "below `to`"),
        (download(&format!("{web}/absent.zip"), ""), "404"),
        (download(&format!("{web}/absent.zip"), &format!("sha256 = '{}'", cached.trim())), "404"),
        (download(&url, "strip = 5"), "nothing is left"),
        (download(&url, "unpack = false\ncommands = ['tool']"), "neither an ELF file nor a script"),
    ] {
        project.recipe(&recipe);
        project.refuses("", &[cause]);
    }

    project.recipe(&download(&url, ""));
    project.sh("$OHPACK lock; rm -r cache; echo more >>web/tool.zip").ok();
    project.refuses("--locked", &["has the digest", "ohpack lock --update"]);
}

#[test]
fn an_archive_that_would_write_outside_its_folder_or_is_cut_short_is_refused() {
    require_mirror!();
    let (project, web) = project(
        "echo text >file; ln -s /etc link; cd web
         tar -cPf dots.tar ../file; tar -cPf absolute.tar $PWD/../file
         tar -cf link.tar -C .. link file --transform s,file,link/passwd,
         python3 -c 'import zipfile; zipfile.ZipFile(\"dots.zip\", \"w\").writestr(\"a/../../file\", \"\")'
         head -c 100k /dev/urandom >data; tar -cz data >whole; head -c 50k whole >short.tgz
         tar -c data >whole; head -c 50k whole >short.tar; echo '<html>' >page.tgz",
    );
    for name in ["dots.tar", "absolute.tar", "link.tar", "dots.zip"] {
        project.recipe(&download(&format!("{web}/{name}"), ""));
        // The second build must not find half of the archive in the cache.
        (0..2).for_each(|_| project.refuses("", &[name, "outside its folder"]));
    }
    for name in ["short.tgz", "short.tar", "page.tgz"] {
        project.recipe(&download(&format!("{web}/{name}"), ""));
        (0..2).for_each(|_| project.refuses("", &[name, "not a whole"]));
    }
}
