//! One toolbox over many bases.
//!
//! A run keeps no state of its own: each result says what it was made from. So a run first sets
//! aside the results that are current, then reads the manifests of the other bases and says what
//! will move, and only then writes.

mod base;
mod deliver;
mod forecast;
mod ledger;
mod outcome;
mod plan;
mod provenance;
mod results;
mod survey;
mod template;
mod toolboxes;

pub use forecast::Forecast;
pub use outcome::{Outcome, Status};
pub use plan::{Shard, plan};
pub use provenance::Identity;
pub use results::{ResultsFile, read_results};
pub use template::Template;
pub use toolboxes::Toolboxes;

use crate::oci::image::Artifact;
use crate::oci::layer::LayerWriter;
use crate::oci::transport::Transports;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress;
use ledger::Ledger;
use plan::Job;

/// Bases in hand while the work is waiting on registries, and while it reads or runs images.
const WAITING_JOBS: usize = 32;
const WORKING_JOBS: usize = 8;

/// Gives the warnings about an image, or the reason not to write it.
pub type Check<'a> = &'a (dyn Fn(&Artifact) -> Result<Vec<String>> + Sync);

pub struct Overlay<'a> {
    pub transports: &'a Transports,
    pub toolboxes: Toolboxes<'a>,
    pub writer: &'a LayerWriter,
    pub check: Option<Check<'a>>,
    pub attaches_sbom: bool,
    pub dry_run: bool,
    /// How many bases to have in hand, if the user has said.
    pub width: Option<usize>,
}

impl Overlay<'_> {
    /// The outcomes are in the order of the jobs. `others` are those of the other shards.
    pub fn run(&self, jobs: &[Job], others: &[Job]) -> (Vec<Outcome>, Forecast) {
        let ledger = Ledger::new(jobs);
        let (due, forecast) = survey::survey(self, jobs, others, &ledger);
        if !due.is_empty() {
            progress::note(&forecast);
        }

        ledger.resume();
        deliver::deliver(self, &due, &ledger);
        let outcomes = ledger.close();

        let unchanged = outcomes.iter().filter(|it| it.status == Status::Unchanged).count();
        if self.check.is_some() && unchanged > 0 {
            progress::note(format_args!(
                "unchanged, and so not checked now: {unchanged}; `ohpack check IMAGE` checks one"
            ));
        }
        (outcomes, forecast)
    }

    /// Of the flags and variables that change a result.
    fn settings(&self) -> Digest {
        Digest::of_json(&(self.writer.compression, self.writer.mtime, self.attaches_sbom))
    }
}

/// Cuts `items` into runs whose length `size` gives from the number of items before them.
fn batches<T>(items: &[T], size: impl Fn(usize) -> usize) -> impl Iterator<Item = &[T]> {
    let mut rest = items;
    std::iter::from_fn(move || {
        let length = size(items.len() - rest.len()).min(rest.len());
        rest.split_off(..length).filter(|batch| !batch.is_empty())
    })
}
