//! Whose word is taken for a package: signatures, dates, hashes, pinned keys and repositories.

use super::apt::{GREETING, VERSION};
use super::apt_host::{on_host, serve};
use super::project::{Project, assert_holds, require_mirror};

const RELEASE: &str = "mirror/dists/trixie/InRelease";

/// Runs `script` with the mirror's secret key. `sign FLAG...` signs trixie's Release again.
fn with_gpg(project: &Project, script: &str) -> String {
    let prelude = format!(
        r#"export GNUPGHOME=$PWD/gnupg; trap 'gpgconf --kill gpg-agent' EXIT
           gpg() {{ command gpg --quiet --batch --yes --passphrase '' "$@"; }}
           fingerprint() {{ gpg --with-colons --list-keys "$1" | awk -F: '/^fpr/ && !n++ {{ print $10 }}'; }}
           [[ -e text ]] || sed -n '/^Suite/,/arm64.Packages/p' {RELEASE} >text
           sign() {{ gpg "$@" --clearsign --output {RELEASE} text; }}"#
    );
    project.sh(&format!("{prelude}\n{script}")).ok().trim().to_owned()
}

/// Makes another key, and has the mirror sign with that from now on.
fn change_key(project: &Project) {
    project.sh("mv keyring.gpg earlier.gpg; rm -r gnupg").ok();
    project.publish("");
}

#[test]
fn a_release_or_an_index_that_was_changed_is_refused() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project.sh("sed -i 's/^Version: 1.0/Version: 6.6/' mirror/dists/trixie/main/*/Packages").ok();
    project.refuses("", &["/Packages: its hash is not the one in the Release file"]);
    project.sh("echo | tee -a mirror/dists/trixie/main/*/Packages").ok();
    project.refuses("", &["/Packages is longer than"]);

    project.publish("");
    project.build("");
    project.sh(&format!("cp {RELEASE} good; sed -i 's/^Components: main/& more/' {RELEASE}")).ok();
    project.refuses("", &["Release file of trixie", "its signature is bad"]);
    for around in ["echo 'Label: unsigned' | cat - good", "echo 'Label: unsigned' | cat good -"] {
        project.sh(&format!("{around} >{RELEASE}")).ok();
        project.refuses("", &["not a signed message"]);
    }
}

#[test]
fn an_expired_release_is_refused_unless_that_is_allowed() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    project
        .publish("echo 'Valid-Until: Wed, 01 Jan 2020 00:00:00 UTC' >mirror/dists/trixie/fields");

    on_host(&project, "lock").fails_with(&["expired at 2020-01-01", "allow_expired"]);
    on_host(&project, "lock --set apt.allow_expired=true").ok();
    project.write("host/etc/apt/apt.conf.d/old", "Acquire::Check-Valid-Until \"false\";\r\n");
    on_host(&project, "lock --update").ok();
}

#[test]
fn a_weak_hash_an_expired_key_and_a_revoked_key_are_refused() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    with_gpg(
        &project,
        "gpg --quick-generate-key rsa rsa2048 sign never
         gpg --faked-system-time 20200101T000000 --quick-generate-key past ed25519 sign 1y
         gpg --export >keyring.gpg; sign -u rsa --digest-algo SHA1",
    );
    project.refuses("", &["as weak as SHA-1"]);
    with_gpg(&project, "sign -u past --faked-system-time 20200601T000000");
    project.refuses("", &["the key that signed it has expired"]);

    with_gpg(&project, "sign -u rsa");
    project.ohpack("lock").ok();
    with_gpg(
        &project,
        "sed 's/^:-/-/' gnupg/openpgp-revocs.d/$(fingerprint rsa).rev | gpg --import
         gpg --export >>keyring.gpg; rm ohpack.lock",
    );
    project.refuses("", &["is revoked"]);
}

#[test]
fn a_subkey_counts_only_under_the_key_that_signed_it() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    with_gpg(
        &project,
        "gpg --quick-generate-key other ed25519 cert never; gpg --export other >primary
         gpg --quick-add-key $(fingerprint other) ed25519 sign never; gpg --export other >other.gpg
         tail -c +$(($(stat -c %s primary) + 1)) other.gpg >>keyring.gpg; sign -u other",
    );
    project.refuses("", &["keyring.gpg lacks"]);
    project.build("--set apt.keyring=other.gpg");
}

