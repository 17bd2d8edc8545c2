//! Finding checkouts, and the work in them that exists nowhere else.

use std::fmt::Write;

use super::command::Script;
use super::{HOME, WORK, Workspace};
use crate::support::error::{Result, error};

/// How many lines of one kind are shown for one checkout.
const SHOWN: usize = 10;

/// How far below `/work`, and below the home directory with its caches, a `.git` is looked for.
const WORK_DEPTH: u32 = 32;
const HOME_DEPTH: u32 = 3;

const NO_DIRECTORY: u8 = 3;

impl Workspace<'_> {
    /// The checkouts whose `.git` is at most `depth` below `root`.
    pub(super) fn checkouts(&self, root: &str, depth: u32) -> Result<Vec<String>> {
        let script = Script::new(include_str!("scripts/checkouts.sh"));
        let found = self.run(script.args([root.trim_end_matches('/'), &depth.to_string()]))?;
        if found.status == NO_DIRECTORY {
            return Err(error!(NotFound, "there is no directory {root} in {}", self.name));
        }

        let found = found.checked()?;
        let markers = found.split('\0').filter_map(|marker| marker.strip_suffix("/.git"));
        let mut checkouts: Vec<String> = markers.map(|path| path.replace("//", "/")).collect();
        checkouts.sort();
        Ok(checkouts)
    }

    /// Lines that list what the checkouts hold and their remotes do not; empty if nothing.
    pub(super) fn unsaved_in(&self, checkouts: &[String], user: &str) -> Result<String> {
        let script = Script::new(include_str!("scripts/unsaved.sh")).user(user).args(checkouts);
        let report = self.run(script)?.checked()?;

        let mut lines = report.lines();
        let mut text = String::new();
        for checkout in checkouts {
            let own = lines.by_ref().take_while(|line| !line.is_empty());
            let findings: Vec<_> = own.filter_map(|line| line.split_once(' ')).collect();
            for alike in findings.chunk_by(|a, b| a.0 == b.0) {
                let details: Vec<&str> = alike.iter().map(|(_, detail)| *detail).collect();
                text += &section(&format!("{} in {checkout}", alike[0].0), &details);
            }
        }
        Ok(text)
    }

    /// [`unsaved_in`](Self::unsaved_in) every checkout on the volumes, and what else is in `/work`.
    pub(super) fn unsaved_anywhere(&self) -> Result<String> {
        let mut checkouts = self.checkouts(WORK, WORK_DEPTH)?;
        let loose = Script::new(include_str!("scripts/loose.sh")).args([WORK]).args(&checkouts);
        let loose = self.run(loose)?.checked()?;

        checkouts.extend(self.checkouts(HOME, HOME_DEPTH)?);
        let loose = section("in no repository", &loose.lines().collect::<Vec<_>>());
        Ok(self.unsaved_in(&checkouts, super::USER)? + &loose)
    }
}

fn section(heading: &str, details: &[&str]) -> String {
    if details.is_empty() {
        return String::new();
    }

    let mut text = format!("  {heading}:\n");
    for detail in details.iter().take(SHOWN) {
        let _ = writeln!(text, "    {detail}");
    }
    if details.len() > SHOWN {
        let _ = writeln!(text, "    and {} more", details.len() - SHOWN);
    }
    text
}
