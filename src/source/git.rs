//! `[[git]]`: the files of a repository at one commit.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::Fetcher;
use crate::oci::layer::Pack;
use crate::recipe::Fragment;
use crate::recipe::document::Git;
use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::program;
use crate::support::progress::{self, Task};
use crate::support::redact::without_credentials;
use crate::support::text::unescape_url;
use crate::support::tree::{Ecosystem, Entry, Origin, Package, Scan, Tree};
use crate::support::variables::variable;

const SUPPLY: &str = "install git";

/// Stands for the repository's URL, which git gets through its environment: it may hold a token.
const REMOTE: &str = "recipe";

pub struct Repository {
    entry: Git,
    url: String,
    commit: String,
}

impl Repository {
    pub fn resolve(fetcher: Fetcher, fragment: &Fragment, entry: &Git) -> Result<Self> {
        let local = fragment.path(&entry.url).canonicalize();
        let url = local.map_or(entry.url.clone(), |path| path.display().to_string());
        let reference = entry.reference.as_deref().unwrap_or("HEAD");

        let asked = [format!("url {}", entry.url), format!("ref {reference}")];
        let (place, table) =
            (fragment.place(&entry.url), format!("git {} {}", entry.to, name(entry)));
        let pins = fetcher.pins.resolve_at(&place, fetcher.arch, &table, asked, || {
            let version = commit_of(&url, reference, fetcher.store().scratch()?.path())?;
            Ok(vec![Pin { name: name(entry), version, path: None, digests: Vec::new() }])
        })?;
        let commit = pins.into_iter().map(|pin| pin.version).find(|it| is_commit(it));
        let commit =
            commit.ok_or_else(|| error!(Drift, "the lock has no commit for {}", name(entry)))?;
        Ok(Self { entry: entry.clone(), url, commit })
    }

    pub fn tree(&self, fetcher: Fetcher) -> Result<Tree> {
        let key = Digest::of_json(&("git-2", &self.commit, self.entry.checkout));
        let pack = match Pack::cached(fetcher.store(), &key) {
            Some(pack) => pack,
            None => self.download(fetcher, &key)?,
        };

        let source = Some(without_credentials(&self.entry.url));
        let origin =
            Package { source, ..Package::new(Ecosystem::Git, name(&self.entry), &self.commit) }
                .into();
        let to = ImagePath::new(&self.entry.to);
        let mut tree = Tree::default();
        for (path, entry) in pack.entries(&origin) {
            tree.insert(to.join(path.relative()), entry)?;
        }
        if self.entry.checkout {
            tree.insert(to.join(".git/config"), Entry::file(self.configuration(), 0o644, &origin))?;
        }
        Ok(tree)
    }

    fn download(&self, fetcher: Fetcher, key: &Digest) -> Result<Pack> {
        fetcher.may_download(format_args!("commit {} of {}", self.commit, name(&self.entry)))?;
        let task = Task::spinner(format_args!("git {}", name(&self.entry)));
        let work = fetcher.store().scratch()?;
        let run = |arguments: &[&str]| git(&self.url, work.path(), arguments);

        run(&INIT)?;
        // Not every server hands out a commit by its name alone.
        run(&["fetch", "--quiet", "--depth=1", REMOTE, &self.commit])
            .or_else(|_| run(&FETCH_ALL))?;
        run(&["cat-file", "-e", &self.commit]).map_err(|_| {
            error!(
                NotFound,
                "{} has no commit {}",
                without_credentials(&self.entry.url),
                self.commit
            )
            .help("check `ref`; if the commit is a lock's, run `ohpack lock --update`")
        })?;
        // The host's filters, such as git-lfs, would make the files depend on the host.
        fs_err::create_dir_all(work.join(".git/info"))?;
        fs_err::write(work.join(".git/info/attributes"), "* -filter\n")?;
        run(&["checkout", "--quiet", "--detach", &self.commit])?;
        self.warn_of_omissions(work.path());

        let origin = Origin::named("git");
        let skip = |path: &Path| path == Path::new(".git");
        let mut tree = Scan { origin: &origin, verbatim: false, skip: &skip }
            .read(work.path(), &ImagePath::root())?;
        if self.entry.checkout {
            tree.merge(self.git_directory(work.path(), fetcher)?)?;
        }
        task.finish(&self.commit);
        Pack::from_tree(fetcher.store(), key, &tree)
    }

    fn warn_of_omissions(&self, work: &Path) {
        let name = name(&self.entry);
        if work.join(".gitmodules").exists() {
            progress::warn(format_args!("the submodules of {name} are left out"));
        }
        let attributes = std::fs::read_to_string(work.join(".gitattributes"));
        if attributes.is_ok_and(|text| text.contains("filter=lfs")) {
            progress::warn(format_args!("the LFS files of {name} stay pointers"));
        }
    }

