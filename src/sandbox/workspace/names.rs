//! What containers, volumes, labels and tunnels are called.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use jiff::Timestamp;

use super::repo::{Repo, is_name_character};
use super::{CODEX_HOME, HOME, WORK};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};

pub mod label {
    pub const WORKSPACE: &str = "codex-kit.workspace";
    pub const CREATED_AT: &str = "codex-kit.created-at";
    pub const REPO: &str = "codex-kit.repo";
    /// Tells `a`'s workspaces from those of `a-b`, whose names also start with `a-`.
    pub const PREFIX: &str = "dev.ohpack.workspace.prefix";
}

/// Keeps a volume's name within the 255 bytes of a file name.
const MAX_NAME: usize = 230;
const MAX_TUNNEL_NAME: usize = 20;

/// Each volume of a container, and where it is mounted.
pub fn volumes(container: &str) -> [(String, &'static str); 3] {
    [("work", WORK), ("home", HOME), ("codex-home", CODEX_HOME)]
        .map(|(suffix, target)| (format!("{container}-{suffix}"), target))
}

fn check_name(name: &str) -> Result<()> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.chars().all(is_name_character) && name.len() <= MAX_NAME {
        return Ok(());
    }
    Err(error!(Usage, "{name:?} cannot name a workspace")
        .help(format!("use up to {MAX_NAME} letters, digits and _ . -, the first not a symbol")))
}

pub struct Prefix(String);

impl Prefix {
    /// Adds the prefix to a name that lacks it.
    pub fn complete(&self, name: &str) -> Result<String> {
        let name = self.strip(name).unwrap_or(name);
        let complete = format!("{self}-{name}");
        if name.is_empty() { check_name(name) } else { check_name(&complete) }.map(|()| complete)
    }

    pub fn name_for(&self, repo: &Repo, time: Timestamp) -> Result<String> {
        let slug = format!("{}-{}", repo.owner, repo.name).to_ascii_lowercase();
        let name = format!("{self}-{slug}-{}", time.strftime("%Y%m%d-%H%M%S"));
        check_name(&name).map(|()| name)
    }

    /// Whether a container or volume with this name and these labels is ours to touch.
    pub fn owns(&self, name: &str, labels: &HashMap<String, String>) -> bool {
        self.strip(name).is_some()
            && labels.get(label::WORKSPACE).is_some_and(|value| value == "1")
            && labels.get(label::PREFIX).is_none_or(|prefix| *prefix == self.0)
    }

    fn strip<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.0)?.strip_prefix('-')
    }
}

impl FromStr for Prefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_name(text).map(|()| Self(text.to_owned()))
    }
}

impl Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone)]
pub struct TunnelName(String);

impl TunnelName {
    /// The container's name without prefix and time, shortened with a hash if need be.
    pub(super) fn derive(prefix: &Prefix, container: &str) -> Self {
        let name = hyphenated(without_time(prefix.strip(container).unwrap_or(container)));
        if name.len() <= MAX_TUNNEL_NAME {
            return Self(if name.is_empty() { "ws".to_owned() } else { name });
        }
        let start = name[..MAX_TUNNEL_NAME - 5].trim_end_matches('-');
        Self(format!("{start}-{}", &Digest::of(container).hex()[..4]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TunnelName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = hyphenated(text);
        if name.is_empty() || name.len() > MAX_TUNNEL_NAME {
            return Err(error!(
                Usage,
                "a tunnel's name has 1 to {MAX_TUNNEL_NAME} letters, digits and hyphens"
            ));
        }
        Ok(Self(name))
    }
}

/// Lowercase words joined by single hyphens, which is all that the tunnel service takes.
fn hyphenated(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn without_time(name: &str) -> &str {
    let digits =
        |text: &str, count| text.len() == count && text.bytes().all(|b| b.is_ascii_digit());
    match name.rsplitn(3, '-').collect::<Vec<_>>()[..] {
        [time, date, rest] if digits(date, 8) && digits(time, 6) => rest,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix() -> Prefix {
        "ws".parse().unwrap()
    }

    #[test]
    fn a_missing_prefix_is_added_and_a_path_is_no_name() {
        assert_eq!(prefix().complete("demo").unwrap(), "ws-demo");
        assert_eq!(prefix().complete("ws-demo").unwrap(), "ws-demo");
        assert_eq!(prefix().complete("wsdemo").unwrap(), "ws-wsdemo");
        for name in ["", "ws-", "../other", "a b", "a?force=1", &"a".repeat(300)] {
            assert!(prefix().complete(name).is_err(), "{name}");
        }
    }

    #[test]
    fn ownership_takes_both_label_and_prefix() {
        let mut labels = HashMap::new();
        assert!(!prefix().owns("ws-a", &labels));

        labels.insert(label::WORKSPACE.to_owned(), "1".to_owned());
        assert!(prefix().owns("ws-a", &labels) && !prefix().owns("wsa", &labels));

        labels.insert(label::PREFIX.to_owned(), "ws-team".to_owned());
        assert!(!prefix().owns("ws-team-a", &labels));
    }

    #[test]
    fn a_default_tunnel_name_drops_prefix_and_time_and_fits_in_twenty() {
        let derive = |container| TunnelName::derive(&prefix(), container).0;
        assert_eq!(derive("ws-octo-my.app-20260102-030405"), "octo-my-app");

        let long = derive("ws-organisation-repository-20260102-030405");
        assert_eq!((long.len(), &long[..16]), (20, "organisation-re-"));
        assert_ne!(long, derive("ws-organisation-repository-20260102-030406"));
    }
}
