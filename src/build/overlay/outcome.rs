//! What became of each base. One [`Outcome`] is one line of the results file.

use std::fmt::{self, Display};
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::staging::StagedFile;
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

impl Status {
    const ALL: [Self; 4] = [Self::Written, Self::Planned, Self::Unchanged, Self::Failed];

    fn name(self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Unchanged => "unchanged",
            Self::Planned => "planned",
            Self::Failed => "failed",
        }
    }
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
}

impl Outcome {
    pub fn new(base: &str, status: Status) -> Self {
        Self {
            version: RESULTS_VERSION,
            base: base.to_owned(),
            image: None,
            digest: None,
            error: None,
            status,
            skipped_platforms: Vec::new(),
            notes: Vec::new(),
        }
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:9} {}", self.status.name(), text::printable(&self.base))?;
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
    let counts = Status::ALL.into_iter().filter_map(|status| {
        let count = outcomes.iter().filter(|outcome| outcome.status == status).count();
        (count > 0).then(|| format!("{count} {}", status.name()))
    });
    Some(text::join(counts)).filter(|tally| !tally.is_empty()).unwrap_or("no bases".into())
}

/// Opened before the work, so that a bad path costs nothing, and named after it, so that the
/// file is never half a run's.
pub struct ResultsFile<'a> {
    path: &'a Path,
    staged: StagedFile,
}

impl<'a> ResultsFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            let path = path.display();
            return Err(error!(Usage, "--results needs a file, and {path} is not one")
                .help("--json prints the results to stdout"));
        }
        Ok(Self { path, staged: StagedFile::beside(path)? })
    }

    pub fn finish(mut self, outcomes: &[Outcome]) -> Result<()> {
        let mut lines = BufWriter::new(&mut self.staged);
        for outcome in outcomes {
            serde_json::to_writer(&mut lines, outcome).map_err(std::io::Error::from)?;
            writeln!(lines)?;
        }
        lines.flush()?;
        drop(lines);
        self.staged.publish(self.path).map(drop)
    }
}
