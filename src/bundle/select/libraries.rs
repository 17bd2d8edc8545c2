//! The libraries that an ELF file reaches: those that it needs, and those that it opens.

use std::sync::Arc;

use super::catalog::Catalog;
use super::queue::Reached;
use super::target::Target;
use crate::bundle::aliases::Aliases;
use crate::bundle::assembly::Link;
use crate::bundle::elf::Elf;
use crate::bundle::linker::{Linker, Loading, Object, Route};
use crate::source::apt::is_command;
use crate::support::error::{Error, Result};
use crate::support::path::ImagePath;
use crate::support::record::Reason;

#[derive(Default)]
pub struct Libraries {
    pub files: Vec<(ImagePath, Reason)>,
    /// For those that the private loader would not find otherwise.
    pub links: Vec<Link>,
    /// Those that the file can do without, or that a file which is itself an extra lacks.
    pub missing: Vec<(String, Target)>,
}

pub fn of(file: &Reached, elf: &Arc<Elf>, catalog: &Catalog, linker: &Linker) -> Result<Libraries> {
    // What a needed library needs was settled with the run paths of the file that needed it.
    let loading = match file.reason {
        Reason::Needed { .. } => Loading::of(&file.path, elf.clone()),
        _ => linker.load(&file.path, elf.clone()),
    };

    // A package has all the libraries that it cannot do without, so a plug-in or a helper that lacks
    // one is an extra. A command that was asked for never is.
    let is_extra = catalog.wanted_owner(&file.entry).is_some()
        && !(catalog.is_asked_for(&file.entry) && is_command(&file.path));
    let mut libraries = Libraries::default();
    for (by, name) in &loading.missing {
        let target = match catalog.rules.optional.matches(name.as_bytes()) {
            true => Target::Excluded,
            false if is_extra => Target::Absent,
            false => return Err(missing(&loading, *by, name, file)),
        };
        libraries.missing.push((name.clone(), target));
    }
    loading.check_versions()?;

    for object in &loading.objects[1..] {
        let by = catalog.layout.place(&loading.objects[object.by.unwrap_or(0)].real);
        libraries.add(object, Reason::Needed { by: by.into() }, catalog);
    }
    for object in opened(file, &loading, catalog, linker)? {
        let by = catalog.layout.place(&file.path);
        libraries.add(&object, Reason::Loaded { by: by.into() }, catalog);
    }
    Ok(libraries)
}

/// The library that a call of `dlopen` with this name would find.
pub fn by_name(name: &[u8], catalog: &Catalog) -> Target {
    let mut paths = catalog.layout.search_directories().into_iter().map(|it| it.join(name));
    match paths.find(|it| catalog.view.trace(it).is_some()) {
        Some(path) => Target::Library(path),
        None if catalog.rules.optional.matches(name) => Target::Excluded,
        // An environment's own, which its interpreter finds.
        None if catalog.view.named(name).is_some() => Target::Unrelated,
        None => Target::Absent,
    }
}

/// Leaves out each entry that could lead to the base or to the working directory.
pub fn run_path(text: &str, holder: &ImagePath, catalog: &Catalog, linker: &Linker) -> Target {
    let resolve = |entry: &str| match linker.expand(entry, holder)? {
        (directory, Route::Absolute) if !directory.starts_with(&catalog.layout.prefix) => {
            stays_on_run_path(&directory, catalog).then(|| (entry.to_owned(), true))
        }
        _ => Some((entry.to_owned(), false)),
    };
    Target::Directories(text.split(':').filter_map(resolve).collect())
}

fn stays_on_run_path(directory: &ImagePath, catalog: &Catalog) -> bool {
    directory.starts_with(&catalog.layout.prefix)
        || (Aliases::head(directory.as_bytes()).is_some() && catalog.is_movable(directory))
}

/// What the file's `dlopen` notes name, and what a definition says that it loads.
fn opened(
    file: &Reached,
    loading: &Loading,
    catalog: &Catalog,
    linker: &Linker,
) -> Result<Vec<Object>> {
    let (elf, rules) = (&loading.objects[0].elf, catalog.rules);
    let name = elf.soname.clone().unwrap_or(String::from_utf8_lossy(file.path.name()).into());
    let noted = elf.dlopens.iter().map(|note| (&note.soname[..], note.is_required()));
    // Definitions describe our packages; a sysroot may be built otherwise.
    let is_ours = catalog.layout.root == catalog.layout.top();
    let defined = rules.loads.get(&name).into_iter().flatten();
    let defined = defined.map(|it| (std::slice::from_ref(it), is_ours));

    let mut objects = Vec::new();
    for (names, is_required) in noted.chain(defined) {
        match (names.iter().find_map(|name| linker.find(loading, 0, name)), names.first()) {
            (Some(library), _) => objects.push(library),
            (None, Some(name)) if is_required && !rules.optional.matches(name.as_bytes()) => {
                return Err(missing(loading, 0, name, file));
            }
            (None, _) => {}
        }
    }
    Ok(objects)
}

impl Libraries {
    fn add(&mut self, library: &Object, reason: Reason, catalog: &Catalog) {
        let (view, layout) = (catalog.view, &catalog.layout);
        let (directory, name) = (library.path.parent(), library.path.name());
        let real_directory = view.trace(&directory).map_or(directory.clone(), |it| it.real);
        self.files.push((library.path.clone(), reason.clone()));

        // The loader chooses between builds for newer processors when the program starts.
        let variants = view.below(&real_directory.join("glibc-hwcaps")).into_iter();
        for (variant, _) in variants.filter(|(path, _)| path.name() == name) {
            self.files
                .push((variant, Reason::Companion { by: layout.place(&library.real).into() }));
        }

        let (searched, place) = (layout.library_directories(), layout.place(&real_directory));
        let is_still_found = match library.route {
            Route::Direct => true,
            Route::Absolute if stays_on_run_path(&directory, catalog) => true,
            Route::Absolute | Route::Default => searched.contains(&place),
        };
        if !is_still_found {
            self.links.push(Link {
                path: searched[1].join(name),
                target: place.join(name),
                reason,
            });
        }
    }
}

fn missing(loading: &Loading, by: usize, name: &str, file: &Reached) -> Error {
    let fault = loading.missing_library(by, name);
    fault.context(format_args!("{}, {}", file.entry.origin, file.reason)).help(format!(
        "add the package that has it to `available` under [apt], or name a `sysroot` that has it; \
         if it is never used, add \"{name}\" to `optional` under [bundle]"
    ))
}
