//! Names of images in registries and engines, by Docker's rules.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};

const DEFAULT_REGISTRY: &str = "docker.io";
const OFFICIAL_IMAGES: &str = "library/";
const PUNCTUATION: &str = "._-/:[]";
const MAX_PATH: usize = 255;
const MAX_TAG: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Repository {
    /// The host, with its port if it has one.
    pub registry: String,
    pub path: String,
}

impl Repository {
    pub fn at(&self, digest: Digest) -> Name {
        Name { repository: self.clone(), tag: None, digest: Some(digest) }
    }

    pub fn tagged(&self, tag: &str) -> Name {
        Name { repository: self.clone(), tag: Some(tag.to_owned()), digest: None }
    }

    /// With the registry and all of the path, even where they are implied.
    pub fn qualified(&self) -> String {
        format!("{}/{}", self.registry, self.path)
    }

    pub fn is_on_default_registry(&self) -> bool {
        self.registry == DEFAULT_REGISTRY
    }

    /// The path as people write it: without the `library/` that official images imply.
    pub fn short_path(&self) -> &str {
        let official = self.path.strip_prefix(OFFICIAL_IMAGES);
        official
            .filter(|rest| self.is_on_default_registry() && !rest.contains('/'))
            .unwrap_or(&self.path)
    }
}

impl Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let starts_like_host = self.path.split_once('/').is_some_and(|(first, _)| is_host(first));
        if !self.is_on_default_registry() || starts_like_host {
            write!(formatter, "{}/", self.registry)?;
        }
        formatter.write_str(self.short_path())
    }
}

/// Two spellings of one name compare equal: a name with neither tag nor digest gets `latest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub repository: Repository,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Name {
    /// As [`Repository::qualified`], with the tag and the digest.
    pub fn qualified(&self) -> String {
        self.repository.qualified() + &self.suffix()
    }

    fn suffix(&self) -> String {
        let tag = self.tag.iter().map(|tag| format!(":{tag}"));
        tag.chain(self.digest.map(|digest| format!("@{digest}"))).collect()
    }

    pub fn is_valid_tag(tag: &str) -> bool {
        let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        tag.len() <= MAX_TAG
            && tag.starts_with(word)
            && tag.chars().all(|c| word(c) || c == '.' || c == '-')
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let shown = crate::support::redact::without_credentials(text);
        let invalid = |fault: &str| error!(Usage, "{shown:?} is not an image name: {fault}");
        if text.contains("://") {
            return Err(invalid("it has no scheme, as in registry.example/team/image:tag"));
        }

        let (rest, digest) = match text.split_once('@') {
            Some((_, after)) if after.contains('/') => {
                return Err(error!(Usage, "an image name cannot hold credentials")
                    .help("log in with `docker login` or `podman login`"));
            }
            Some((rest, digest)) => {
                (rest, Some(digest.parse().map_err(|_| invalid("a digest is sha256:HEX"))?))
            }
            None => (text, None),
        };
        if let Some(stray) =
            rest.chars().find(|&c| !c.is_ascii_alphanumeric() && !PUNCTUATION.contains(c))
        {
            return Err(invalid(&format!("it holds {stray:?}")));
        }
        let (rest, tag) = match rest.rsplit_once(':') {
            Some((rest, tag)) if !tag.contains('/') => (rest, Some(tag)),
            _ => (rest, digest.is_none().then_some("latest")),
        };
        if !tag.is_none_or(Self::is_valid_tag) {
            return Err(invalid("a tag has up to 128 letters, digits, and _ . -"));
        }

        let repository = split_repository(rest);
        if !is_valid_host(&repository.registry) {
            return Err(invalid("its registry is not a host name with an optional port"));
        }
        if repository.path.len() > MAX_PATH || !repository.path.split('/').all(is_valid_component) {
            return Err(invalid(
                "a repository has lowercase letters and digits, joined by . _ - /",
            ));
        }
        Ok(Self { repository, tag: tag.map(str::to_owned), digest })
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.repository, self.suffix())
    }
}

fn split_repository(text: &str) -> Repository {
    let (registry, path) = match text.split_once('/') {
        Some((host, path)) if is_host(host) => (host.to_ascii_lowercase(), path),
        _ => (DEFAULT_REGISTRY.to_owned(), text),
    };
    if registry.strip_prefix("index.").unwrap_or(&registry) != DEFAULT_REGISTRY {
        return Repository { registry, path: path.to_owned() };
    }

    let implied = if path.contains('/') { "" } else { OFFICIAL_IMAGES };
    Repository { registry: DEFAULT_REGISTRY.to_owned(), path: format!("{implied}{path}") }
}

/// Whether the first part of a name is a registry, and not the start of a path.
fn is_host(first: &str) -> bool {
    first.contains(['.', ':']) || first == "localhost"
}

fn is_valid_host(host: &str) -> bool {
    host.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
        && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        && url::Url::parse(&format!("https://{host}")).is_ok()
}

fn is_valid_component(component: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.chars().all(|c| c == '-');
    component.starts_with(alphanumeric)
        && component.ends_with(alphanumeric)
        && component.split(alphanumeric).all(is_separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_are_equal() {
        let short: Name = "alpine".parse().unwrap();
        assert_eq!(short, format!("{DEFAULT_REGISTRY}/library/alpine:latest").parse().unwrap());
        assert_eq!(short.to_string(), "alpine:latest");

        let local: Name = "localhost:5000/a/b__c".parse().unwrap();
        assert_eq!(
            (&*local.repository.registry, &*local.repository.path),
            ("localhost:5000", "a/b__c")
        );
    }

    #[test]
    fn a_name_prints_as_one_that_leads_to_the_same_registry() {
        let default = DEFAULT_REGISTRY;
        let shouted = format!("{}/a", default.to_uppercase());
        for text in [format!("{default}/a.test/b"), format!("{default}/localhost/b"), shouted] {
            let name: Name = text.parse().unwrap();
            assert_eq!(name.to_string().parse::<Name>().unwrap(), name);
        }
    }

    #[test]
    fn what_a_spreadsheet_or_a_web_page_added_to_a_name_is_named() {
        for (text, stray) in [("a:1,", "','"), ("a:1\tb", r"'\t'"), ("a\u{200b}", r"'\u{200b}'")] {
            let error = text.parse::<Name>().unwrap_err();
            assert!(error.to_string().ends_with(&format!("it holds {stray}")), "{error}");
        }
    }

    #[test]
    fn malformed_names_are_refused_without_repeating_a_password() {
        for text in ["", "Upper", "a//b", "a:", "a:-x", "a@sha256:12", "me:secret@host/a", "../a"] {
            let error = text.parse::<Name>().unwrap_err();
            assert!(!error.to_string().contains("secret"));
        }
    }
}
