//! Which suite a recipe means, and where its mirrors are.

use std::path::{Path, PathBuf};

use url::Url;

use super::distribution::{self, Distribution};
use super::host::{Host, Mirrors};
use crate::recipe::Recipe;
use crate::recipe::document::Apt;
use crate::source::settings::AptSettings;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;

pub const DEFAULT_SUITE: &str = "trixie";

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub distribution: Distribution,
    pub components: Vec<String>,
}

impl Suite {
    pub fn of(recipe: &Recipe, host: &Host) -> Self {
        let name = recipe.value(|it| &it.apt.suite);
        let usual = Self::named(name.as_deref().unwrap_or(DEFAULT_SUITE), host);
        Self {
            components: recipe.value(|it| &it.apt.components).unwrap_or(usual.components),
            ..usual
        }
    }

    pub fn named(name: &str, host: &Host) -> Self {
        let (distribution, components) =
            if distribution::is_ubuntu_suite(name) || host.knows_ubuntu_suite(name) {
                (Distribution::Ubuntu, vec!["main".into(), "universe".into()])
            } else {
                (Distribution::Debian, vec!["main".into()])
            };
        Self { name: name.into(), distribution, components }
    }

    pub fn updates(&self) -> String {
        format!("{}-updates", self.name)
    }

    pub fn security(&self) -> String {
        format!("{}{}", self.name, if self.name == "buster" { "/updates" } else { "-security" })
    }
}

/// What the user has chosen in place of the host's own.
pub struct Choices {
    mirrors: Vec<String>,
    security: Vec<String>,
    snapshots: Vec<String>,
    pub keyring: Option<PathBuf>,
}

impl Choices {
    /// The recipe's keys, and the settings where it has none.
    pub fn of(recipe: Option<&Recipe>, settings: &AptSettings) -> Result<Self> {
        let chosen = |key: fn(&Apt) -> &Option<String>, setting: &Option<String>| {
            let in_recipe = recipe.and_then(|recipe| recipe.last(|it| key(&it.apt).clone()));
            let in_recipe = in_recipe.map(|(fragment, text)| (fragment.directory(), text));
            in_recipe.or_else(|| Some((Path::new(""), setting.clone()?)))
        };
        let list =
            |key, setting| chosen(key, setting).map_or(Ok(Vec::new()), |(at, it)| urls(at, &it));

        let keyring = chosen(|apt| &apt.keyring, &settings.keyring);
        Ok(Self {
            mirrors: list(|apt| &apt.mirror, &settings.mirror)?,
            security: list(|apt| &apt.security_mirror, &settings.security_mirror)?,
            snapshots: list(|apt| &apt.snapshot, &settings.snapshot)?,
            keyring: keyring.map(|(at, text)| std::path::absolute(at.join(text))).transpose()?,
        })
    }
}

/// Its URLs end in a slash, and may hold credentials.
pub struct Archive {
    pub suite: Suite,
    pub arch: Arch,
    /// In the order in which they are tried, and never empty.
    pub mirrors: Vec<String>,
    /// Those that are named. Where none is, each mirror's own serves.
    security: Vec<String>,
    /// Whether the security suite should be there. A mirror of the user's own need not have one.
    pub expects_security: bool,
    pub snapshots: Vec<String>,
}

impl Archive {
    pub fn new(suite: &Suite, arch: Arch, choices: &Choices, host: &Host) -> Result<Self> {
        let is_hosts = choices.mirrors.is_empty();
        let Mirrors { main, mut security } = match is_hosts {
            true => host.mirrors(suite.distribution, arch),
            false => Mirrors { main: choices.mirrors.clone(), security: Vec::new() },
        };
        if main.is_empty() {
            let distribution = suite.distribution.name();
            return Err(error!(Source, "this host names no mirror of {distribution} for {arch}").help(format!(
                "add the line `mirror = \"https://HOST/{distribution}\"` under [apt], with any of \
                 the distribution's mirrors, or set OHPACK_APT_MIRROR"
            )));
        }

        if choices.security.is_empty() {
            security.extend(main.iter().map(|mirror| security_beside(mirror)).filter(|_| is_hosts));
        } else {
            security = choices.security.clone();
        }
        Ok(Self {
            suite: suite.clone(),
            arch,
            mirrors: distinct(main),
            security: distinct(security),
            expects_security: (is_hosts || !choices.security.is_empty())
                && !["sid", "unstable"].contains(&&*suite.name),
            snapshots: choices.snapshots.clone(),
        })
    }

    pub fn names_security_mirrors(&self) -> bool {
        !self.security.is_empty()
    }

    /// Where the fixes that go with `mirror` may be, likeliest first.
    pub fn security_for(&self, mirror: &str) -> Vec<String> {
        if self.security.is_empty() { vec![security_beside(mirror)] } else { self.security.clone() }
    }

    pub fn security_mirrors(&self) -> Vec<String> {
        distinct(self.mirrors.iter().flat_map(|mirror| self.security_for(mirror)))
    }
}

/// The first of each, in their order.
pub fn distinct(urls: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    urls.into_iter().filter(|url| seen.insert(url.clone())).collect()
}

/// Debian's fixes are an archive of their own, which mirrors keep next to the main one.
fn security_beside(mirror: &str) -> String {
    mirror
        .strip_suffix("/debian/")
        .map_or(mirror.to_owned(), |site| format!("{site}/debian-security/"))
}

/// Several are separated by spaces, unless the whole is the name of a directory.
pub fn urls(directory: &Path, text: &str) -> Result<Vec<String>> {
    let whole = directory.join(text.strip_prefix("file://").unwrap_or(text));
    match !text.is_empty() && whole.is_dir() {
        true => Ok(vec![url(directory, text)?]),
        false => text.split_whitespace().map(|word| url(directory, word)).collect(),
    }
}

fn url(directory: &Path, text: &str) -> Result<String> {
    let of_directory = || Url::from_directory_path(directory.join(text).canonicalize().ok()?).ok();
    let url = Url::parse(text).ok().or_else(of_directory).ok_or_else(|| {
        error!(Recipe, "the mirror {} is neither a URL nor a directory", without_credentials(text))
    })?;
    Ok(format!("{}/", url.as_str().trim_end_matches('/')))
}
