//! Warnings of the install scripts and triggers that would have changed something that is bundled.

use super::assembly::Assembly;
use super::select::{Catalog, Queue};
use super::suggest;
use crate::source::apt::Deb;
use crate::support::path::ImagePath;
use crate::support::text;

/// They belong to the base system, and what they do is still missed.
const ACCOUNT_COMMANDS: [&str; 3] = ["adduser", "useradd", "systemd-sysusers"];

pub fn warnings(queue: &Queue, assembly: &Assembly) -> Vec<String> {
    let catalog = &queue.catalog;
    let mut debs: Vec<&Deb> = catalog.wanted().collect();
    debs.retain(|it| !is_optional(it.name(), catalog));
    debs.sort_by_key(|it| it.name());

    let warning = |deb: &Deb| {
        let is_bundled = |path: &ImagePath| {
            let entry = assembly.whole.get(catalog.layout.place(path).in_image());
            entry.is_some_and(|it| it.content().is_some())
        };
        if !deb.paths.iter().any(is_bundled) {
            return None;
        }
        let mut effects = Vec::from_iter(unindexed(deb, catalog, assembly));
        effects.extend(unwritten(deb, queue));
        if catalog.is_part_of_asked(deb) {
            effects.extend(unrun(deb, catalog));
        }
        (!effects.is_empty()).then(|| message(deb, &effects))
    };
    debs.into_iter().filter_map(warning).collect()
}

fn is_optional(name: &str, catalog: &Catalog) -> bool {
    catalog.rules.optional_scripts.matches(name.as_bytes())
}

/// The directories that it watches, and in which another package's file is bundled.
fn unindexed(deb: &Deb, catalog: &Catalog, assembly: &Assembly) -> Option<String> {
    let is_filled = |directory: &&ImagePath| {
        let place = catalog.layout.place(directory);
        let mut files = assembly.whole.under(place.in_image()).filter(|it| !it.1.is_directory());
        files.any(|(_, it)| catalog.wanted_owner(it).is_some_and(|it| it.name() != deb.name()))
    };
    let filled: Vec<_> = deb.script.watches.iter().filter(is_filled).collect();
    (!filled.is_empty()).then(|| format!("index {}", text::list(filled)))
}

/// The files that it writes, and that a bundled file names.
fn unwritten(deb: &Deb, queue: &Queue) -> Option<String> {
    let is_missed = |path: &&ImagePath| {
        // Every shell's script sees to `sh`, which the toolbox always has.
        path.name() != b"sh"
            && queue.absent.contains(path)
            && !queue.catalog.rules.links.contains(path)
    };
    let missed: Vec<_> = deb.script.writes.iter().filter(is_missed).collect();
    (!missed.is_empty()).then(|| format!("write {}", text::list(missed)))
}

/// The commands that it runs, less those that every system has to keep its own books.
fn unrun(deb: &Deb, catalog: &Catalog) -> Option<String> {
    let matters = |command: &&String| {
        let paths = ["/usr/bin", "/usr/sbin"].map(|it| ImagePath::new(it).join(command));
        let path = command.starts_with('/').then(|| ImagePath::new(command));
        let supplier = path.iter().chain(&paths).find_map(|it| catalog.supplier(it));
        let is_special = supplier.is_some_and(|it| {
            let is_general = it.is_essential || it.is_administrative;
            (!is_general || it.is_sibling_of(deb)) && !is_optional(it.name(), catalog)
        });
        let name = command.rsplit('/').next().unwrap_or_default();
        (is_special || ACCOUNT_COMMANDS.contains(&name)) && !is_optional(name, catalog)
    };
    let commands: Vec<_> = deb.script.runs.iter().filter(matters).collect();
    (!commands.is_empty()).then(|| format!("run {}", text::list(commands)))
}

fn message(deb: &Deb, effects: &[String]) -> String {
    format!(
        "the install script of {} is not run; it would {}\n  \
         to supply what it makes: [[index]], [[files]] or [user]\n  to do without: {}",
        deb.name(),
        effects.join(", and "),
        suggest::optional_script(&deb.name()),
    )
}
