//! What `--promote` names.

use std::str::FromStr;

use crate::oci::image::{Name, Repository};
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};

#[derive(Clone)]
pub enum Promotion {
    Digest(Digest),
    Tag(String),
    /// With its repository, as `publish` prints it.
    Whole(Name),
}

impl Promotion {
    pub fn name(&self, repository: Option<&Repository>) -> Result<Name> {
        match (self, repository) {
            (Self::Digest(digest), Some(repository)) => Ok(repository.at(*digest)),
            (Self::Tag(tag), Some(repository)) => Ok(repository.tagged(tag)),
            (Self::Whole(name), Some(other)) if name.repository != *other => {
                Err(error!(Usage, "{name} is not in {other}")
                    .help("`latest` moves within one repository; leave out --repo"))
            }
            (Self::Whole(name), _) => Ok(name.clone()),
            (_, None) => Err(error!(Usage, "a tag or a digest alone needs --repo NAME")),
        }
    }
}

impl FromStr for Promotion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            tag if Name::is_valid_tag(tag) => Ok(Self::Tag(tag.to_owned())),
            digest if digest.starts_with("sha256:") => digest.parse().map(Self::Digest),
            name if name.rsplit('/').next().is_some_and(|last| last.contains(':')) => {
                name.parse().map(Self::Whole)
            }
            _ => Err(error!(Usage, "give a tag, a digest, REPOSITORY:TAG or REPOSITORY@DIGEST")),
        }
    }
}
