//! The ways into the bundler, each of which runs its four steps: scan, select, decide, apply.

use std::collections::HashSet;

use super::apply::apply;
use super::assembly::{Assembly, Link};
use super::decide::{Decision, Room, decide};
use super::layout::Layout;
use super::linker::Linker;
use super::rules::Rules;
use super::scripts;
use super::select::{Catalog, Queue, Selected, select};
use super::warnings::Warnings;
use crate::source::Environment;
use crate::source::apt::{Deb, Installed, is_command};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::text;
use crate::support::tree::{Content, Entry, Tree, View};

pub struct Bundler<'a> {
    queue: Queue<'a>,
    linker: Linker<'a>,
    warnings: Warnings,
}

impl<'a> Bundler<'a> {
    /// `view` is all that there is to take from, and `verbatim` the part of it that is the user's.
    pub fn new(
        view: &'a dyn View,
        layout: Layout,
        rules: &'a Rules,
        installed: &'a Installed,
        verbatim: &'a Tree,
    ) -> Self {
        let linker = Linker::new(view, &layout, layout.search_directories());
        let queue = Queue::new(Catalog::new(view, layout, rules, installed), verbatim);
        Self { queue, linker, warnings: Warnings::default() }
    }

    /// Asks for what `path` leads to, and for all that is in it. It goes in with the next run.
    pub fn include(&mut self, path: &ImagePath, reason: &Reason) {
        self.queue.keep(path, reason);
    }

    /// The packages that one recipe or definition names, with all of their commands in `bin`.
    pub fn add_packages(
        &mut self,
        debs: &[(&'a Deb, Reason)],
        assembly: &mut Assembly,
    ) -> Result<()> {
        // One may reach a file of the next, and each file is looked at only once.
        debs.iter().for_each(|(deb, _)| self.queue.catalog.ask_for(deb));

        for (deb, reason) in debs {
            self.queue.keep_named(deb, reason);
            self.run(assembly)?;

            let commands = self.queue.whole_packages().iter().flat_map(|deb| &deb.commands);
            self.link_commands(commands, reason, assembly)?;
        }
        self.run(assembly)
    }

    /// A tree that is part of the view, lies at its place in the prefix and goes in whole. Its ELF
    /// files and scripts bring what they need, and its `commands` fill the gaps in `bin`.
    pub fn add_tree(&mut self, environment: &Environment, assembly: &mut Assembly) -> Result<()> {
        for (path, entry) in environment.tree.under(&assembly.prefix) {
            self.queue.offer(path.clone(), entry.clone(), &environment.reason_for(Some(entry)));
        }
        self.run(assembly)?;
        self.link_commands(&environment.commands, &environment.reason_for(None), assembly)
    }

    /// Places all that was asked for so far, and all that it reaches.
    pub fn run(&mut self, assembly: &mut Assembly) -> Result<()> {
        let selection = select(&mut self.queue, &self.linker, &assembly.whole)?;

        let Catalog { view, layout, rules, .. } = &self.queue.catalog;
        for file in selection {
            let decisions =
                decide_all(&file, &mut Room::new(layout, &file.place, &mut assembly.aliases))?;
            apply(&file, &decisions, layout, rules, assembly)?;
            self.warnings.add(&file, &decisions);

            // A command of `sbin` that is run by its plain name has to be on `PATH`.
            let twin = ImagePath::new("/usr/bin").join(file.path.name());
            let is_named = file.is_wanted && matches!(file.reason, Reason::Named { .. });
            if is_named && is_command(&file.path) && view.entry(&twin).is_none() {
                self.link_commands([&file.path], &file.reason, assembly)?;
            }
        }
        Ok(())
    }

    pub fn warnings(&self, assembly: &Assembly) -> Vec<String> {
        let Catalog { layout, rules, .. } = &self.queue.catalog;
        self.warnings.messages(layout, rules, assembly, scripts::warnings(&self.queue, assembly))
    }

    /// What the named packages count on finding outside the prefix, as `ensure` takes it.
    pub fn expected(&self) -> Vec<String> {
        self.queue.expected.iter().cloned().collect()
    }

    /// The size of what was taken from packages, beside that of installing them.
    pub fn sizes(&self, assembly: &Assembly) -> Option<String> {
        let catalog = &self.queue.catalog;
        catalog.wanted().next()?;

        let paths = catalog.wanted().flat_map(|deb| &deb.paths);
        let installed = size_of(paths.filter_map(|it| catalog.installed.tree.get(it)));
        let placed = || assembly.whole.iter().map(|(_, entry)| entry);
        let bundled = size_of(placed().filter(|it| catalog.owner(it).is_some()));
        let taken = size_of(placed().filter(|it| catalog.wanted_owner(it).is_some()));

        let named = "the named packages and their dependencies";
        Some(format!("apt: {bundled} bundled; {named} gave {taken} of their {installed}"))
    }

    fn link_commands<'c>(
        &self,
        commands: impl IntoIterator<Item = &'c ImagePath>,
        reason: &Reason,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let layout = &self.queue.catalog.layout;
        for target in commands.into_iter().map(|it| layout.place(it)) {
            if assembly.has(&target) {
                let path = layout.bin().join(target.name());
                assembly.offer_link(Link { path, target, reason: reason.clone() })?;
            }
        }
        Ok(())
    }
}

fn decide_all(file: &Selected, room: &mut Room) -> Result<Vec<Decision>> {
    tracing::trace!("{}: {}", file.place, file.reason);
    let mut decisions = Vec::new();
    for (reference, target) in &file.references {
        let decision = decide(reference, target, file.is_asked_for, room)?;
        let (place, text) = (&file.place, reference.text.escape_ascii());
        match decision {
            Decision::Leave(_) => tracing::trace!("{place}: {text} {decision}"),
            _ => tracing::debug!("{place}: {text} {decision}"),
        }
        decisions.push(decision);
    }
    Ok(decisions)
}

/// Hard links count once.
fn size_of<'e>(entries: impl Iterator<Item = &'e Entry>) -> String {
    let contents: HashSet<&Content> = entries.filter_map(Entry::content).collect();
    text::size(contents.into_iter().map(Content::size).sum())
}
