//! What the build cannot be sure of, each with the line of a recipe that settles it.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::closure::{Closure, Reached};
use super::remedy;
use crate::support::path::ImagePath;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// A compiled-in path with no room for the prefix.
    TooShort(ImagePath),
    /// One that is put together from a short directory and a name.
    Joined(ImagePath),
    /// One whose short name at the top of the prefix went to another.
    Hidden(ImagePath),
    /// What an install script would make or fill.
    Generated(ImagePath),
    NoInterpreter(String),
    NoLibrary(String),
}

/// The files, as the prefix has them, that raise each doubt.
pub type Doubts = BTreeMap<Doubt, Vec<ImagePath>>;

impl Closure<'_> {
    pub(super) fn doubt(&mut self, file: &Reached, doubt: Doubt) {
        if self.wanted_owner(&file.entry).is_some() {
            let (files, place) =
                (self.doubts.entry(doubt).or_default(), self.layout.place(&file.path));
            if !files.contains(&place) {
                files.push(place);
            }
        }
    }

    /// A package that names its own empty directory under `/var` may expect something in it.
    pub(super) fn doubt_state(&mut self, file: &Reached, path: &ImagePath) {
        let is_own = self.owner(&file.entry).is_some_and(|deb| self.chosen.is_asked_for(deb));
        let is_settled = self.rules.unmoved.covers(path) || self.rules.exclude.covers(path);
        if is_own && !is_settled && !self.layout.is_shared(path) && self.is_state(path) {
            self.doubt(file, Doubt::Generated(path.clone()));
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let open = self.doubts.iter().filter(|(doubt, _)| match doubt {
            Doubt::TooShort(path) | Doubt::Joined(path) | Doubt::Generated(path) => {
                !self.rules.links.contains(path)
            }
            _ => true,
        });
        let mut warnings: Vec<_> = open.map(|(doubt, files)| self.warning(doubt, files)).collect();
        if let Some(last) = warnings.last_mut() {
            last.push_str("\n  such lines go at the top of the recipe, above its first [table]");
        }
        warnings
    }

    fn warning(&self, doubt: &Doubt, files: &[ImagePath]) -> String {
        let who = match files.len() {
            1 => files[0].to_string(),
            count => format!("{} (and {} more)", files[0], count - 1),
        };
        let supply = |line: String| format!("to supply it: {line}");
        let leave =
            |path: &dyn Display| format!("to leave it to the base: {}", remedy::unmoved(path));
        let lines = match doubt {
            Doubt::TooShort(path) => [
                format!("{who} names {path}, which is too short to be moved"),
                supply(remedy::link(path, &self.layout.place(path))),
                leave(path),
            ],
            Doubt::Joined(path) => [
                format!("{who} names {path} in two parts, so it was not moved"),
                supply(remedy::link(path, &self.layout.place(path))),
                leave(path),
            ],
            Doubt::Hidden(path) => [
                format!(
                    "{who} will not find {path}: another has its name at the top of the prefix"
                ),
                "to give it that name: list its package first".to_owned(),
                leave(&path.parent()),
            ],
            Doubt::Generated(path) => [
                format!("{who} names {path}, which was not moved: no package has its contents"),
                format!("to supply it, or a file in it: {}", remedy::index(path)),
                leave(path),
            ],
            Doubt::NoInterpreter(program) => [
                format!("{who} runs on {program}, which none of the packages has"),
                supply(remedy::available()),
                leave(program),
            ],
            Doubt::NoLibrary(name) => [
                format!("{who} will not load: it needs {name}, which none of the packages has"),
                supply(remedy::available()),
                format!("to do without: {}", remedy::optional(name)),
            ],
        };
        lines.join("\n  ")
    }
}
