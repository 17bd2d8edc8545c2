//! The packages that apt would try first: depth first, with the first alternative that fits.
//!
//! Many sets can meet the same needs, and which one apt finds depends on this order. The solver
//! is told to favour these, so a recipe gets what `apt-get install` gives.

use std::collections::{HashMap, HashSet};

use super::catalog::{Catalog, Id};
use super::request::Request;

/// Far more than any archive has. Below it, the solver is on its own.
const DEEPEST: usize = 400;

struct Walk<'c, 'a> {
    catalog: &'c Catalog<'a>,
    /// In the order in which they were taken.
    taken: Vec<Id>,
    by_name: HashMap<&'a str, Id>,
    /// How many of those taken, or of the requests, conflict with each.
    barred: HashMap<Id, usize>,
    /// Not tried twice, which could take exponential time.
    failed: HashSet<Id>,
}

/// It leaves out what it finds no way to install.
pub fn favourites(catalog: &Catalog, requests: &[Request]) -> Vec<Id> {
    let (taken, by_name, barred, failed) = Default::default();
    let mut walk = Walk { catalog, taken, by_name, barred, failed };
    let (mut wanted, unwanted): (Vec<&Request>, _) = requests.iter().partition(|it| it.is_wanted);
    walk.barred.extend(unwanted.iter().flat_map(|it| &it.matches).map(|&id| (id, 1)));

    // What is asked for meets others' needs from the start. A named version goes before a bare name.
    wanted.sort_by_key(|it| (catalog.get(it.matches[0]).mention, it.matches.len()));
    for request in &wanted {
        if walk.fits(request.matches[0]) {
            walk.take(request.matches[0]);
        }
    }
    for request in wanted {
        let Some(&first) = request.matches.iter().find(|&&id| walk.has(id)) else { continue };
        let before = walk.taken.len();
        if !walk.meet_needs(first, 0) {
            walk.undo(before);
            walk.taken.retain(|&id| id != first);
            walk.release(first);
            request.matches.iter().any(|&id| id != first && walk.install(id, 0));
        }
    }
    walk.taken
}

impl Walk<'_, '_> {
    fn install(&mut self, id: Id, depth: usize) -> bool {
        // Whether a pin has to move is for the solver to find.
        let best = self.catalog.versions(self.catalog.get(id).stanza.name)[0];
        let moves_a_pin = best != id && self.catalog.get(best).is_kept;
        if moves_a_pin || self.failed.contains(&id) || !self.fits(id) {
            return false;
        }

        let before = self.taken.len();
        self.take(id);
        let is_met = depth == DEEPEST || self.meet_needs(id, depth + 1);
        if !is_met {
            self.undo(before);
            self.failed.insert(id);
        }
        is_met
    }

    fn meet_needs(&mut self, id: Id, depth: usize) -> bool {
        let package = self.catalog.get(id);
        self.catalog.needs(&package).iter().all(|need| {
            need.matches.iter().any(|&it| self.has(it))
                || need.matches.iter().any(|&it| self.install(it, depth))
        })
    }

    fn has(&self, id: Id) -> bool {
        self.by_name.get(self.catalog.get(id).stanza.name) == Some(&id)
    }

    fn fits(&self, id: Id) -> bool {
        !self.by_name.contains_key(self.catalog.get(id).stanza.name)
            && self.barred.get(&id).is_none_or(|count| *count == 0)
            && !self.rivals(id).into_iter().any(|it| self.has(it))
    }

    fn take(&mut self, id: Id) {
        self.taken.push(id);
        self.by_name.insert(self.catalog.get(id).stanza.name, id);
        self.rivals(id).into_iter().for_each(|it| *self.barred.entry(it).or_default() += 1);
    }

    fn undo(&mut self, length: usize) {
        self.taken.split_off(length).into_iter().for_each(|id| self.release(id));
    }

    fn release(&mut self, id: Id) {
        self.by_name.remove(self.catalog.get(id).stanza.name);
        self.rivals(id).into_iter().for_each(|it| *self.barred.entry(it).or_default() -= 1);
    }

    fn rivals(&self, id: Id) -> Vec<Id> {
        let package = self.catalog.get(id);
        self.catalog.conflicts(&package).iter().flat_map(|it| it.matches.iter().copied()).collect()
    }
}
