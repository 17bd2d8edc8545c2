//! Which commit is being published, and the tags and annotations that follow from it.

use std::collections::BTreeSet;
use std::process::Command;

use oci_spec::image as oci;

use super::github::Actions;
use super::tags::{Kind, LATEST, Tag};
use crate::oci::image::{Annotations, Name};
use crate::recipe::WrittenRecipe;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;
use crate::support::{program, progress};

const SHORT_REVISION: usize = 7;

pub struct Release {
    revision: String,
    version: Option<String>,
    /// `-dirty` if the checkout is not what the commit says.
    suffix: &'static str,
    source: Option<String>,
    created: Option<jiff::Timestamp>,
}

impl Release {
    /// Asks git about the recipe's directory, and GitHub Actions about what git cannot say.
    pub fn detect(
        recipe: &WrittenRecipe,
        revision: Option<String>,
        source_date: Option<u64>,
        actions: &Actions,
    ) -> Result<Self> {
        let directory = recipe.own_file().path(".");
        let git = |arguments: &[&str]| {
            let mut command = Command::new("git");
            command.current_dir(&directory).args(arguments);
            let output = program::output(&mut command, "install git").ok()?;
            Some(output.trim().to_owned()).filter(|output| !output.is_empty())
        };

        let revision = revision
            .or_else(|| git(&["rev-parse", "--verify", "HEAD"]))
            .or_else(|| actions.commit.clone())
            .ok_or_else(|| {
                error!(Usage, "there is no commit to name the image after")
                    .help("commit the recipe to a git repository, or pass --revision COMMIT")
            })?;
        let revision = parse_revision(&revision)?;
        let is_new = |path: &String| {
            git(&["ls-files", "--others", "--exclude-standard", "--", path]).is_some()
        };
        let is_dirty = git(&["status", "--porcelain", "--untracked-files=no"]).is_some()
            || inputs(recipe).iter().any(is_new);
        if is_dirty {
            progress::warn("the checkout has uncommitted changes, so the tags end in -dirty");
        }

        let tags = actions.tag.clone();
        let tags = tags.or_else(|| git(&["tag", "--sort=-v:refname", "--points-at", &revision]));
        let seconds = source_date.or_else(|| {
            git(&["show", "--no-patch", "--no-show-signature", "--format=%ct", &revision])?
                .parse()
                .ok()
        });
        Ok(Self {
            version: tags.and_then(|tags| tags.lines().find_map(version_in)),
            source: actions
                .repository_url
                .clone()
                .or_else(|| web_address(&git(&["remote", "get-url", "origin"])?)),
            created: seconds.and_then(|it| jiff::Timestamp::from_second(it.try_into().ok()?).ok()),
            suffix: if is_dirty { "-dirty" } else { "" },
            revision,
        })
    }

    /// In the order of writing: `latest` moves only when all else is done.
    pub fn tags(&self, extra: &[String]) -> Vec<Tag> {
        let fixed = |name: &str, kind| Tag { name: format!("{name}{}", self.suffix), kind };
        let floating = |name: &str| Tag { name: name.to_owned(), kind: Kind::Floating };
        let commit = fixed(&format!("sha-{}", &self.revision[..SHORT_REVISION]), Kind::Commit);
        let version = self.version.iter().map(|it| fixed(&it.replace('+', "_"), Kind::Version));
        let extra = extra.iter().filter(|tag| *tag != LATEST).map(|tag| {
            let is_version = is_exact_version(tag) || self.version.as_ref() == Some(tag);
            if is_version { fixed(tag, Kind::Version) } else { floating(tag) }
        });

        let mut seen = BTreeSet::new();
        let all = [commit].into_iter().chain(version).chain(extra).chain([floating(LATEST)]);
        all.filter(|tag| seen.insert(tag.name.clone())).collect()
    }

    /// The recipe's own labels under `org.opencontainers.image.` are added, and win.
    pub fn annotations(&self, recipe: &WrittenRecipe) -> Annotations {
        let standard = [
            (oci::ANNOTATION_TITLE, Some(recipe.name.clone())),
            (oci::ANNOTATION_DESCRIPTION, recipe.own_file().document.description.clone()),
            (oci::ANNOTATION_REVISION, Some(self.revision.clone() + self.suffix)),
            (oci::ANNOTATION_VERSION, self.version.clone().map(|it| it + self.suffix)),
            (oci::ANNOTATION_SOURCE, self.source.clone()),
            (oci::ANNOTATION_CREATED, self.created.map(|time| time.to_string())),
        ];
        let known = standard.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let labels = recipe.labels().into_iter();
        known
            .chain(labels.filter(|(key, _)| key.starts_with("org.opencontainers.image.")))
            .collect()
    }
}

/// The files that the recipe names. Other untracked files, such as outputs, are not in the image.
fn inputs(recipe: &WrittenRecipe) -> Vec<String> {
    let mut paths = Vec::new();
    for resolved in Arch::ALL.into_iter().flat_map(|arch| recipe.resolve(arch)) {
        for fragment in resolved.fragments.iter().filter(|it| it.source.directory.is_some()) {
            let files = fragment.document.files.iter().filter_map(|it| it.from.as_ref());
            paths.extend(files.map(|from| fragment.path(from)));
            paths.push(fragment.source.name.clone().into());
        }
    }
    let absolute = paths.iter().flat_map(std::path::absolute);
    Vec::from_iter(BTreeSet::from_iter(absolute.map(|path| path.display().to_string())))
}

/// `1.2.0` names one release, where `1.2` follows them.
fn is_exact_version(tag: &str) -> bool {
    let numbers = tag.trim_start_matches('v').split(['-', '_']).next().unwrap_or_default();
    numbers.split('.').map(|part| part.parse::<u64>().is_ok()).eq([true; 3])
}

fn parse_revision(text: &str) -> Result<String> {
    if text.len() < SHORT_REVISION || !text.chars().all(|c| c.is_ascii_hexdigit()) {
        return Err(error!(
            Usage,
            "{text:?} is not a commit of {SHORT_REVISION} or more hex digits"
        ));
    }
    Ok(text.to_ascii_lowercase())
}

/// `1.2.0` for the git tag `v1.2.0`, and nothing for `nightly`.
fn version_in(git_tag: &str) -> Option<String> {
    let version = git_tag.strip_prefix('v').unwrap_or(git_tag);
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && Name::is_valid_tag(&version.replace('+', "_"));
    is_version.then(|| version.to_owned())
}

/// A remote as a browser would reach it. A path on this machine is nobody else's business.
fn web_address(remote: &str) -> Option<String> {
    let remote = without_credentials(remote.strip_suffix(".git").unwrap_or(remote));
    if remote.starts_with("https://") || remote.starts_with("http://") {
        return Some(remote);
    }
    let (_user, place) = remote.split_once('@').filter(|_| !remote.starts_with(['/', '.']))?;
    let (host, path) = place.split_once(if remote.contains("://") { '/' } else { ':' })?;
    Some(format!("https://{}/{path}", host.split(':').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_become_web_addresses_without_secrets() {
        for remote in
            ["https://me:secret@git.test/a/b.git", "git@git.test:a/b", "ssh://git@git.test:22/a/b"]
        {
            assert_eq!(web_address(remote).as_deref(), Some("https://git.test/a/b"));
        }
        assert_eq!(web_address("/home/me@work:1/b.git"), None);
    }
}
