//! Pointing an ELF file at the prefix: its interpreter, its run path and its compiled-in paths.
//!
//! Every change overwrites bytes in place, so nothing in the file moves.

use super::aliases::Aliases;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::linker::Route;
use crate::bundle::elf::{self, Elf, NamedPath, RunPath, Slot};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Node, Patch};

impl Closure<'_> {
    pub(super) fn relocate(
        &mut self,
        file: &mut Reached,
        elf: &Elf,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let Some(content) = file.entry.content().cloned() else { return Ok(()) };
        let bytes = content.bytes()?;
        let mut patches = Vec::new();

        if let Some(interpreter) = &elf.interpreter {
            patches.push(self.move_interpreter(file, interpreter)?);
        }
        if let Some(run_path) = &elf.run_path {
            patches.extend(self.move_run_path(file, run_path, &bytes, assembly)?);
        }
        if !file.is_relocatable() {
            let paths = elf::named_paths(elf, &bytes);
            patches.extend(self.move_named_paths(file, &paths, &bytes, assembly)?);
            for inlined in elf::inlined_paths(elf, &bytes) {
                let is_string = |it: &NamedPath| {
                    it.offset == inlined.offset && self.is_known(&ImagePath::new(it.text))
                };
                let is_moved = patches.iter().any(|it| it.offset == inlined.offset as u64);
                if !is_moved && !paths.iter().any(is_string) {
                    patches.extend(self.move_inlined_path(file, &inlined, &bytes, assembly)?);
                }
            }
            patches.extend(self.move_cramped_paths(file, elf, &bytes));
            self.keep_mentioned(file, &bytes, false);
        }
        file.entry.node = Node::File(content.patched(patches));
        Ok(())
    }

    /// Moves the paths in a binary file that holds C strings.
    pub(super) fn relocate_strings(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let Some(content) = file.entry.content().cloned() else { return Ok(()) };
        let bytes = content.bytes()?;
        let paths = elf::paths_in(&bytes, &(0..bytes.len()));
        let patches = self.move_named_paths(file, &paths, &bytes, assembly)?;
        file.entry.node = Node::File(content.patched(patches));
        Ok(())
    }

    /// Whether an absolute entry of a run path goes on working; the others are dropped.
    pub(super) fn keeps_run_path(&self, directory: &ImagePath) -> bool {
        directory.starts_with(&self.layout.prefix)
            || (Aliases::head(directory.as_bytes()).is_some() && self.is_movable(directory))
    }

    fn move_interpreter(&mut self, file: &mut Reached, slot: &Slot) -> Result<Patch> {
        let loader = self.layout.loader();
        if loader.as_bytes().len() > slot.text.len() {
            return Err(error!(
                Elf,
                "{} has no room for {loader} in place of {}", file.path, slot.text
            )
            .help("link it with the usual loader, or choose a shorter `prefix`"));
        }
        self.keep(
            &self.layout.original_loader(),
            &Reason::Interpreter { by: self.layout.place(&file.path) },
        );
        file.changed("interpreter", &slot.text, &loader);
        Ok(Patch::new(slot.offset, format!("{loader:\0<0$}", slot.text.len())))
    }

    /// Drops each entry that could lead to the base or to the working directory.
    fn move_run_path(
        &mut self,
        file: &mut Reached,
        run_path: &RunPath,
        bytes: &[u8],
        assembly: &mut Assembly,
    ) -> Result<Vec<Patch>> {
        let old = &run_path.slot.text;
        let mut entries = Vec::new();
        for entry in old.split(':') {
            match self.linker.expand(entry, &file.path) {
                Some((directory, Route::Absolute))
                    if !directory.starts_with(&self.layout.prefix) =>
                {
                    let literal = entry.split("/$").next().unwrap_or(entry).as_bytes();
                    if let Some(head) =
                        Aliases::head(literal).filter(|_| self.keeps_run_path(&directory))
                    {
                        let moved = self.alias(file, entry.as_bytes(), head, assembly)?;
                        entries.push(String::from_utf8_lossy(&moved).into_owned());
                    }
                }
                Some(_) => entries.push(entry.to_owned()),
                None => {}
            }
        }

        let new = entries.join(":");
        if new == *old {
            return Ok(Vec::new());
        }
        let Some(patches) = run_path.replace(bytes, &new) else {
            assembly.warnings.push(format!(
                "{} keeps its run path {old}, whose bytes a symbol shares",
                file.path
            ));
            return Ok(Vec::new());
        };
        file.changed("run path", old, new);
        Ok(patches)
    }
}
