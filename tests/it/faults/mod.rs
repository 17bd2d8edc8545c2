//! `build`, `overlay` and `publish`, interrupted at random points.
//!
//! A round's seed decides its job, its fault and where that strikes. `FAULT_ROUNDS` rounds run,
//! with seeds that count up from `FAULT_SEED`.

mod cache;
mod fault;
mod outputs;
mod site;
mod wire;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::build::project::require_mirror;
use crate::harness::require;
use fault::{Effort, Fault};
use outputs::Outputs;
use site::{Job, Round, Site, Version};

/// What a job does when nothing disturbs it.
struct Undisturbed {
    outputs: Outputs,
    effort: Effort,
}

#[test]
fn an_interrupted_command_breaks_nothing_and_a_rerun_gives_the_undisturbed_digests() {
    require!("docker-registry", "crane", "unshare");
    require_mirror!();
    let site = Site::new();
    let pairs = Job::ALL.into_iter().flat_map(|job| Fault::ALL.map(|fault| (job, fault)));
    let pairs: Vec<_> = pairs.filter(|(job, fault)| fault.can_strike(*job)).collect();
    let first = setting("FAULT_SEED").unwrap_or(0);
    let rounds = setting("FAULT_ROUNDS").unwrap_or(pairs.len() as u64);

    let mut references = BTreeMap::new();
    let mut tally: BTreeMap<_, usize> = BTreeMap::new();
    for seed in first..first + rounds {
        let (job, fault) = pairs[seed as usize % pairs.len()];
        let undisturbed = references.entry(job).or_insert_with(|| undisturbed(&site, job));

        let played = catch_unwind(AssertUnwindSafe(|| play(&site, job, fault, undisturbed, seed)));
        let Ok(ending) = played else {
            panic!("{job:?} under {fault:?}: repeat with `make faults FAULT_SEED={seed}`");
        };
        *tally.entry((fault, ending)).or_default() += 1;
    }
    for ((fault, ending), count) in tally {
        println!("{count:5} {fault:?}, and the command {ending}");
    }
}

fn setting(variable: &str) -> Option<u64> {
    let value = std::env::var(variable).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

fn undisturbed(site: &Site, job: Job) -> Undisturbed {
    let round = site.round(job);
    let effort = Effort::measure(&round);
    let outputs = Outputs::of(&round);
    assert!(!outputs.is_empty());
    Undisturbed { outputs, effort }
}

/// A command may finish before its fault is due. That is no round, so the next fault comes sooner.
fn play(site: &Site, job: Job, fault: Fault, undisturbed: &Undisturbed, seed: u64) -> &'static str {
    let mut random = Rng::with_seed(seed);
    for misses in 0..20 {
        let round = site.round(job);
        prepare(&round, &mut random);
        let before = Outputs::of(&round);
        let finished = before.updated(&undisturbed.outputs);

        let share = random.f64() / 2_f64.powi(misses);
        let Some(ran) = fault.strike(&round, &undisturbed.effort.part(share), &mut random) else {
            continue;
        };
        let after = Outputs::of(&round);
        after.assert_between(&before, &finished);
        if ran.status == Some(0) {
            assert_eq!(after, finished, "it claims success: {}", ran.stderr);
        }

        round.run(Version::Current).ok();
        assert_eq!(Outputs::of(&round), finished, "after the rerun");
        outputs::assert_no_leftovers(&round);
        return match ran.status {
            None => "died",
            Some(0) => "recovered",
            Some(_) => "failed",
        };
    }
    panic!("the fault never struck");
}

/// Half of the rounds replace what an earlier version wrote, and half of those still have its cache.
fn prepare(round: &Round, random: &mut Rng) {
    if random.bool() {
        round.run(Version::Earlier).ok();
        if random.bool() {
            std::fs::remove_dir_all(round.path("cache")).unwrap();
        }
    }
}
