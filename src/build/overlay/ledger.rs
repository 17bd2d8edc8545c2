//! The account of a run: what became of each base, and what has been said about it.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};

use super::outcome::{self, Outcome};
use super::plan::Job;
use crate::support::error::{Error, ErrorKind, Result};
use crate::support::progress::{self, Task};
use crate::support::text;
use crate::support::workers::lock;

/// How many bases' errors are printed. The results hold them all.
const ERRORS_SHOWN: usize = 20;
const LEFT_SHOWN: usize = 3;

pub struct Ledger<'a> {
    jobs: &'a [Job],
    task: Task,
    outcomes: Vec<OnceLock<Outcome>>,
    failures: Mutex<usize>,
    warned: Mutex<HashSet<String>>,
    /// The refusal after which nothing more is started.
    quota: Mutex<Option<Error>>,
    first_quota: OnceLock<Error>,
}

impl<'a> Ledger<'a> {
    pub fn new(jobs: &'a [Job]) -> Self {
        Self {
            jobs,
            task: Task::items("overlay", jobs.len()),
            outcomes: jobs.iter().map(|_| OnceLock::new()).collect(),
            failures: Mutex::default(),
            warned: Mutex::default(),
            quota: Mutex::default(),
            first_quota: OnceLock::new(),
        }
    }

    /// Does one step for a job, unless a quota has been met. A failure settles the job.
    pub fn attempt<T>(&self, job: usize, step: impl FnOnce() -> Result<Option<T>>) -> Option<T> {
        let stopped = lock(&self.quota).clone();
        let stopped = stopped.map(|quota| Err(quota.context("not started")));
        stopped.unwrap_or_else(step).map_err(|failure| self.fail(job, failure)).ok()?
    }

    /// A quota on manifests does not keep the bases that are in hand from being written.
    pub fn resume(&self) {
        lock(&self.quota).take();
    }

    pub fn settle(&self, job: usize, outcome: Outcome) {
        self.outcomes[job].get_or_init(|| outcome);
        self.task.advance(1);
    }

    pub fn fail(&self, job: usize, failure: Error) {
        if failure.kind() == ErrorKind::Quota {
            self.first_quota.get_or_init(|| failure.clone());
            lock(&self.quota).get_or_insert_with(|| failure.clone());
        } else {
            let mut failures = lock(&self.failures);
            *failures += 1;
            if *failures <= ERRORS_SHOWN {
                progress::print(&format!("error: {}", failure.describe()));
            }
        }
        self.settle(job, Outcome::failed(&self.jobs[job].listed, &failure));
    }

    /// Names only the first base that the warning is true of.
    pub fn warn_once(&self, job: usize, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            progress::warn(format_args!("{}: {warning}", self.jobs[job].listed));
        }
    }

    /// The outcomes, in the order of the jobs.
    pub fn close(self) -> Vec<Outcome> {
        let settled = |it: OnceLock<Outcome>| it.into_inner().expect("every job is settled");
        let outcomes: Vec<Outcome> = self.outcomes.into_iter().map(settled).collect();
        let failures = *lock(&self.failures);
        if let unshown @ 1.. = failures.saturating_sub(ERRORS_SHOWN) {
            let help = "--results FILE and --json give each base's error";
            progress::print(&format!("error: {unshown} more failed\n  help: {help}"));
        }

        if let Some(quota) = self.first_quota.get() {
            let left: Vec<&str> =
                outcomes.iter().filter(|it| it.is_left).map(|it| &*it.base).collect();
            let (all, count) = (outcomes.len(), left.len());
            progress::print(&format!(
                "error: a quota stopped the run: {} of {all} bases are done, and {count} are left \
                 ({}); the same command goes on from here\n  {}",
                all - count - failures,
                text::list_first(LEFT_SHOWN, left),
                quota.describe()
            ));
        }
        self.task.finish(outcome::tally(&outcomes));
        outcomes
    }
}
