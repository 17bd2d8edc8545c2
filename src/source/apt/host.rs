//! What the host's own configuration says about mirrors and proxies. Nothing of it is changed.

use std::fs::read_to_string;
use std::process::Command;

use super::archive::Distribution;
use crate::support::platform::Arch;
use crate::support::program;

/// How the host reaches a mirror. What it fetches, and its hooks, are not carried over.
const NETWORK_SETTINGS: [&str; 6] = [
    "Acquire::http::",
    "Acquire::https::",
    "Acquire::Check-",
    "Acquire::Force",
    "Acquire::Max-",
    "Acquire::Min-",
];

pub struct Mirrors {
    pub main: String,
    pub security: Option<String>,
}

pub fn mirrors(distribution: Distribution, arch: Arch) -> Option<Mirrors> {
    // Ubuntu keeps arm64 in another archive than amd64.
    let serves = os_release("ID").as_deref() == Some(distribution.name())
        && (distribution == Distribution::Debian || arch == Arch::host());
    serves.then(from_sources).flatten().or_else(|| from_template(distribution, arch))
}

pub fn codename() -> Option<String> {
    os_release("VERSION_CODENAME")
}

pub fn knows_ubuntu_suite(name: &str) -> bool {
    let releases = read_to_string("/usr/share/distro-info/ubuntu.csv").unwrap_or_default();
    releases.lines().any(|line| line.split(',').nth(2) == Some(name))
        || os_release("UBUNTU_CODENAME").as_deref() == Some(name)
}

/// Lines of `apt.conf`.
pub fn network_settings() -> Vec<String> {
    let dump = program::output(Command::new("apt-config").arg("dump"), "").unwrap_or_default();
    let wanted = |line: &&str| NETWORK_SETTINGS.iter().any(|start| line.starts_with(start));
    dump.lines().filter(wanted).map(str::to_owned).collect()
}

/// Other vendors' repositories reuse the host's codename, but have no `-updates` or `-security`.
fn from_sources() -> Option<Mirrors> {
    let mut command = Command::new("apt-get");
    command.args([
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI) $(RELEASE)",
        "Component: main",
    ]);
    let listed = program::output(&mut command, "").ok()?;
    let find = |wanted: &dyn Fn(&str) -> bool| {
        let mut sources = listed.lines().filter_map(|line| line.split_once(' '));
        sources.find(|(_, release)| wanted(release)).and_then(|(url, _)| through_list(url))
    };

    let own = [
        codename().unwrap_or_default(),
        "stable".into(),
        "testing".into(),
        "unstable".into(),
        "sid".into(),
    ];
    let main = find(&|it| it.ends_with("-updates"))
        .or_else(|| own.iter().find_map(|name| find(&|it| it == name)))?;
    Some(Mirrors { main, security: find(&|it| it.ends_with("-security")) })
}

/// Cloud images name a file that lists mirrors.
fn through_list(url: &str) -> Option<String> {
    let Some(path) = url.strip_prefix("mirror+file:") else { return Some(with_slash(url)) };
    let list = read_to_string(path.trim_end_matches('/')).ok()?;
    list.lines()
        .filter(|line| !line.starts_with('#'))
        .find_map(|line| line.split_whitespace().next())
        .map(with_slash)
}

/// python-apt-common's templates name each distribution's own archive.
fn from_template(distribution: Distribution, arch: Arch) -> Option<Mirrors> {
    let file = if distribution == Distribution::Debian { "Debian" } else { "Ubuntu" };
    let template = read_to_string(format!("/usr/share/python-apt/templates/{file}.info")).ok()?;
    let base = |stanza: &str| {
        let field = |name: &str| stanza.lines().find_map(|line| line.strip_prefix(name));
        field(&format!("BaseURI-{arch}: ")).or_else(|| field("BaseURI: ")).map(with_slash)
    };
    Some(Mirrors { main: template.split("\n\n").find_map(base)?, security: None })
}

fn os_release(key: &str) -> Option<String> {
    let text = read_to_string("/etc/os-release").ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
    Some(value.trim_matches('"').to_owned())
}

fn with_slash(url: &str) -> String {
    format!("{}/", url.trim().trim_end_matches('/'))
}
