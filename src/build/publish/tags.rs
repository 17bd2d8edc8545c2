//! A publication's tags, and what is done about those that name another image already.

use serde::Serialize;

use crate::oci::image::{Annotations, Artifact, Repository};
use crate::oci::transport::registry::Intent;
use crate::oci::transport::{ImageRef, Transports};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::{progress, text};

pub const LATEST: &str = "latest";

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Commit,
    Version,
    /// Meant to move, as `latest` is.
    Floating,
}

/// A commit's or a version's tag that had another image.
#[derive(Serialize)]
pub struct Moved {
    pub tag: String,
    pub previous: Digest,
}

pub struct Tagging {
    pub tags: Vec<String>,
    pub moved: Vec<Moved>,
}

impl Tagging {
    /// With `immutable`, fails if the tag of a commit or a version would move.
    pub fn plan(
        tags: &[Tag],
        artifact: &Artifact,
        immutable: bool,
        repository: &Repository,
        transports: &Transports,
    ) -> Result<Self> {
        let mut tagging = Self { tags: Vec::new(), moved: Vec::new() };
        for Tag { name: tag, kind } in tags {
            let name = repository.tagged(tag);
            let current = (*kind != Kind::Floating).then(|| transports.registries.current(&name));
            let current = current.transpose().context(|| &name)?.flatten();
            let Some(previous) = current.filter(|it| *it != artifact.digest()) else {
                tagging.tags.push(tag.clone());
                continue;
            };

            // CI publishes a commit when it reaches the branch, and again when it gets a version.
            let held = ImageRef::Registry(repository.at(previous));
            if immutable && *kind == Kind::Commit && has_other_version(&held, artifact, transports)?
            {
                progress::note(format_args!(
                    "{name} stays at {previous}, made for another version"
                ));
                continue;
            }
            tagging.tags.push(tag.clone());
            tagging.moved.push(Moved { tag: tag.clone(), previous });
        }

        if immutable && !tagging.moved.is_empty() {
            let each = tagging.moved.iter().map(|it| format!("{} is {}", it.tag, it.previous));
            let (held, ours) = (text::list(each), artifact.digest());
            return Err(error!(
                Conflict,
                "--immutable: in {repository}, {held}; this build is {ours}"
            )
            .detail("moved", tagging.moved)
            .help("no tag has moved; publish a new commit and version, or build with --locked"));
        }
        Ok(tagging)
    }
}

fn has_other_version(held: &ImageRef, ours: &Artifact, transports: &Transports) -> Result<bool> {
    let version = |it: &Annotations| it.get(oci_spec::image::ANNOTATION_VERSION).cloned();
    let existing = transports.existing(held, Intent::Write)?;
    let theirs = existing.as_ref().and_then(|existing| existing.manifests.first());
    Ok(theirs.is_some_and(|it| version(&it.annotations) != version(&ours.images[0].annotations)))
}
