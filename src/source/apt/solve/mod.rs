//! From requests and indexes to pins: `Depends`, `Pre-Depends`, `Provides`, `Conflicts` and `Breaks`.
//! `Recommends` are left out.

mod catalog;
mod explain;
mod provider;
mod relation;
mod request;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::HashSet;

use resolvo::{Problem, Solver, UnsolvableOrCancelled};

use super::signed::List;
use crate::recipe::lock::Pin;
use crate::support::error::{Error, Result, error};
use crate::support::platform::Arch;
use crate::support::{progress, text};
use catalog::{Catalog, Id};
use provider::Provider;
use request::Request;

/// What a lock says already.
#[derive(Clone, Copy, Default)]
pub struct Earlier<'a> {
    /// Each stays if it fits and is still listed.
    pub kept: &'a [Pin],
    /// Each moves to its newest version if it can, and takes along the pins that are tied to it.
    pub updated: &'a [String],
}

/// `blame` gets the error of one bad name.
pub fn solve(
    lists: &[List],
    arch: Arch,
    names: &[String],
    earlier: Earlier,
    blame: impl Fn(&str, Error) -> Error,
) -> Result<Vec<Pin>> {
    let catalog = Catalog::new(lists, arch, earlier.kept);
    let requests =
        names.iter().map(|it| Request::new(it, &catalog).map_err(|fault| blame(it, fault)));
    let mut requests: Vec<Request> = requests.collect::<Result<_>>()?;

    let mut chosen = choose(&catalog, &requests)?;
    for name in earlier.updated {
        let older = catalog.versions(name).iter().skip(1).copied().collect();
        requests.push(Request { text: name, matches: older, is_wanted: false });
        match choose(&catalog, &requests) {
            Ok(newer) => chosen = newer,
            Err(_) => drop(requests.pop()),
        }
    }

    let chosen = needed(&catalog, &requests, chosen);
    warn_of_older(&catalog, &requests, &chosen);
    chosen.into_iter().map(|id| catalog.pin(id)).collect()
}

fn choose<'a>(catalog: &Catalog<'a>, requests: &[Request<'a>]) -> Result<HashSet<Id>> {
    let favourites = walk::favourites(catalog, requests);
    let provider = Provider::new(catalog, &favourites);

    let (wanted, unwanted): (Vec<&Request>, _) = requests.iter().partition(|it| it.is_wanted);
    let barred = unwanted.iter().flat_map(|it| &it.matches).map(|&id| provider::all_but(id));
    let problem = Problem::new()
        .requirements(wanted.iter().map(|it| provider.one_of(it.text, &it.matches)).collect())
        .constraints(barred.collect())
        .soft_requirements(favourites.into_iter().map(provider::solvable));

    let mut solver = Solver::new(provider);
    match solver.solve(problem) {
        Ok(solution) => Ok(solution.into_iter().map(provider::id_of).collect()),
        Err(UnsolvableOrCancelled::Unsolvable(conflict)) => {
            Err(explain::explain(&conflict.graph(&solver), solver.provider()))
        }
        Err(UnsolvableOrCancelled::Cancelled(_)) => Err(error!(Interrupted, "it was cancelled")),
    }
}

/// Leaves out a favourite that nothing needs after all.
fn needed(catalog: &Catalog, requests: &[Request], mut chosen: HashSet<Id>) -> Vec<Id> {
    let asked = requests.iter().flat_map(|it| &it.matches);
    let mut needed: Vec<Id> = asked.filter_map(|id| chosen.take(id)).collect();
    let mut next = 0;
    while let Some(package) = needed.get(next).map(|&id| catalog.get(id)) {
        let options = catalog.needs(&package).iter().flat_map(|need| &need.matches);
        needed.extend(options.filter_map(|id| chosen.take(id)));
        next += 1;
    }
    needed
}

/// apt would have given up. The version that fits may lack a security fix.
fn warn_of_older(catalog: &Catalog, requests: &[Request], chosen: &[Id]) {
    let is_asked = |id: Id| requests.iter().any(|it| it.matches.first() == Some(&id));
    let older = chosen
        .iter()
        .filter(|&&id| !is_asked(id))
        .map(|&id| catalog.get(id))
        .filter(|it| it.version < catalog.get(catalog.versions(it.stanza.name)[0]).version);
    let older = text::list_first(5, older);
    if !older.is_empty() {
        progress::warn(format_args!("newer versions do not fit the rest, so it takes {older}"));
    }
}
