//! Moves in a binary file. Each overwrites bytes in place, so an appended payload keeps its offsets.

use super::edits::Edits;
use crate::bundle::assembly::Link;
use crate::bundle::decide::{NewString, To};
use crate::bundle::elf::loader::{self, Edit};
use crate::bundle::elf::{Code, Elf};
use crate::bundle::layout::{Layout, Libc};
use crate::bundle::patch::Patch;
use crate::bundle::scan::{Piece, Pointer, Reference, Site};
use crate::bundle::select::Selected;
use crate::support::error::{Result, error};
use crate::support::record::Reason;
use crate::support::tree::Content;

pub fn in_place(reference: &Reference, to: &To, edits: &mut Edits) {
    let old = &reference.text[..];
    match (&reference.site, to) {
        (Site::Interpreter, To::Path { place, .. }) => {
            edits.record("interpreter", String::from_utf8_lossy(old), place);
            edits
                .overwrites
                .extend(patches(reference, format!("{place:\0<0$}", old.len()).as_bytes()));
        }
        (Site::RunPath(run_path), To::RunPath { text, links }) => {
            edits.record("run path", &run_path.string.text, text);
            edits.overwrites.extend(run_path.replace(text).into_iter().flatten());
            edits.links.extend_from_slice(links);
        }
        (_, To::Alias { text, links }) => {
            edits.record("data path", old[..text.len()].escape_ascii(), text.escape_ascii());
            edits.overwrites.extend(patches(reference, text));
            edits.links.extend_from_slice(links);
        }
        (_, To::Variable(name)) => {
            edits.record("variable", old.escape_ascii(), name);
            edits.overwrites.extend(patches(reference, name.as_bytes()));
        }
        (_, To::CommandLine) => {
            let path = reference.path();
            edits.record("command", old.escape_ascii(), path.name().escape_ascii());
            let spaces = vec![b' '; old.len() - path.name().len()];
            edits.overwrites.extend(patches(reference, &[&spaces, path.name()].concat()));
        }
        (_, To::Command(_)) => {
            let path = reference.path();
            edits.record("command", old.escape_ascii(), path.name().escape_ascii());
            edits.overwrites.extend(patches(reference, &[path.name(), b"\0"].concat()));
        }
        _ => {}
    }
}

/// Writes `new` over the start of a reference, in each piece that this changes.
fn patches(reference: &Reference, new: &[u8]) -> Vec<Patch> {
    let whole = [Piece { offset: reference.offset, part: 0..new.len() }];
    let pieces = match &reference.site {
        Site::Constants { pieces, .. } => pieces,
        _ => &whole[..],
    };
    let patch = |piece: &Piece| {
        let part = piece.part.start..piece.part.end.min(new.len());
        let (old, new) = (reference.text.get(part.clone())?, new.get(part)?);
        let length = 1 + std::iter::zip(old, new).rposition(|(a, b)| a != b)?;
        Some(Patch::new(piece.offset, &old[..length], &new[..length]))
    };
    pieces.iter().filter_map(patch).collect()
}

/// Puts the strings in the padding, one after another, and points their loads there.
pub fn new_strings<'n>(
    strings: impl Iterator<Item = &'n NewString>,
    edits: &mut Edits,
) -> Result<()> {
    let mut used = 0;
    for NewString { old, new, uses } in strings {
        edits.record("short path", old, new);
        for has_slash in uses.spellings() {
            let address = uses.padding_address.wrapping_add(used as u64);
            for Pointer { field, address: old, .. } in
                uses.pointers.iter().filter(|it| it.has_slash == has_slash)
            {
                edits.overwrites.push(Patch::new(*field, old.to_le_bytes(), address.to_le_bytes()));
            }
            for load in uses.loads.iter().filter(|it| it.has_slash == has_slash) {
                let distance = i32::try_from(address.wrapping_sub(load.next) as i64)
                    .map_err(|_| error!(Elf, "its code is more than 2 GiB from its data"))?;
                edits.overwrites.push(Patch::new(
                    load.field,
                    load.distance.to_le_bytes(),
                    distance.to_le_bytes(),
                ));
            }
            let text = format!("{new}{}\0", if has_slash { "/" } else { "" });
            edits.overwrites.push(Patch::new(
                uses.padding.start + used,
                vec![0; text.len()],
                &text,
            ));
            used += text.len();
        }
    }
    Ok(())
}

/// With the links and files that make it search the prefix alone.
pub fn private_loader(
    file: &Selected,
    content: &Content,
    layout: &Layout,
    edits: &mut Edits,
) -> Result<()> {
    for edit in loader_edits(layout, content)? {
        edits.record("loader", edit.from, edit.to);
        edits.overwrites.extend(edit.patches);
    }

    let link = |path, target| Link {
        path,
        target,
        reason: Reason::Companion { by: file.place.clone().into() },
    };
    edits.links.push(link(layout.loader(), file.place.clone()));

    let [multiarch, lib] = layout.library_directories();
    match layout.libc {
        Libc::Glibc => edits.links.push(link(layout.short_library_directory(), multiarch)),
        Libc::Musl => {
            let path = layout.root.join(format!("etc/ld-musl-{}.path", layout.arch.machine()));
            edits.files.push((path, format!("{multiarch}:{lib}\n").into(), 0o644));
        }
    }
    Ok(())
}

/// Fails for a loader that cannot be made private.
pub fn loader_edits(layout: &Layout, loader: &Content) -> Result<Vec<Edit>> {
    let bytes = loader.bytes()?;
    let elf =
        Elf::parse(&bytes)?.ok_or_else(|| error!(Elf, "this loader is not an ELF program"))?;
    let code = Code::of(&elf, &bytes);

    let directories = [layout.short_library_directory(), layout.root.join("lib")];
    match layout.libc {
        Libc::Glibc => loader::privatise_glibc(&code, directories.map(|it| format!("{it}/"))),
        Libc::Musl => loader::privatise_musl(&code),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::patch;

    #[test]
    fn overlapping_immediates_are_rewritten_together() {
        let code = b"\x48\xb9/etc/fon\xc7\x40\x07nts\0\x48\x89\x08";
        let pieces = vec![Piece { offset: 2, part: 0..8 }, Piece { offset: 13, part: 7..11 }];
        let reference =
            Reference::new("/etc/fonts", 2, Site::Constants { pieces, others: Vec::new() });

        let patched = patch::splice(code, patches(&reference, b"/openhands")).unwrap();
        assert_eq!(patched, b"\x48\xb9/openhan\xc7\x40\x07nds\0\x48\x89\x08");
    }
}
