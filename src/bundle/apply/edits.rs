//! All that the moves of one file add up to.

use crate::bundle::assembly::Link;
use crate::bundle::layout::PrefixPath;
use crate::bundle::patch::Patch;
use crate::support::record::Change;
use crate::support::tree::Content;

#[derive(Default)]
pub struct Edits {
    /// Patches that keep their length, and those that need not. All offsets are the old file's.
    pub overwrites: Vec<Patch>,
    pub splices: Vec<Patch>,
    pub links: Vec<Link>,
    /// Other files that go with this one, and their modes.
    pub files: Vec<(PrefixPath, Content, u32)>,
    /// What `ohpack why` shows.
    pub changes: Vec<Change>,
}

impl Edits {
    pub fn new(links: Vec<Link>) -> Self {
        Self { links, ..Self::default() }
    }

    pub fn record(&mut self, what: &str, from: impl ToString, to: impl ToString) {
        let change = Change { what: what.into(), from: from.to_string(), to: to.to_string() };
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
    }
}