    /// A `.git` with this one commit, whose bytes depend on nothing but the commit and git's zlib:
    /// one pack without deltas, and an index without times.
    fn git_directory(&self, work: &Path, fetcher: Fetcher) -> Result<Tree> {
        let made = fetcher.store().scratch()?;
        for name in ["objects/pack", "refs/heads"] {
            fs_err::create_dir_all(made.join(name))?;
        }
        for path in [work.join(".git/shallow"), made.join("shallow"), made.join("HEAD")] {
            fs_err::write(path, format!("{}\n", self.commit))?;
        }

        // A server that would not hand out one commit has sent every branch.
        for name in git(&self.url, work, &["for-each-ref", "--format=%(refname)"])?.lines() {
            git(&self.url, work, &["update-ref", "-d", name])?;
        }

        let (pack, index) = (made.join("objects/pack/pack"), made.join("index"));
        let packing = [
            "pack-objects",
            "--quiet",
            "--all",
            "--window=0",
            "--no-reuse-object",
            "--compression=6",
        ];
        git(&self.url, work, &[&packing[..], &[&*pack.to_string_lossy()]].concat())?;
        fs_err::remove_file(work.join(".git/index"))?;
        git(&self.url, work, &["read-tree", &self.commit])?;
        fs_err::rename(work.join(".git/index"), index)?;

        let skip = |path: &Path| path.extension().is_some_and(|it| it == "rev");
        let scan = Scan { origin: &Origin::named("git"), verbatim: false, skip: &skip };
        scan.read(made.path(), &ImagePath::new(".git"))?.loaded()
    }

    fn configuration(&self) -> String {
        let url = without_credentials(&self.entry.url)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n");
        let remote = format!(
            "[remote \"origin\"]\n\turl = \"{url}\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
        );
        format!("[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n{remote}")
    }
}

const INIT: [&str; 4] = ["init", "--quiet", "--template=", "--object-format=sha1"];
const FETCH_ALL: [&str; 5] =
    ["fetch", "--quiet", REMOTE, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"];

fn commit_of(url: &str, reference: &str, work: &Path) -> Result<String> {
    if is_commit(reference) {
        return Ok(reference.to_owned());
    }
    git(url, work, &INIT)?;
    let listed = git(url, work, &["ls-remote", REMOTE, reference, &format!("{reference}^{{}}")])?;
    let find =
        |name: String| listed.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'));
    let names = ["{r}^{}", "{r}", "refs/tags/{r}^{}", "refs/tags/{r}", "refs/heads/{r}"];
    if let Some(commit) = names.into_iter().find_map(|name| find(name.replace("{r}", reference))) {
        return Ok(commit.to_owned());
    }

    // Only the history can tell what an abbreviated commit stands for.
    let abbreviated = reference.len() >= 7 && reference.chars().all(|c| c.is_ascii_hexdigit());
    let expand = || {
        git(url, work, &FETCH_ALL).and_then(|_| {
            git(url, work, &["rev-parse", "--verify", &format!("{reference}^{{commit}}")])
        })
    };
    abbreviated.then(expand).and_then(Result::ok).map(|commit| commit.trim().to_owned()).ok_or_else(
        || {
            error!(
                NotFound,
                "{} has no branch, tag or commit called {reference}",
                without_credentials(url)
            )
            .help("check `ref`")
        },
    )
}

/// The host's settings may say how to reach a server, but not what a checkout looks like.
fn git(url: &str, directory: &Path, arguments: &[&str]) -> Result<String> {
    let mut settings = vec![(format!("remote.{REMOTE}.url"), without_credentials(url))];
    let fixed = [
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
    settings.extend(fixed.map(|(key, value)| (key.to_owned(), value.to_owned())));
    settings.extend(authorizations([url]));

    let mut command = Command::new("git");
    configure(command.current_dir(directory).args(arguments), settings);
    program::output(&mut command, SUPPLY)
}

/// Gives settings to every git that `command` starts.
pub fn configure(command: &mut Command, settings: Vec<(String, String)>) {
    command.env("GIT_TERMINAL_PROMPT", "0");
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(inherited);
    }
    let given: usize =
        variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    command.env("GIT_CONFIG_COUNT", (given + settings.len()).to_string());
    for (index, (key, value)) in (given..).zip(settings) {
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

fn name(entry: &Git) -> String {
    let last = entry.url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    entry.name.clone().unwrap_or(last.trim_end_matches(".git").to_owned())
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.chars().all(|c| c.is_ascii_hexdigit())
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
