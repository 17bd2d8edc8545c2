//! grype and trivy, with small databases, on our SBOM and images and on plain Debian.

use std::collections::BTreeSet;

use serde_json::Value;

use super::gateway::{Gateway, Response};
use super::hosted::Service;
use super::lab::column;
use crate::build::project::Project;
use crate::harness::{project, require};
use crate::inspection::fixture::tar;

/// One has an epoch, and one was rebuilt, so that its version is not its source's.
const PACKAGES: &str = "
    put /usr/share/one/file 1; package libone1 2:1.4-2 'Source: one'
    put /usr/share/two/file 2; package two-bin 5.0-1+b3 'Source: two (1.0-1)'";

const ADVISORIES: &str = "
    CVE-2099-0001 13 one 2:1.4-3
    CVE-2099-0002 13 one 1:9.0-1
    CVE-2099-0003 13 two 1.0-2
    CVE-2099-0004 12 two 1.0-2
    CVE-2099-0005 13 base-only 2";

const OURS: [&str; 2] = ["CVE-2099-0001 libone1", "CVE-2099-0003 two-bin"];

const BASE_STATUS: &str =
    "Package: base-only\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n\n";

struct Bench {
    project: Project,
    /// Where the scanners would go, if they tried to reach any host.
    proxy: Gateway,
}

impl Bench {
    fn new() -> Self {
        let project = Project::with_mirror("apt.packages = ['libone1', 'two-bin']");
        project.publish(PACKAGES);
        project.write("advisories", ADVISORIES);
        let bench = Self { project, proxy: Gateway::start(|_| Response::new(403)) };
        let script = self::project("tests/it/distribute/advisories.py");
        bench
            .sh(&format!("python3 {script:?} db <advisories; grype db import db/vulnerability.db"));
        bench
    }

    fn sh(&self, script: &str) -> String {
        let proxy = &self.proxy.host;
        let ran = self.project.sh(&format!(
            "export HOME=$PWD HTTPS_PROXY=http://{proxy} HTTP_PROXY=http://{proxy} NO_PROXY= no_proxy=
            export GRYPE_DB_CACHE_DIR=db/grype GRYPE_DB_AUTO_UPDATE=false GRYPE_CHECK_FOR_APP_UPDATE=false
            export TRIVY_CACHE_DIR=db/trivy TRIVY_CACHE_BACKEND=memory TRIVY_SCANNERS=vuln
            export TRIVY_SKIP_DB_UPDATE=true TRIVY_SKIP_JAVA_DB_UPDATE=true TRIVY_OFFLINE_SCAN=true
            export TRIVY_SKIP_VERSION_CHECK=true TRIVY_DISABLE_TELEMETRY=true
            {script}"
        ));
        assert_eq!(self.proxy.all_seen().len(), 0);
        ran.ok()
    }

    /// Asserts that both scanners find exactly these.
    #[track_caller]
    fn finds(&self, grype: &str, trivy: &str, expected: &[&str]) {
        let json = |script: String| serde_json::from_str::<Value>(&self.sh(&script)).unwrap();
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let pair = |id: &Value, name: &Value| format!("{id} {name}").replace('"', "");
        let expected: BTreeSet<String> = expected.iter().map(|it| it.to_string()).collect();

        let matches = items(&json(format!("grype {grype} --output json"))["matches"]);
        let found =
            matches.iter().map(|it| pair(&it["vulnerability"]["id"], &it["artifact"]["name"]));
        assert_eq!(BTreeSet::from_iter(found), expected, "grype {grype}");

        let results = items(&json(format!("trivy {trivy} --format json"))["Results"]);
        let found = results.iter().flat_map(|it| items(&it["Vulnerabilities"]));
        let found = found.map(|it| pair(&it["VulnerabilityID"], &it["PkgName"]));
        assert_eq!(BTreeSet::from_iter(found), expected, "trivy {trivy}");
    }
}

#[test]
fn scanners_find_in_the_sbom_and_in_the_image_what_they_find_in_plain_debian() {
    require!("grype", "trivy", "python3", "dpkg", "gpg");
    let bench = Bench::new();
    let project = &bench.project;
    let release =
        [("etc/os-release", "ID=debian\nVERSION_ID=13\n"), ("etc/debian_version", "13.1\n")];

    for (path, text) in release {
        project.write(&format!("plain/{path}"), text);
    }
    bench.sh("mkdir -p plain/var/lib/dpkg
        PATH=$PATH:/usr/sbin:/sbin dpkg --root=plain --log=dpkg.log --force-not-root --install \
            mirror/pool/trixie/{libone1,two-bin}_*.deb");
    bench.finds("dir:plain", "rootfs plain", &OURS);

    let base = release.iter().fold(tar(), |tar, (path, text)| tar.file(path, text));
    project.base(base.file("var/lib/dpkg/status", BASE_STATUS));
    project.build("--base oci:base");
    bench.sh("$OHPACK sbom oci:image >sbom.cdx.json");
    bench.finds("sbom:sbom.cdx.json", "sbom sbom.cdx.json", &OURS);

    let with_base = [OURS[0], OURS[1], "CVE-2099-0005 base-only"];
    bench.finds("oci-dir:image", "image --input image", &with_base);
    let known = "$OHPACK extract oci:image root >&2; dpkg-query --root=root --show -f '${Package}'";
    assert_eq!(bench.sh(known), "base-only");
}

#[test]
fn on_another_distribution_the_attached_sbom_has_the_findings() {
    require!("grype", "trivy", "python3", "gpg", "docker-registry", "oras");
    let (bench, service) = (Bench::new(), Service::new());
    let (project, repository) = (&bench.project, service.gateway.name("agent"));
    project.base(tar().file("etc/os-release", "ID=alpine\nVERSION_ID=3.20.0\n"));
    project.write("bases", "oci:base");

    let overlay = "overlay ohpack.toml --bases bases --sbom --to";
    project.ohpack(&format!("{overlay} oci:out")).exits(2).says(&["needs a registry"]);
    project.ohpack(&format!("{overlay} {repository}:1")).ok();

    let found = bench.sh(&format!("oras discover --plain-http --format json {repository}:1"));
    let found: Value = serde_json::from_str(&found).unwrap();
    let sbom = &column(found.get("referrers").unwrap_or(&found["manifests"]), "digest")[0];
    bench.sh(&format!("oras pull --plain-http {repository}@{sbom}"));
    bench.finds("sbom:sbom.cdx.json", "sbom sbom.cdx.json", &OURS);
}
