//! Running git, with credentials kept off its command line.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::source::fetcher::Fetcher;
use crate::source::settings::Settings;
use crate::support::error::{Result, error};
use crate::support::program;
use crate::support::redact::without_credentials;
use crate::support::staging::StagedDir;
use crate::support::text::unescape_url;

/// Stands for the repository's URL, which git gets through its environment: it may hold a token.
const REMOTE: &str = "recipe";

const FETCH_ALL: [&str; 5] =
    ["fetch", "--quiet", REMOTE, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"];

/// The host's settings may say how to reach a server, but not what a checkout looks like.
const FIXED_CONFIG: [(&str, &str); 9] = [
    ("core.autocrlf", "false"),
    ("core.symlinks", "true"),
    ("core.hooksPath", "/dev/null"),
    ("core.eol", "lf"),
    ("core.attributesFile", "/dev/null"),
    ("core.splitIndex", "false"),
    ("feature.manyFiles", "false"),
    ("index.version", "2"),
    ("pack.indexVersion", "2"),
];

/// A repository in a scratch directory, with one remote.
pub struct WorkTree<'a> {
    url: &'a str,
    settings: &'a Settings,
    directory: StagedDir,
}

impl<'a> WorkTree<'a> {
    pub fn empty(url: &'a str, fetcher: Fetcher<'a>) -> Result<Self> {
        let work = Self { url, settings: fetcher.settings, directory: fetcher.store().scratch()? };
        work.git(&["init", "--quiet", "--template=", "--object-format=sha1"])?;
        Ok(work)
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn commit_of(&self, reference: &str) -> Result<String> {
        let listed = self.git(&["ls-remote", REMOTE, reference, &format!("{reference}^{{}}")])?;
        let find = |name: &str| {
            let name = name.replace("{r}", reference);
            listed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'))
        };
        let names = ["{r}^{}", "{r}", "refs/tags/{r}^{}", "refs/tags/{r}", "refs/heads/{r}"];
        let commit = names.into_iter().find_map(find).map(str::to_owned);

        commit.or_else(|| self.expand_abbreviation(reference)).ok_or_else(|| {
            let url = without_credentials(self.url);
            error!(NotFound, "{url} has no branch, tag or commit called {reference}")
                .help("check `ref`")
        })
    }

    /// Only the history can tell what an abbreviated commit stands for.
    fn expand_abbreviation(&self, reference: &str) -> Option<String> {
        if reference.len() < 7 || !reference.chars().all(|c| c.is_ascii_hexdigit()) {
            return None;
        }
        self.git(&FETCH_ALL).ok()?;
        let commit = self.git(&["rev-parse", "--verify", &format!("{reference}^{{commit}}")]);
        Some(commit.ok()?.trim().to_owned())
    }

    pub fn check_out(&self, commit: &str) -> Result<()> {
        // Not every server hands out a commit by its name alone.
        self.git(&["fetch", "--quiet", "--depth=1", REMOTE, commit])
            .or_else(|_| self.git(&FETCH_ALL))?;
        self.git(&["cat-file", "-e", commit]).map_err(|_| {
            error!(NotFound, "{} has no commit {commit}", without_credentials(self.url))
                .help("check `ref`; if the commit is a lock's, run `ohpack lock --update`")
        })?;

        // The host's filters, such as git-lfs, would make the files depend on the host.
        fs_err::create_dir_all(self.directory.join(".git/info"))?;
        fs_err::write(self.directory.join(".git/info/attributes"), "* -filter\n")?;
        self.git(&["checkout", "--quiet", "--detach", commit]).map(drop)
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut config = vec![(format!("remote.{REMOTE}.url"), without_credentials(self.url))];
        config.extend(FIXED_CONFIG.map(|(key, value)| (key.to_owned(), value.to_owned())));
        config.extend(authorizations([self.url]));

        let mut command = Command::new("git");
        configure(command.current_dir(self.path()).args(arguments), config, self.settings);
        program::output(&mut command, "install git")
    }
}

pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|c| c.is_ascii_hexdigit())
}

/// Gives `config` to every git that `command` starts.
pub fn configure(command: &mut Command, config: Vec<(String, String)>, settings: &Settings) {
    command.env("GIT_TERMINAL_PROMPT", "0");
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(inherited);
    }
    let given = settings.git_config_count;
    command.env("GIT_CONFIG_COUNT", (given + config.len()).to_string());
    for (index, (key, value)) in (given..).zip(config) {
        command
            .env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
}

/// git would hand a URL to its helper on the command line, so credentials go as headers. A host
/// must get just one: where its repositories differ in theirs, each header is for one path.
pub fn authorizations<'a>(urls: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    let logins: Vec<(Url, String)> = urls.into_iter().filter_map(login).collect();
    let setting = |(url, header): &(Url, String)| {
        let differs = logins.iter().any(|it| it.0.origin() == url.origin() && it.1 != *header);
        let path = if differs { url.path().split('@').next().unwrap_or_default() } else { "" };
        (format!("http.{}{path}.extraHeader", url.origin().ascii_serialization()), header.clone())
    };
    logins.iter().map(setting).collect::<BTreeSet<_>>().into_iter().collect()
}

fn login(url: &str) -> Option<(Url, String)> {
    let url = Url::parse(url).ok()?;
    let pair = unescape_url(&format!("{}:{}", url.username(), url.password().unwrap_or_default()));
    let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(pair));
    (url.scheme().starts_with("http") && !url.username().is_empty()).then_some((url, header))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_repository_gets_two_authorization_headers() {
        let keys = |urls: [&str; 2]| -> Vec<String> {
            authorizations(urls).into_iter().map(|(key, _)| key).collect()
        };
        assert_eq!(
            keys(["https://t@git.test/a@v1", "https://t@git.test/b"]),
            ["http.https://git.test.extraHeader"]
        );
        assert_eq!(
            keys(["https://t@git.test/a@v1", "https://u@git.test/b"]),
            ["http.https://git.test/a.extraHeader", "http.https://git.test/b.extraHeader"]
        );
    }
}