#[test]
fn keys_come_from_the_mirror_only_if_the_host_lacks_them_and_they_are_pinned() {
    require_mirror!();
    let project = Project::with_mirror(GREETING);
    change_key(&project);
    project.publish(
        "install -D keyring.gpg root/usr/share/keyrings/debian-archive-keyring.pgp
         package debian-archive-keyring 1",
    );
    let fingerprint = with_gpg(&project, "fingerprint 'test mirror'");
    let mirror = serve(project.path("mirror"));
    let lock = |flags: &str| {
        let mut command = project.command(crate::harness::OHPACK);
        command.env_remove("OHPACK_APT_KEYRING").env("APT_CONFIG", "apt.conf");
        command.env("OHPACK_APT_MIRROR", format!("http://{}", mirror.host));
        crate::harness::run(command.args(["lock", "--update"]).args(shlex::split(flags).unwrap()))
    };
    project.write("apt.conf", "Dir \"host\";");
    let hosts = "host/usr/share/keyrings/debian-archive-keyring.gpg";

    project.sh(&format!("install -D keyring.gpg {hosts}")).ok();
    lock("").ok();
    assert!(mirror.seen("GET", ".deb").is_empty());

    project.sh(&format!("cp earlier.gpg {hosts}")).ok();
    lock("").fails_with(&["is not pinned", &fingerprint, "`fingerprints`"]);

    let pinned = format!("--set \"apt.fingerprints=['{}']\"", fingerprint.to_lowercase());
    lock(&pinned).ok();
    let downloads = mirror.seen("GET", ".deb").len();
    project.sh("rm -r host").ok();
    lock(&pinned).ok();
    assert_eq!(mirror.seen("GET", ".deb").len(), downloads);
    lock("").fails_with(&["is not pinned"]);
}

#[test]
#[ignore = "slow"]
fn debians_own_keys_are_pinned() {
    crate::harness::require!("apt-get");
    let project = Project::new(GREETING.replace("greeting", "hello").as_str());
    project
        .sh(r#"mkdir -p host/etc; ln -s /etc/apt /etc/os-release host/etc; echo 'Dir "host";' >apt.conf
               mkdir -p host/usr/share; ln -s /usr/share/python-apt host/usr/share
               unset OHPACK_APT_MIRROR OHPACK_APT_KEYRING
               APT_CONFIG=apt.conf PATH=/nowhere $OHPACK lock -v"#)
        .exits(0)
        .says(&["taking the pinned keys out of debian-archive-keyring"]);
    assert_holds(&project.read("ohpack.lock"), "pool/main/h/hello/");
}

#[test]
fn each_repository_is_held_to_its_own_key() {
    require_mirror!();
    let (project, vendor) = (Project::with_mirror(""), Project::new(""));
    vendor.publish(
        "export SUITE=stable; greeting 3.0; package app 1 'Depends: greeting (>= 3), libc6'",
    );
    let (server, fingerprint) = (serve(vendor.path("")), {
        vendor.write("text", "");
        with_gpg(&vendor, "fingerprint 'test mirror'")
    });
    let url = format!("http://{}", server.host);
    project.recipe(&format!(
        "[apt]\npackages = ['app', 'greeting/vendor']\n[[apt.repository]]\nname = 'vendor'\nurl = '{url}/mirror'\n\
         suite = 'stable'\nkeyring = '{url}/keyring.gpg'\nfingerprints = ['{fingerprint}']"
    ));

    let set = "--set apt.repository.vendor";
    let others = format!("{set}.fingerprints=\"['{}']\"", "A".repeat(40));
    project.refuses(&others, &["repository vendor", "none of the pinned keys"]);
    project.refuses(&format!("{set}.fingerprints=[]"), &["needs `fingerprints`"]);
    project.refuses(&format!("{set}.fingerprints.0=A1B2C3D4"), &["40 or 64 hex digits"]);
    let distributions = format!("{set}.keyring=keyring.gpg {set}.fingerprints=[]");
    project.refuses(&distributions, &["repository vendor", "keyring.gpg lacks"]);

    project.ohpack("lock").ok();
    let lock = project.read("ohpack.lock");
    assert!(lock.contains("\"vendor:pool/stable/app_1_all.deb") && !lock.contains(&url), "{lock}");
    vendor.sh("rm -r keyring.gpg mirror/dists").ok();
    project.build("--locked");
    assert_eq!(project.cat(VERSION), "3.0\n");
}

#[test]
fn a_flat_repository_with_a_detached_signature_and_a_compressed_index_is_read() {
    require_mirror!();
    let project = Project::with_mirror(&format!(
        "{GREETING}apt.repository = [{{ name = 'flat', url = 'flat', suite = './', keyring = 'keyring.gpg' }}]"
    ));
    project.publish("greeting 4.0; mkdir flat; mv mirror/pool/trixie/greeting_4* flat");
    with_gpg(
        &project,
        r#"cd flat; dpkg-scanpackages . 2>/dev/null | xz >Packages.xz
           printf 'SHA256:\n %s 1 Packages.gz\n' $(printf 0%.0s {1..64}) >Release
           echo " $(sha256sum <Packages.xz | cut -c 1-64) $(stat -c %s Packages.xz) Packages.xz" >>Release
           gpg --armor --detach-sign --output Release.gpg Release"#,
    );
    project.build("");
    assert_eq!(project.cat(VERSION), "4.0\n");
}
