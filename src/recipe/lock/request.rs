//! The question to which a section of a lock is the answer.

use std::collections::BTreeSet;

use crate::support::redact::without_credentials;
use crate::support::text;

/// What one table of a recipe asks for.
pub struct Request {
    /// Its name in the lock.
    pub table: String,
    /// Sorted, and without credentials. A lock's pins hold for as long as these stay the same.
    pub asked: Vec<String>,
    pub(super) place: String,
    pub(super) is_local: bool,
}

impl Request {
    pub fn new(table: impl Into<String>, asked: impl IntoIterator<Item = String>) -> Self {
        let lines: BTreeSet<String> =
            asked.into_iter().map(|it| without_credentials(&it)).collect();
        let asked = lines.into_iter().collect();
        Self { table: table.into(), asked, place: String::new(), is_local: false }
    }

    /// The answer depends on a place that no lock may name, such as a directory or a mirror. The
    /// cache keeps an answer for each place.
    pub fn at(self, place: &str) -> Self {
        Self { place: place.into(), ..self }
    }

    /// It is for something on this host, of which there is only the present version. That is
    /// always resolved, and a lock that says otherwise has drifted.
    pub fn local(self) -> Self {
        Self { is_local: true, ..self }
    }
}

/// In words, how a recipe has changed since it was locked.
pub fn difference(locked: &[String], asked: &[String]) -> String {
    let only = |ours: &[String], theirs: &[String], verb: &str| {
        let lines: Vec<String> =
            ours.iter().filter(|it| !theirs.contains(it)).map(|it| format!("`{it}`")).collect();
        (!lines.is_empty()).then(|| format!("{verb} {}", text::list(&lines)))
    };
    let changes = [only(asked, locked, "adds"), only(locked, asked, "drops")];
    format!("the recipe {}", changes.into_iter().flatten().collect::<Vec<_>>().join(" and "))
}
