//! What differs between two locks of one recipe.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use super::file::{Lock, Pin, Section};
use crate::support::text;

/// One package that was added, removed or changed in the same way on each of `platforms`.
#[derive(Debug, PartialEq, Serialize)]
pub struct Move {
    pub table: String,
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    pub platforms: Vec<String>,
}

/// A platform that is new has nothing to be compared with, and is left out.
pub fn between(old: &Lock, new: &Lock) -> Vec<Move> {
    let mut moves: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (arch, was) in &old.platform {
        let (was, now) = (by_name(Some(was)), by_name(new.platform.get(arch)));
        for key in was.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            let (from, to) = (was.get(key), now.get(key));
            if from != to {
                let shown = if from.map(versions) == to.map(versions) { digests } else { versions };
                let change = (*key, from.map(shown), to.map(shown));
                moves.entry(change).or_default().push(arch.platform().to_string());
            }
        }
    }

    let moves = moves.into_iter().map(|(((table, name), from, to), platforms)| Move {
        table: table.into(),
        name: name.into(),
        from,
        to,
        platforms,
    });
    moves.collect()
}

/// By table and name. npm may pin one name in several versions.
fn by_name(sections: Option<&BTreeMap<String, Section>>) -> BTreeMap<(&str, &str), BTreeSet<&Pin>> {
    let mut pins: BTreeMap<_, BTreeSet<&Pin>> = BTreeMap::new();
    for (table, section) in sections.into_iter().flatten() {
        for pin in &section.pins {
            pins.entry((&**table, &*pin.name)).or_default().insert(pin);
        }
    }
    pins
}

fn versions(pins: &BTreeSet<&Pin>) -> String {
    text::list(pins.iter().map(|pin| &pin.version))
}

/// For an image, a download or a rebuilt package, whose version does not show the change.
fn digests(pins: &BTreeSet<&Pin>) -> String {
    text::list_first(2, pins.iter().flat_map(|pin| &pin.digests))
}

impl Display for Move {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { table, name, .. } = self;
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(formatter, "{table}: {name} {from} -> {to}"),
            (Some(from), None) => write!(formatter, "{table}: removed {name} {from}"),
            (None, to) => {
                write!(formatter, "{table}: added {name} {}", to.as_deref().unwrap_or(""))
            }
        }
    }
}
