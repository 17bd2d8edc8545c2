//! A mirror that fails gives way to the next.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::apt::{GREETING, VERSION};
use super::project::{Project, require_mirror};
use super::server::{SECRET, serve};

/// The URL of a server that answers every request with this status.
fn failing(status: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let headers = "Content-Length: 0\r\nConnection: close\r\n\r\n";
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}");
        }
    });
    format!("http://{address}")
}

/// Builds, and returns the warnings.
fn warnings_of_build(project: &Project, flags: &str) -> Vec<String> {
    let ran = project.ohpack(&format!("build -q -o oci:image {flags}"));
    let said = &ran.exits(0).stderr;
    assert!(!said.contains(SECRET), "{said}");
    said.lines().filter(|line| line.contains("mirror")).map(str::to_owned).collect()
}

#[test]
fn indexes_come_from_the_first_mirror_that_works_and_the_lock_is_the_same() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.ohpack("lock").ok();
    let lock = project.read("ohpack.lock");

    let (down, empty) = (failing("503 Service Unavailable"), failing("404 Not Found"));
    let mirrors = format!("{down} {empty} {}", serve(project.path("mirror")));
    let ran = project.ohpack(&format!("lock --update --set 'apt.mirror={mirrors}'"));
    ran.exits(0).says(&[
        &format!("mirror {down}/ failed"),
        "503",
        &format!("using {empty}/"),
        "Release file",
    ]);
    assert!(!ran.stderr.contains(SECRET));
    assert_eq!(project.read("ohpack.lock"), lock);

    project.sh("rm ohpack.lock").ok();
    project.refuses(
        &format!("--set 'apt.mirror={down} {empty}'"),
        &["503", "Release file", "`mirror`"],
    );
}

#[test]
#[ignore = "slow"]
fn a_mirror_that_never_answers_gives_way() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (first, next) = (silent.local_addr().unwrap(), serve(project.path("mirror")));

    let ran = project.ohpack(&format!("lock --set 'apt.mirror=http://{first} {next}'"));
    ran.exits(0).says(&[&format!("mirror http://{first}/ failed")]);
}

#[test]
fn a_security_mirror_gives_way_by_itself() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.publish("SUITE=trixie-security greeting 1.2");

    let down = failing("503 Service Unavailable");
    let warnings =
        warnings_of_build(&project, &format!("--set 'apt.security_mirror={down} mirror'"));
    assert!(matches!(&warnings[..], [only] if only.contains(&down)), "{warnings:?}");
    assert_eq!(project.cat(VERSION), "1.2\n");
}

#[test]
fn a_mirror_whose_own_security_suite_is_broken_gives_way() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.publish("SUITE=trixie-security greeting 1.2");
    project.sh("cp -r mirror broken; echo noise >broken/dists/trixie-security/InRelease").ok();

    let warnings = warnings_of_build(&project, "--set 'apt.mirror=broken mirror'");
    assert!(matches!(&warnings[..], [only] if only.contains("/broken/ failed")), "{warnings:?}");
    assert_eq!(project.cat(VERSION), "1.2\n");
}

#[test]
fn packages_come_from_the_next_mirror_with_one_warning() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.ohpack("lock").ok();
    project.sh("cp -r mirror corrupt; for deb in corrupt/pool/*/*; do echo >>$deb; done").ok();

    let working = serve(project.path("mirror"));
    for broken in [failing("503 Service Unavailable"), serve(project.path("corrupt"))] {
        project.ohpack("cache prune").ok();
        let flags = format!("--locked --set 'apt.mirror={broken} {working}'");
        let warnings = warnings_of_build(&project, &flags);

        let port = broken.rsplit(':').next().unwrap();
        let names_it = |line: &str| line.contains(&format!(":{port}/ failed"));
        assert!(matches!(&warnings[..], [only] if names_it(only)), "{warnings:?}");
        assert_eq!(project.cat(VERSION), "1.0\n");
    }
}

#[test]
fn a_directory_with_a_space_in_its_name_is_one_mirror() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.sh("mv mirror 'my mirror'").ok();
    assert_eq!(warnings_of_build(&project, "--set 'apt.mirror=my mirror'"), [""; 0]);
    assert_eq!(project.cat(VERSION), "1.0\n");
}
