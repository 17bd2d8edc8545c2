//! Step 2: following what is asked for to all that it reaches. No byte is changed.

mod catalog;
mod commands;
mod compiled;
mod expected;
mod holder;
mod libraries;
mod loader;
mod queue;
mod resolve;
mod tails;
mod target;
mod written;

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

pub use catalog::Catalog;
pub use expected::USUAL_PATHS;
pub use loader::LDD;
pub use queue::Queue;
pub use target::{Short, Target};

use super::assembly::Link;
use super::elf::Elf;
use super::layout::{Libc, PrefixPath};
use super::linker::Linker;
use super::scan::{self, Depth, Format, Reference, Request, Scan, Site};
use crate::support::error::{Context, Result};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Entry, Tree};
use holder::Holder;
use queue::Reached;

/// How many files are scanned side by side, and held in memory meanwhile.
const BATCH: usize = 256;

/// One entry that goes in, as its package has it, with all that it refers to.
pub struct Selected {
    pub path: ImagePath,
    pub place: PrefixPath,
    pub entry: Entry,
    pub reason: Reason,
    /// Whether the recipe names its package, and whether it names that or one that depends on it.
    pub is_asked_for: bool,
    pub is_wanted: bool,
    pub format: Format,
    pub references: Vec<(Reference, Target)>,
    /// What the loader needs to find its libraries.
    pub links: Vec<Link>,
    /// Why it is known not to load.
    pub unresolved: Vec<String>,
}

/// Empties the queue, breadth first. `prefix` is what was bundled before.
pub fn select(queue: &mut Queue, linker: &Linker, prefix: &Tree) -> Result<Vec<Selected>> {
    let (mut selected, mut places) = (Vec::new(), HashSet::new());
    loop {
        let batch = queue.take(BATCH);
        if batch.is_empty() {
            return Ok(selected);
        }

        let scans = scan_all(&batch, &queue.catalog);
        for (file, scan) in batch.into_iter().zip(scans) {
            let is_placed = |it: &PrefixPath| places.contains(it) || prefix.contains(it.in_image());
            let file = visit(file, scan?, queue, linker, &is_placed)?;
            places.insert(file.place.clone());
            selected.push(file);
        }
    }
}

fn scan_all(files: &[Reached], catalog: &Catalog) -> Vec<Result<Scan>> {
    let arch = catalog.layout.arch;
    let depths: Vec<Depth> = files.iter().map(|file| depth(file, catalog)).collect();
    let scan = |(file, depth): (&Reached, Depth)| {
        let Some(content) = file.entry.content() else { return Ok(Scan::default()) };
        let (name, is_executable) = (file.path.name(), file.entry.is_executable());
        scan::scan(content, Request { name, is_executable, arch, depth }).context(|| &file.path)
    };
    files.par_iter().zip(depths).map(scan).collect()
}

fn depth(file: &Reached, catalog: &Catalog) -> Depth {
    let is_licence = || file.path.starts_with(&ImagePath::new("/usr/share/doc"));
    if resolve::is_relocatable(&file.entry) {
        Depth::Start
    } else if catalog.wanted_owner(&file.entry).is_some() && !is_licence() {
        Depth::All
    } else {
        Depth::Strings
    }
}

