//! Which suite a recipe means, where its mirrors are, and who signs them.

use std::path::{Path, PathBuf};

use super::host::{self, Mirrors};
use crate::recipe::Recipe;
use crate::recipe::document::Apt;
use crate::source::settings::AptSettings;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const DEFAULT_SUITE: &str = "trixie";
const UBUNTU_SUITES: [&str; 8] =
    ["bionic", "focal", "jammy", "noble", "oracular", "plucky", "questing", "resolute"];

#[derive(Clone, Copy, PartialEq)]
pub enum Distribution {
    Debian,
    Ubuntu,
}

impl Distribution {
    pub fn name(self) -> &'static str {
        match self {
            Self::Debian => "debian",
            Self::Ubuntu => "ubuntu",
        }
    }

    /// What has its keyring on the other distribution.
    pub fn keyring_package(self) -> String {
        format!("{}-archive-keyring", self.name())
    }

    fn keyring(self) -> PathBuf {
        format!("/usr/share/keyrings/{}.gpg", self.keyring_package()).into()
    }
}

pub struct Suite {
    pub name: String,
    pub distribution: Distribution,
    pub components: Vec<String>,
}

impl Suite {
    pub fn of(recipe: &Recipe) -> Self {
        let name = recipe.value(|it| &it.apt.suite).unwrap_or(DEFAULT_SUITE.into());
        let (distribution, components) =
            if UBUNTU_SUITES.contains(&&*name) || host::knows_ubuntu_suite(&name) {
                (Distribution::Ubuntu, vec!["main".into(), "universe".into()])
            } else {
                (Distribution::Debian, vec!["main".into()])
            };
        Self {
            name,
            distribution,
            components: recipe.value(|it| &it.apt.components).unwrap_or(components),
        }
    }
}

/// The default suite if this host can reach and verify it, and otherwise the host's own.
pub fn reachable_suite(settings: &AptSettings) -> String {
    let has_debian = Distribution::Debian.keyring().exists()
        && (settings.mirror.is_some()
            || host::mirrors(Distribution::Debian, Arch::host()).is_some());
    host::codename().filter(|_| !has_debian).unwrap_or(DEFAULT_SUITE.into())
}

/// Its URLs end in a slash, and may hold credentials.
pub struct Archive {
    pub suite: Suite,
    pub arch: Arch,
    pub mirror: String,
    pub security: String,
    /// Whether the security suite should be there. A mirror of the user's own need not have one.
    pub expects_security: bool,
    pub snapshots: Vec<String>,
    pub keyring: PathBuf,
}

impl Archive {
    pub fn of(recipe: &Recipe, arch: Arch, settings: &AptSettings) -> Result<Self> {
        let suite = Suite::of(recipe);
        let setting = |key: fn(&Apt) -> &Option<String>, given: &Option<String>| {
            let in_recipe =
                recipe.last(|it| key(&it.apt).clone()).map(|(it, text)| (it.directory(), text));
            in_recipe.or_else(|| Some((Path::new(""), given.clone()?)))
        };

        let chosen = setting(|apt| &apt.mirror, &settings.mirror).map(|(at, text)| url(at, &text));
        let expects_security = chosen.is_none() && !["sid", "unstable"].contains(&&*suite.name);
        let Mirrors { main: mirror, security } = match chosen {
            Some(main) => Mirrors { main: main?, security: None },
            None => host::mirrors(suite.distribution, arch).ok_or_else(|| {
                error!(Source, "this host names no mirror of {} for {arch}", suite.distribution.name()).help(
                    "set `mirror` under [apt] or OHPACK_APT_MIRROR, or install python-apt-common, \
                     which names one; a host without apt can take a built toolbox with [[from_image]]",
                )
            })?,
        };
        let security = match setting(|apt| &apt.security_mirror, &settings.security_mirror) {
            Some((at, text)) => url(at, &text)?,
            None => security.unwrap_or_else(|| security_beside(&mirror)),
        };

        let (at, snapshots) = setting(|apt| &apt.snapshot, &settings.snapshot)
            .unwrap_or((Path::new(""), String::new()));
        let snapshots =
            snapshots.split_whitespace().map(|text| url(at, text)).collect::<Result<_>>()?;
        let keyring =
            setting(|apt| &apt.keyring, &settings.keyring).map(|(at, text)| at.join(text));
        let keyring = std::path::absolute(keyring.unwrap_or(suite.distribution.keyring()))?;
        Ok(Self { suite, arch, mirror, security, expects_security, snapshots, keyring })
    }

    /// The suite itself, its updates and its security fixes, each with its mirror.
    pub fn pockets(&self) -> Vec<(&str, String)> {
        let name = &self.suite.name;
        let security =
            if name == "buster" { format!("{name}/updates") } else { format!("{name}-security") };
        vec![
            (&self.mirror, name.clone()),
            (&self.mirror, format!("{name}-updates")),
            (&self.security, security),
        ]
    }

    /// Where a package may be, likeliest first.
    pub fn places(&self, path: &str) -> Vec<&str> {
        let mut places = vec![&*self.mirror, &*self.security];
        if path.starts_with("pool/updates/") {
            places.reverse();
        }
        places.dedup();
        places.extend(self.snapshots.iter().map(String::as_str));
        places
    }
}

/// Debian's fixes are an archive of their own, which mirrors keep next to the main one.
fn security_beside(mirror: &str) -> String {
    mirror
        .strip_suffix("/debian/")
        .map_or(mirror.to_owned(), |site| format!("{site}/debian-security/"))
}

fn url(directory: &Path, text: &str) -> Result<String> {
    let url = match url::Url::parse(text) {
        Ok(url) => Some(url),
        Err(_) if text.contains("://") => None,
        Err(_) => directory
            .join(text)
            .canonicalize()
            .ok()
            .and_then(|it| url::Url::from_directory_path(it).ok()),
    };
    let shown = || crate::support::redact::without_credentials(text);
    let url = url
        .ok_or_else(|| error!(Recipe, "the mirror {} is neither a URL nor a directory", shown()))?;
    Ok(format!("{}/", url.as_str().trim_end_matches('/')))
}
