//! What became of each base. One [`Outcome`] is one line of the results file.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use super::provenance::{Identity, Provenance};
use crate::oci::transport::ImageRef;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind};
use crate::support::text;

const RESULTS_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Written,
    /// The target had this very image already.
    Unchanged,
    /// It would be written, were this not a dry run.
    Planned,
    Failed,
}

#[derive(Serialize)]
pub struct Outcome {
    version: u32,
    pub base: String,
    /// Null, as `digest` is, if the base failed.
    pub image: Option<String>,
    pub digest: Option<Digest>,
    pub error: Option<Value>,
    pub status: Status,
    /// Platforms of the base that have no toolbox, and are not in the result.
    pub skipped_platforms: Vec<String>,
    /// What was done to fit this base.
    pub notes: Vec<String>,
    pub toolbox: Option<Identity>,
    pub base_digest: Option<Digest>,
    /// What `--check` warned of.
    pub warnings: Vec<String>,
    /// It failed only because a quota stopped the run.
    #[serde(skip)]
    pub is_left: bool,
}

impl Outcome {
    pub fn of(
        base: &str,
        status: Status,
        image: &ImageRef,
        digest: Digest,
        made: &Provenance,
    ) -> Self {
        Self {
            image: Some(image.to_string()),
            digest: Some(digest),
            skipped_platforms: made.details.skipped.iter().map(ToString::to_string).collect(),
            notes: made.details.notes.clone(),
            toolbox: Some(made.toolbox.clone()),
            base_digest: Some(made.base),
            ..Self::bare(base, status)
        }
    }

    pub fn failed(base: &str, failure: &Error) -> Self {
        let is_left = failure.kind() == ErrorKind::Quota;
        Self { error: Some(failure.to_json()), is_left, ..Self::bare(base, Status::Failed) }
    }

    fn bare(base: &str, status: Status) -> Self {
        Self {
            version: RESULTS_VERSION,
            base: base.to_owned(),
            image: None,
            digest: None,
            error: None,
            status,
            skipped_platforms: Vec::new(),
            notes: Vec::new(),
            toolbox: None,
            base_digest: None,
            warnings: Vec::new(),
            is_left: false,
        }
    }

    fn word(&self) -> &'static str {
        match self.status {
            Status::Written => "written",
            Status::Unchanged => "unchanged",
            Status::Planned => "planned",
            Status::Failed if self.is_left => "left",
            Status::Failed => "failed",
        }
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:9} {}", self.word(), text::printable(&self.base))?;
        match (&self.image, self.digest) {
            (Some(image), Some(digest)) => {
                write!(formatter, " {} {digest}", text::printable(image))
            }
            _ => Ok(()),
        }
    }
}

/// Such as `3 written, 1 failed`.
pub fn tally(outcomes: &[Outcome]) -> String {
    let counts =
        ["written", "planned", "unchanged", "left", "failed"].into_iter().filter_map(|word| {
            let count = outcomes.iter().filter(|outcome| outcome.word() == word).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
    Some(text::join(counts)).filter(|tally| !tally.is_empty()).unwrap_or("no bases".into())
}
