//! The libraries that an ELF file reaches: those that it needs, and those that it opens.

use std::rc::Rc;

use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::doubts::Doubt;
use super::layout::Libc;
use super::linker::{Loading, Object, Route};
use crate::bundle::elf::Elf;
use crate::source::apt::is_command;
use crate::support::error::{Error, Result};
use crate::support::record::Reason;

impl Closure<'_> {
    pub(super) fn examine_elf(
        &mut self,
        file: &mut Reached,
        elf: Rc<Elf>,
        assembly: &mut Assembly,
    ) -> Result<()> {
        if elf.wants_musl() && self.layout.libc != Libc::Musl {
            file.left_unresolved("linked against musl");
            return Ok(());
        }
        if self.is_loader(&file.path) {
            return self.privatise_loader(file, assembly);
        }
        // A static program has no libraries, but it may have data.
        if elf.interpreter.is_some() || !elf.needed.is_empty() {
            self.keep_libraries(file, &elf, assembly)?;
        }
        self.relocate(file, &elf, assembly)
    }

    fn keep_libraries(
        &mut self,
        file: &mut Reached,
        elf: &Rc<Elf>,
        assembly: &mut Assembly,
    ) -> Result<()> {
        // What a needed library needs was settled with the run paths of the file that needed it.
        let loading = match file.note.reason {
            Reason::Needed { .. } => Loading::of(&file.path, elf.clone()),
            _ => self.linker.load(&file.path, elf.clone()),
        };
        for (by, name) in &loading.missing {
            if !self.rules.optional.matches(name.as_bytes()) {
                if !self.is_an_extra(file) {
                    return Err(with_remedy(loading.missing_library(*by, name), name, file));
                }
                self.doubt(file, Doubt::NoLibrary(name.clone()));
            }
            file.left_unresolved(&format!("lacks {name}"));
        }
        loading.check_versions()?;

        for object in &loading.objects[1..] {
            let by = self.layout.place(&loading.objects[object.by.unwrap_or(0)].real);
            self.keep_library(object, &Reason::Needed { by }, assembly)?;
        }
        self.keep_opened(file, &loading, assembly)
    }

    /// A package has all the libraries that it cannot do without, so a plug-in or a helper that lacks
    /// one is optional. A command that was asked for never is.
    fn is_an_extra(&self, file: &Reached) -> bool {
        let owner = self.wanted_owner(&file.entry);
        owner.is_some_and(|deb| !(self.chosen.is_asked_for(deb) && is_command(&file.path)))
    }

    /// What the file's `dlopen` notes name, and what a definition says that it loads.
    fn keep_opened(
        &mut self,
        file: &Reached,
        loading: &Loading,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let (elf, rules) = (&loading.objects[0].elf, self.rules);
        let name = elf.soname.clone().unwrap_or(String::from_utf8_lossy(file.path.name()).into());
        let noted = elf.dlopens.iter().map(|note| (&note.soname[..], note.is_required()));
        // Definitions describe our packages; a sysroot may be built otherwise.
        let is_ours = self.layout.root == self.layout.prefix;
        let defined = rules
            .loads
            .get(&name)
            .into_iter()
            .flatten()
            .map(|it| (std::slice::from_ref(it), is_ours));

        let reason = Reason::Loaded { by: self.layout.place(&file.path) };
        for (names, required) in noted.chain(defined) {
            match (names.iter().find_map(|name| self.linker.find(loading, 0, name)), names.first())
            {
                (Some(library), _) => self.keep_library(&library, &reason, assembly)?,
                (None, Some(name)) if required && !rules.optional.matches(name.as_bytes()) => {
                    return Err(with_remedy(loading.missing_library(0, name), name, file));
                }
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn keep_library(
        &mut self,
        library: &Object,
        reason: &Reason,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let (directory, name) = (library.path.parent(), library.path.name());
        let real_directory = self.view.trace(&directory).map_or(directory.clone(), |it| it.real);
        self.keep(&library.path, reason);

        // The loader chooses between builds for newer processors when the program starts.
        let variants = self.view.below(&real_directory.join("glibc-hwcaps"));
        for (variant, _) in variants.iter().filter(|(path, _)| path.name() == name) {
            self.keep(variant, &Reason::Companion { by: self.layout.place(&library.real) });
        }

        let searched = self.layout.library_directories();
        let place = self.layout.place(&real_directory);
        let still_found = match library.route {
            Route::Direct => true,
            Route::Absolute if self.keeps_run_path(&directory) => true,
            Route::Absolute | Route::Default => searched.contains(&place),
        };
        if still_found {
            Ok(())
        } else {
            assembly.link(searched[1].join(name), &place.join(name), reason.clone())
        }
    }
}

fn with_remedy(missing: Error, name: &str, file: &Reached) -> Error {
    let missing = missing.context(format_args!("{}, {}", file.entry.origin, file.note.reason));
    missing.help(format!(
        "add the package that has it to `available` under [apt], or name a `sysroot` that has it; \
         if it is never used, add \"{name}\" to `optional` under [bundle]"
    ))
}
