//! Bundling the loader, with the links and files that make it search the prefix alone.

use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use super::layout::{Layout, Libc};
use crate::bundle::elf::loader::{self, Edit};
use crate::support::error::{Context, Result};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Content, Entry, Node};

impl Closure<'_> {
    pub(super) fn is_loader(&self, real: &ImagePath) -> bool {
        self.view.trace(&self.layout.original_loader()).is_some_and(|found| found.real == *real)
    }

    pub(super) fn privatise_loader(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let Some(content) = file.entry.content().cloned() else { return Ok(()) };
        let mut patches = Vec::new();
        for edit in edits(&self.layout, &content).context(|| &file.path)? {
            file.changed("loader", edit.from, edit.to);
            patches.extend(edit.patches);
        }
        file.entry.node = Node::File(content.patched(patches));

        let place = self.layout.place(&file.path);
        let reason = Reason::Companion { by: place.clone() };
        assembly.link(self.layout.loader(), &place, reason.clone())?;

        let [multiarch, lib] = self.layout.library_directories();
        match self.layout.libc {
            Libc::Glibc => assembly.link(short_multiarch(&self.layout), &multiarch, reason),
            Libc::Musl => {
                let path = self
                    .layout
                    .root
                    .join(format!("etc/ld-musl-{}.path", self.layout.arch.machine()));
                let list = Entry::file(format!("{multiarch}:{lib}\n"), 0o644, &file.entry.origin);
                assembly.place(path, list, reason.into())
            }
        }
    }
}

/// Fails for a loader that cannot be made private.
pub fn edits(layout: &Layout, loader: &Content) -> Result<Vec<Edit>> {
    let bytes = loader.bytes()?;
    let directories = [short_multiarch(layout), layout.root.join("lib")].map(|it| format!("{it}/"));
    match layout.libc {
        Libc::Glibc => loader::privatise_glibc(&bytes, layout.arch, directories),
        Libc::Musl => loader::privatise_musl(&bytes),
    }
}

/// The multiarch directory's own name is too long for its place in the loader.
fn short_multiarch(layout: &Layout) -> ImagePath {
    layout.root.join("lib/sys")
}
