//! Paths in binary files that are not ELF: an interpreter's bytecode, or an image of its memory.

use super::aliases::Aliases;
use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use crate::bundle::elf;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Node;

/// How the formats start that have checksums or indexes over their strings.
const SEALED: [&[u8]; 6] = [b"PK", b"JM", b"\x1f\x8b", b"\x89PNG", b"!<arch>", b"SQLite format"];

impl Closure<'_> {
    /// Only a path of the package's own files is sure to be a path here.
    pub(super) fn examine_bytecode(
        &mut self,
        file: &mut Reached,
        head: &[u8],
        assembly: &mut Assembly,
    ) -> Result<()> {
        let is_sealed = SEALED.iter().any(|magic| head.starts_with(magic));
        let deb = self.owner(&file.entry).filter(|deb| self.chosen.is_whole(deb) && !is_sealed);
        let Some((deb, content)) = deb.zip(file.entry.content().cloned()) else { return Ok(()) };

        let bytes = content.bytes()?;
        let mut paths = elf::paths_in(&bytes, &(0..bytes.len()));
        paths.retain(|named| {
            let supplier = self.supplier(&ImagePath::new(named.text));
            supplier.is_some_and(|it| it.is_sibling_of(deb)) && Aliases::head(named.text).is_some()
        });
        let patches = self.move_named_paths(file, &paths, &bytes, assembly)?;
        file.entry.node = Node::File(content.patched(patches));
        Ok(())
    }
}
