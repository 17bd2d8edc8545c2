//! `[[git]]`: the files of a repository at one commit.

mod command;

use std::path::Path;

pub use command::{authorizations, configure};

use super::fetcher::Fetcher;
use super::kind::{Kind, Purl, Readiness};
use super::pinned::{Source, downloaded};
use crate::oci::layer::Pack;
use crate::recipe::Fragment;
use crate::recipe::document::Git;
use crate::recipe::lock::{Pin, Request};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::{self, Task};
use crate::support::redact::without_credentials;
use crate::support::tree::{Ecosystem, Entry, Origin, Package, Scan, Tree};
use command::{WorkTree, is_commit};

pub(super) const KIND: Kind = Kind {
    readiness: |_| vec![Readiness::of_program("git", "git", "sudo apt-get install git")],
    ..Kind::new(Ecosystem::Git, purl)
};

pub struct Repository {
    entry: Git,
    /// The entry's, with a path made absolute.
    url: String,
    place: String,
}

impl Source for Repository {
    type Output = Tree;

    fn request(&self) -> Request {
        let Git { url, to, .. } = &self.entry;
        let asked = [format!("url {url}"), format!("ref {}", self.reference())];
        Request::new(format!("git {to} {}", name(&self.entry)), asked).at(&self.place)
    }

    fn resolve(&self, fetcher: Fetcher, _kept: &[Pin]) -> Result<Vec<Pin>> {
        let version = match self.reference() {
            commit if is_commit(commit) => commit.to_owned(),
            reference => WorkTree::empty(&self.url, fetcher)?.commit_of(reference)?,
        };
        Ok(vec![Pin { name: name(&self.entry), version, path: None, digests: Vec::new() }])
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let pin = self.commit_in(pins)?;
        let is_cached = Pack::cached(fetcher.store(), &self.key(&pin.version)).is_some();
        Ok(if is_cached { Vec::new() } else { vec![pin] })
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        for Pin { name, version: commit, .. } in missing {
            let task = Task::spinner(format_args!("git {name}"));
            let clone = WorkTree::empty(&self.url, fetcher)?;
            clone.check_out(commit)?;
            self.warn_of_omissions(clone.path());

            let skip = |path: &Path| path == Path::new(".git");
            let scan = Scan { origin: &Origin::named("git"), verbatim: false, skip: &skip };
            let mut tree = scan.read(clone.path(), &ImagePath::root())?;
            if self.entry.checkout {
                tree.merge(git_directory(&clone, commit, fetcher)?)?;
            }
            Pack::from_tree(fetcher.store(), &self.key(commit), &tree)?;
            task.finish(commit);
        }
        Ok(())
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Tree> {
        let (name, commit) = (name(&self.entry), &self.commit_in(pins)?.version);
        let pack = downloaded(Pack::cached(fetcher.store(), &self.key(commit)), &name)?;
        let source = Some(without_credentials(&self.entry.url));
        let origin = Package { source, ..Package::new(Ecosystem::Git, name, commit) }.into();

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
}

impl Repository {
    pub fn new(fragment: &Fragment, entry: &Git) -> Self {
        let local = fragment.path(&entry.url).canonicalize();
        let url = local.map_or(entry.url.clone(), |path| path.display().to_string());
        Self { entry: entry.clone(), url, place: fragment.place(&entry.url) }
    }

    fn reference(&self) -> &str {
        self.entry.reference.as_deref().unwrap_or("HEAD")
    }

    fn commit_in<'p>(&self, pins: &'p [Pin]) -> Result<&'p Pin> {
        let pin = pins.iter().find(|pin| is_commit(&pin.version));
        pin.ok_or_else(|| error!(Drift, "the lock has no commit for {}", name(&self.entry)))
    }

    fn key(&self, commit: &str) -> Digest {
        Digest::of_json(&("git-2", commit, self.entry.checkout))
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

fn name(entry: &Git) -> String {
    let last = entry.url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    entry.name.clone().unwrap_or(last.trim_end_matches(".git").to_owned())
}

/// A `.git` with this one commit, whose bytes depend on nothing but the commit and git's zlib:
/// one pack without deltas, and an index without times.
fn git_directory(clone: &WorkTree, commit: &str, fetcher: Fetcher) -> Result<Tree> {
    let (work, made) = (clone.path(), fetcher.store().scratch()?);
    for name in ["objects/pack", "refs/heads"] {
        fs_err::create_dir_all(made.join(name))?;
    }
    for path in [work.join(".git/shallow"), made.join("shallow"), made.join("HEAD")] {
        fs_err::write(path, format!("{commit}\n"))?;
    }

    // A server that would not hand out one commit has sent every branch.
    for name in clone.git(&["for-each-ref", "--format=%(refname)"])?.lines() {
        clone.git(&["update-ref", "-d", name])?;
    }

    let (pack, index) = (made.join("objects/pack/pack"), made.join("index"));
    let packing =
        ["pack-objects", "--quiet", "--all", "--window=0", "--no-reuse-object", "--compression=6"];
    clone.git(&[&packing[..], &[&*pack.to_string_lossy()]].concat())?;
    fs_err::remove_file(work.join(".git/index"))?;
    clone.git(&["read-tree", commit])?;
    fs_err::rename(work.join(".git/index"), index)?;

    let skip = |path: &Path| path.extension().is_some_and(|it| it == "rev");
    let scan = Scan { origin: &Origin::named("git"), verbatim: false, skip: &skip };
    scan.read(made.path(), &ImagePath::new(".git"))?.loaded()
}

fn purl(package: &Package) -> Purl {
    let url = package.source.as_deref().map(without_credentials);
    let location = url.map(|url| format!("git+{url}@{}", package.version));
    Purl::new("generic", &package.name).with("vcs_url", location)
}