/// Finds out what one file refers to, and queues that.
fn visit(
    file: Reached,
    mut scan: Scan,
    queue: &mut Queue,
    linker: &Linker,
    is_placed: &dyn Fn(&PrefixPath) -> bool,
) -> Result<Selected> {
    let mut selected = Selected::of(&file, &queue.catalog);
    if let Some(text) = file.entry.target() {
        selected.references.extend(resolve::link(&file.path, text, &queue.catalog));
    }
    if file.entry.content().is_none() {
        return Ok(selected);
    }
    queue.keep_companions(&file);

    match &scan.format {
        // Packages ship broken ELF files as samples and test data.
        Format::BrokenElf => selected.unresolved.push("not a whole ELF file".into()),
        Format::Elf(elf) if elf.wants_musl() && queue.catalog.layout.libc != Libc::Musl => {
            selected.unresolved.push("linked against musl".into());
            scan = Scan::default();
        }
        Format::Elf(_) if is_loader(&file.path, &queue.catalog) => {
            selected.references.push((Reference::new("", 0, Site::Loader), Target::Loader));
            return Ok(Selected { format: scan.format, ..selected });
        }
        // A static program has no libraries, but it may have data.
        Format::Elf(elf) if elf.interpreter.is_some() || !elf.needed.is_empty() => {
            keep_libraries(&file, elf, &mut selected, queue, linker)?;
        }
        _ => {}
    }

    selected.references.extend(keep_named(&file, &scan, queue, linker, is_placed)?);
    Ok(Selected { format: scan.format, ..selected })
}

/// Queues what a file names, and returns its references with their targets.
fn keep_named(
    file: &Reached,
    scan: &Scan,
    queue: &mut Queue,
    linker: &Linker,
    is_placed: &dyn Fn(&PrefixPath) -> bool,
) -> Result<Vec<(Reference, Target)>> {
    let (Reached { path, entry, .. }, catalog) = (file, &queue.catalog);
    let is_whole =
        catalog.is_asked_for(entry) || catalog.owner(entry).is_some_and(|deb| queue.is_whole(deb));
    let holder = Holder { catalog, path, entry, scan, deb: catalog.wanted_owner(entry), is_whole };
    let references = resolve::references(&holder, linker, is_placed)?;

    let (place, is_deep) = (catalog.layout.place(path), depth(file, catalog) == Depth::All);
    let named =
        references.iter().flat_map(|(it, target)| resolve::files(it, target, &place, catalog));
    let mentioned = resolve::mentions(&holder, |path| is_deep && !queue.has_seen(path));
    // A file keeps the first reason that it is given, so digests depend on this order.
    let files: Vec<_> = match scan.format {
        Format::Elf(_) => named.chain(mentioned).collect(),
        _ => mentioned.into_iter().chain(named).collect(),
    };

    let absent = references.iter().filter(|(_, target)| matches!(target, Target::Absent));
    let expected = expected::of(&holder);
    queue.absent.extend(absent.filter(|_| is_deep).map(|(it, _)| it.path()));
    queue.expected.extend(expected);
    for (path, reason) in &files {
        queue.keep(path, reason);
        if matches!((&scan.format, reason), (Format::Script { .. }, Reason::Interpreter { .. })) {
            queue.keep_owner(path, reason);
        }
    }
    Ok(references)
}

fn keep_libraries(
    file: &Reached,
    elf: &Arc<Elf>,
    selected: &mut Selected,
    queue: &mut Queue,
    linker: &Linker,
) -> Result<()> {
    linker.remember(&file.path, elf);
    let libraries = libraries::of(file, elf, &queue.catalog, linker)?;
    libraries.files.iter().for_each(|(path, reason)| queue.keep(path, reason));

    selected.links = libraries.links;
    for (name, target) in libraries.missing {
        selected.unresolved.push(format!("lacks {name}"));
        selected.references.push((Reference::new(name, 0, Site::Library), target));
    }
    Ok(())
}

fn is_loader(real: &ImagePath, catalog: &Catalog) -> bool {
    catalog.view.trace(&catalog.layout.original_loader()).is_some_and(|found| found.real == *real)
}

impl Selected {
    fn of(file: &Reached, catalog: &Catalog) -> Self {
        Self {
            path: file.path.clone(),
            place: catalog.layout.place(&file.path),
            entry: file.entry.clone(),
            reason: file.reason.clone(),
            is_asked_for: catalog.is_asked_for(&file.entry),
            is_wanted: catalog.wanted_owner(&file.entry).is_some(),
            format: Format::Other,
            references: Vec::new(),
            links: Vec::new(),
            unresolved: Vec::new(),
        }
    }
}
