//! Repositories as people spell them, and the one host that may see the token.

use std::fmt::{self, Display};
use std::str::FromStr;

use url::Url;

use super::WORK;
use crate::support::error::{Error, Result, error};

pub const PUBLIC_HOST: &str = "github.com";

/// `GITHUB_HOST`: a host, with a port and a scheme if it needs them.
pub struct GitHost {
    url: Url,
    has_scheme: bool,
}

impl GitHost {
    /// The `scheme://host` forms under which this host is offered the token.
    pub fn origins(&self) -> Vec<String> {
        let mut origins = vec![origin(&self.url)];
        if !self.has_scheme && self.name() != PUBLIC_HOST {
            origins.push(format!("http://{}", self.authority()));
        }
        origins
    }

    pub fn authority(&self) -> &str {
        self.url.authority()
    }

    fn name(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }
}

impl FromStr for GitHost {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let has_scheme = text.contains("://");
        let url = web_url(&if has_scheme { text.to_owned() } else { format!("https://{text}") });
        let url = url.filter(|url| url.path() == "/" && !text.contains('@'));
        let malformed = || error!(Usage, "it must be HOST, HOST:PORT or http(s)://HOST[:PORT]");
        Ok(Self { url: url.ok_or_else(malformed)?, has_scheme })
    }
}

/// Holds no credentials, whatever the text that it came from did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    pub origin: String,
    pub owner: String,
    pub name: String,
}

impl Repo {
    /// A workspace has no SSH keys, so the SSH forms name the same repository over HTTPS.
    pub fn parse(text: &str, host: &GitHost) -> Result<Self> {
        let parse = || {
            let (origin, path) = locate(text.trim(), host)?;
            let (owner, name) = path.trim_matches('/').split_once('/')?;
            let name = name.strip_suffix(".git").unwrap_or(name);
            let repo = Self { origin, owner: owner.to_owned(), name: name.to_owned() };
            (is_component(owner) && is_component(name)).then_some(repo)
        };
        parse().ok_or_else(|| {
            // Whatever stands before an @, or after a ?, may be a secret.
            let shown = text.rsplit('@').next().and_then(|rest| rest.split('?').next());
            error!(Usage, "{:?} does not name a repository", shown.unwrap_or_default())
                .help("write OWNER/REPO, https://HOST/OWNER/REPO or git@HOST:OWNER/REPO")
        })
    }

    pub fn url(&self) -> String {
        format!("{}/{self}.git", self.origin)
    }

    /// Where a workspace keeps its checkout.
    pub fn path(&self) -> String {
        format!("{WORK}/{self}")
    }
}

impl Display for Repo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

/// Splits any spelling into a web origin and a path.
fn locate(text: &str, host: &GitHost) -> Option<(String, String)> {
    let over_ssh = |name: &str, path: &str| {
        let url = web_url(&format!("https://{name}"))?;
        let url = if url.host_str() == Some(host.name()) { &host.url } else { &url };
        Some((origin(url), path.to_owned()))
    };

    if text.starts_with("ssh://") {
        let url = Url::parse(text).ok()?;
        over_ssh(url.host_str()?, url.path())
    } else if text.contains("://") {
        web_url(text).map(|url| (origin(&url), url.path().to_owned()))
    } else if let Some((_user, rest)) = text.split_once('@') {
        rest.split_once(':').and_then(|(name, path)| over_ssh(name, path))
    } else {
        (!text.starts_with('/')).then(|| (origin(&host.url), text.to_owned()))
    }
}

fn web_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let is_plain = url.host_str()?.chars().all(|c| is_name_character(c) || "[:]".contains(c));
    is_plain.then_some(url)
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

fn is_component(text: &str) -> bool {
    !matches!(text, "" | "." | ".." | ".git") && text.chars().all(is_name_character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str, host: &str) -> Result<String> {
        Repo::parse(text, &host.parse()?).map(|repo| repo.url())
    }

    #[test]
    fn every_spelling_names_the_same_repository() {
        let spellings = [
            "o/r",
            "o/r.git",
            "https://git.test:8443/o/r/",
            "https://me:secret@GIT.test:8443/o/r.git",
            "git@git.test:o/r.git",
            "ssh://git@git.test:22/o/r",
        ];
        for text in spellings {
            assert_eq!(url(text, "git.test:8443").unwrap(), "https://git.test:8443/o/r.git");
        }
        assert_eq!(url("git@other.test:o/r", "git.test").unwrap(), "https://other.test/o/r.git");
        assert_eq!(url("o/r", "http://git.test/").unwrap(), "http://git.test/o/r.git");
    }

    #[test]
    fn other_text_is_refused_without_repeating_a_secret() {
        let texts = ["", "r", "/o/r", "../r", "o/..", "o/r/x", "o/$(r)", "file:///o/r"];
        for text in texts.into_iter().chain(["https://secret@git.test/o", "o/r?token=secret"]) {
            assert!(!url(text, "git.test").unwrap_err().to_string().contains("secret"), "{text}");
        }
    }

    #[test]
    fn plain_http_gets_the_token_only_where_the_host_allows_it() {
        let origins = |host: &str| host.parse::<GitHost>().unwrap().origins();
        assert_eq!(origins(PUBLIC_HOST), [format!("https://{PUBLIC_HOST}")]);
        assert_eq!(origins("https://git.test"), ["https://git.test"]);
        assert_eq!(origins("git.test:81"), ["https://git.test:81", "http://git.test:81"]);
    }
}
