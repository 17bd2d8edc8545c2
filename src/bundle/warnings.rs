//! The decisions that the user has to hear of, each with the lines of a recipe that settle it.

use std::collections::BTreeMap;

use super::assembly::Assembly;
use super::decide::{Decision, Kind};
use super::layout::{Layout, PrefixPath};
use super::rules::Rules;
use super::select::Selected;
use super::suggest;
use crate::support::path::ImagePath;
use crate::support::tree::Ecosystem;

/// The files that have each problem.
#[derive(Default)]
pub struct Warnings(BTreeMap<(Kind, String), Vec<PrefixPath>>);

impl Warnings {
    /// What a definition picks from a package is that definition's to get right.
    pub fn add(&mut self, file: &Selected, decisions: &[Decision]) {
        let problems = decisions.iter().filter_map(Decision::problem);
        let is_deb = file.entry.origin.package().is_some_and(|it| it.ecosystem == Ecosystem::Deb);
        let is_told = |kind| kind == Kind::RunPath || (kind == Kind::NoLibrary && !is_deb);
        for problem in problems.filter(|it| file.is_wanted || is_told(it.kind)) {
            for subject in &problem.subjects {
                let files = self.0.entry((problem.kind, subject.clone())).or_default();
                if !files.contains(&file.place) {
                    files.push(file.place.clone());
                }
            }
        }
    }

    /// Adds them to `messages`, less those about a path that a `[[link]]` supplies.
    pub fn messages(
        &self,
        layout: &Layout,
        rules: &Rules,
        assembly: &Assembly,
        mut messages: Vec<String>,
    ) -> Vec<String> {
        let open = self.0.iter().filter(|((_, it), _)| !rules.links.contains(&ImagePath::new(it)));
        let is_there = |path: &str| assembly.has(&layout.place(&ImagePath::new(path)));
        let open = open.filter(|((kind, it), _)| *kind != Kind::LeftOut || !is_there(it));
        messages
            .extend(open.map(|((kind, subject), files)| message(*kind, subject, files, layout)));

        if let Some(last) = messages.last_mut().filter(|it| it.contains('\n')) {
            last.push_str("\n  such lines go at the top of the recipe, above its first [table]");
        }
        messages
    }
}

fn message(kind: Kind, subject: &str, files: &[PrefixPath], layout: &Layout) -> String {
    let who = match files.len() {
        1 => files[0].to_string(),
        count => format!("{} (and {} more)", files[0], count - 1),
    };
    let what = match kind {
        Kind::RunPath => {
            return format!("{who} keeps its run path {subject}, whose bytes a symbol shares");
        }
        Kind::TooShort => format!("names {subject}, which is too short to be moved"),
        Kind::Joined => format!("names {subject} in two parts, so it was not moved"),
        Kind::OtherUses => format!("names {subject}, and only some of its uses could be moved"),
        Kind::Overlapping => {
            format!("names {subject}, which shares its bytes with a path that stays")
        }
        Kind::NameTaken => {
            format!("will not find {subject}: another has its name at the top of the prefix")
        }
        Kind::Generated => {
            format!("names {subject}, which was not moved: no package has its contents")
        }
        Kind::NoInterpreter => format!("runs on {subject}, which none of the packages has"),
        Kind::LeftOut => format!("runs {subject}, which was left out for its size"),
        Kind::Payload => {
            format!("keeps its interpreter {subject}: a longer `#!` line would move its contents")
        }
        Kind::NoLibrary => {
            format!("will not load: it needs {subject}, which none of the packages has")
        }
    };

    let path = ImagePath::new(subject);
    let fix = match kind {
        Kind::NameTaken => "to give it that name: list its package first".to_owned(),
        Kind::Generated => format!("to supply it, or a file in it: {}", suggest::index(&path)),
        Kind::NoInterpreter | Kind::NoLibrary => format!("to supply it: {}", suggest::available()),
        Kind::LeftOut => "to supply it: add its package to `packages` under [apt]".to_owned(),
        Kind::Payload => "to use it: start it with its interpreter".to_owned(),
        _ => format!("to supply it: {}", suggest::link(&path, &layout.place(&path))),
    };
    let otherwise = match kind {
        Kind::NoLibrary => format!("to do without: {}", suggest::optional(&subject)),
        Kind::NameTaken => format!("to leave it to the base: {}", suggest::unmoved(&path.parent())),
        _ => format!("to leave it to the base: {}", suggest::unmoved(&subject)),
    };
    format!("{who} {what}\n  {fix}\n  {otherwise}")
}
