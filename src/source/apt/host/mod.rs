//! What the host's own configuration says about mirrors, keys and proxies. Nothing of it is changed.

mod config;
mod sources;

use std::path::PathBuf;

use crate::source::netrc;
pub use crate::source::netrc::Login;
pub use config::Config;

use super::distribution::Distribution;
use crate::source::settings::AptSettings;
use crate::support::platform::Arch;
use sources::Listed;

/// What Debian's sources may say in place of a codename.
const DEBIAN_ALIASES: [&str; 4] = ["stable", "testing", "unstable", "sid"];

/// By default, this one without its `apt.conf`.
#[derive(Default)]
pub struct Host {
    pub config: Config,
}

/// URLs that end in a slash, in the order in which to try them.
#[derive(Default)]
pub struct Mirrors {
    pub main: Vec<String>,
    pub security: Vec<String>,
}

impl Host {
    pub fn of(settings: &AptSettings) -> Self {
        Self { config: Config::read(settings.config.as_deref()) }
    }

    pub fn logins(&self) -> Vec<Login> {
        let more = config::parts(&self.config.place("netrcparts", "auth.conf.d"), &["conf"]);
        let files = [self.config.place("netrc", "auth.conf")].into_iter().chain(more);
        files.flat_map(|path| netrc::parse(&config::read(&path))).collect()
    }

    /// The release whose packages it runs. Mint and its like have a codename of their own, and
    /// name that release beside it.
    pub fn release(&self) -> Option<(Distribution, String)> {
        let named = |distribution: Distribution, key: &str| {
            let is_itself = self.os_release("ID").is_some_and(|id| id == distribution.name());
            let own = || self.os_release("VERSION_CODENAME").filter(|_| is_itself);
            Some((distribution, self.os_release(key).or_else(own)?))
        };
        named(Distribution::Ubuntu, "UBUNTU_CODENAME")
            .or_else(|| named(Distribution::Debian, "DEBIAN_CODENAME"))
    }

    /// Those in its sources, and then the distribution's own archive.
    pub fn mirrors(&self, distribution: Distribution, arch: Arch) -> Mirrors {
        let own = self.release().filter(|(it, _)| *it == distribution).map(|(_, name)| name);
        let is_itself = self.os_release("ID").is_some_and(|id| id == distribution.name());

        let mut mirrors = Mirrors::default();
        if own.is_some() || is_itself {
            let aliases = DEBIAN_ALIASES.iter().filter(|_| distribution == Distribution::Debian);
            let names: Vec<&str> = own.as_deref().into_iter().chain(aliases.copied()).collect();
            mirrors = self.choose(&self.sources(distribution, arch), &names);
        }
        mirrors.main.extend(self.template_mirror(distribution, arch));
        mirrors
    }

    pub fn keyring(&self, distribution: Distribution) -> PathBuf {
        let name = distribution.name();
        self.config.root().join(format!("usr/share/keyrings/{name}-archive-keyring.gpg"))
    }

    pub fn knows_ubuntu_suite(&self, name: &str) -> bool {
        let releases = self.read("usr/share/distro-info/ubuntu.csv");
        releases.lines().any(|line| line.split(',').nth(2) == Some(name))
            || self.release() == Some((Distribution::Ubuntu, name.into()))
    }

    /// A mirror of the distribution has a suite and its updates. Other vendors' repositories reuse
    /// the host's codename, one of `names`, but have no updates.
    fn choose(&self, sources: &[Listed], names: &[&str]) -> Mirrors {
        let has =
            |url: &str, suite: &str| sources.iter().any(|it| it.url == url && it.suite == suite);
        let urls = |wanted: &dyn Fn(&Listed) -> bool| -> Vec<String> {
            sources
                .iter()
                .filter(|it| wanted(it))
                .flat_map(|it| self.through_list(&it.url))
                .collect()
        };

        let mut main = urls(&|it| has(&it.url, &format!("{}-updates", it.suite)));
        if main.is_empty() {
            let mut by_name = names.iter().map(|name| urls(&|it| it.suite == *name));
            main = by_name.find(|urls| !urls.is_empty()).unwrap_or_default();
        }
        let is_listed = |suite: &str| sources.iter().any(|it| it.suite == suite);
        let security = urls(&|it| it.suite.strip_suffix("-security").is_some_and(is_listed));
        Mirrors { main, security }
    }

    fn sources(&self, distribution: Distribution, arch: Arch) -> Vec<Listed> {
        // Ubuntu keeps arm64 in another archive than amd64.
        let has_arch = |it: &Listed| match &it.arches[..] {
            _ if distribution == Distribution::Debian => true,
            [] => arch == Arch::host(),
            arches => arches.iter().any(|it| it == arch.name()),
        };
        let is_usable = |it: &Listed| !it.url.starts_with("cdrom:") && !is_ubuntu_pro(&it.url);
        let usable = sources::all(&self.config).into_iter().filter(is_usable).filter(has_arch);
        usable.map(|it| Listed { url: with_slash(&it.url), ..it }).collect()
    }

    /// Cloud images name a file that lists mirrors.
    fn through_list(&self, url: &str) -> Vec<String> {
        let Some(path) = url.strip_prefix("mirror+file:") else { return vec![with_slash(url)] };
        let list = self.read(path.trim_matches('/'));
        let entries = list.lines().filter_map(|line| line.split_whitespace().next());
        entries.filter(|it| !it.starts_with('#')).map(with_slash).collect()
    }

    /// python-apt-common's templates name each distribution's own archive.
    fn template_mirror(&self, distribution: Distribution, arch: Arch) -> Option<String> {
        let file = if distribution == Distribution::Debian { "Debian" } else { "Ubuntu" };
        let base = |stanza: &str| {
            let field = |name: &str| stanza.lines().find_map(|line| line.strip_prefix(name));
            field(&format!("BaseURI-{arch}: ")).or_else(|| field("BaseURI: ")).map(with_slash)
        };
        self.read(&format!("usr/share/python-apt/templates/{file}.info"))
            .split("\n\n")
            .find_map(base)
    }

    fn os_release(&self, key: &str) -> Option<String> {
        let text = self.read("etc/os-release");
        let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
    }

    /// Empty for a file that is not there.
    fn read(&self, path: &str) -> String {
        config::read(&self.config.root().join(path))
    }
}

/// Its archives need a login that only root can read, and some reuse the release's suite names.
fn is_ubuntu_pro(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(|it| it.starts_with("esm.")))
}

fn with_slash(url: &str) -> String {
    format!("{}/", url.trim().trim_end_matches('/'))
}
