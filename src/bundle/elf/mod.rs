//! What an ELF file asks of its loader, and where in the file that is written.
//!
//! Only program headers are used, as by a loader, so a file without sections reads the same.

mod dynamic;
mod inlined;
pub mod loader;
mod notes;
mod spare;
mod strings;

use std::collections::HashSet;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::program_header::{PT_INTERP, PT_LOAD};
use goblin::elf::{ProgramHeader, header};

pub use dynamic::RunPath;
pub use inlined::{Inlined, inlined_paths};
pub use notes::Dlopen;
pub use spare::Spare;
pub use strings::{NamedPath, is_path_byte, named_paths, paths_in};

use crate::support::error::{Error, Result, error};
use crate::support::platform::Arch;

pub const MAGIC: &[u8] = b"\x7fELF";

/// Both architectures are 64-bit and little-endian.
const LAYOUT: Ctx = Ctx { container: Container::Big, le: Endian::Little };

#[derive(Debug)]
pub struct Elf {
    pub arch: Arch,
    pub interpreter: Option<Slot>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub run_path: Option<RunPath>,
    /// Pairs of a library and a symbol version that it must define.
    pub requires: Vec<(String, String)>,
    pub defines: HashSet<String>,
    pub dlopens: Vec<Dlopen>,
    /// The bytes that are mapped. A payload appended to the file is in none of them.
    pub segments: Vec<Range<usize>>,
}

/// A string in the file, which one that is no longer can replace.
#[derive(Debug)]
pub struct Slot {
    pub offset: usize,
    pub text: String,
}

impl Slot {
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.text.len()
    }

    fn read(bytes: &[u8], offset: usize) -> Result<Self> {
        let rest = bytes.get(offset..).ok_or_else(truncated)?;
        let text = &rest[..memchr::memchr(0, rest).ok_or_else(truncated)?];
        let text = String::from_utf8(text.to_vec())
            .map_err(|_| error!(Elf, "a name in it is not UTF-8"))?;
        Ok(Self { offset, text })
    }
}

impl Elf {
    /// `None` for anything but a program or library of an architecture that we build for.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        if !bytes.starts_with(MAGIC) {
            return Ok(None);
        }
        let header = goblin::elf::Elf::parse_header(bytes).map_err(|_| truncated())?;
        let ours = header.e_ident[header::EI_CLASS] == header::ELFCLASS64
            && header.e_ident[header::EI_DATA] == header::ELFDATA2LSB
            && matches!(header.e_type, header::ET_EXEC | header::ET_DYN);
        let Some(arch) = Arch::from_elf_machine(header.e_machine).filter(|_| ours) else {
            return Ok(None);
        };

        let headers =
            ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), LAYOUT)
                .map_err(|_| truncated())?;
        let of_type = |kind| headers.iter().filter(move |it| it.p_type == kind && it.p_filesz > 0);
        let interpreter =
            of_type(PT_INTERP).next().map(|it| Slot::read(bytes, it.p_offset as usize));

        let mut elf = Self {
            arch,
            interpreter: interpreter.transpose()?,
            soname: None,
            needed: Vec::new(),
            run_path: None,
            requires: Vec::new(),
            defines: HashSet::new(),
            dlopens: notes::dlopens(bytes, &headers),
            segments: of_type(PT_LOAD).map(|it| file_range(bytes, it)).collect::<Result<_>>()?,
        };
        dynamic::read(bytes, &headers, &mut elf)?;
        Ok(Some(elf))
    }

    /// Some libraries can be run too, and they have a soname.
    pub fn is_program(&self) -> bool {
        self.interpreter.is_some() && self.soname.is_none()
    }

    pub fn wants_musl(&self) -> bool {
        match &self.interpreter {
            Some(interpreter) => interpreter.text.contains("ld-musl"),
            None => {
                self.needed.iter().any(|name| name == "libc.so" || name.starts_with("libc.musl"))
            }
        }
    }
}

fn file_range(bytes: &[u8], header: &ProgramHeader) -> Result<Range<usize>> {
    let end = header.p_offset.checked_add(header.p_filesz).filter(|&end| end <= bytes.len() as u64);
    Ok(header.p_offset as usize..end.ok_or_else(truncated)? as usize)
}

fn truncated() -> Error {
    error!(Elf, "it is a truncated or corrupt ELF file")
}

/// Little-endian integers at an offset that may be anything.
fn read_u32(bytes: &[u8], offset: usize) -> Result<u32> {
    let field = bytes.get(offset..).and_then(<[u8]>::first_chunk).ok_or_else(truncated)?;
    Ok(u32::from_le_bytes(*field))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn small_program() -> Vec<u8> {
        std::fs::read("/bin/true").unwrap()
    }

    #[test]
    fn a_real_program_names_its_loader_libraries_and_versions() {
        let elf = Elf::parse(&small_program()).unwrap().unwrap();

        assert!(elf.is_program() && !elf.wants_musl());
        assert!(elf.needed.contains(&"libc.so.6".to_owned()));
        assert!(
            elf.requires.iter().any(|(file, it)| file == "libc.so.6" && it.starts_with("GLIBC_"))
        );
    }

    proptest! {
        #[test]
        fn damage_is_an_error_or_leaves_every_range_inside_the_file(
            damage in prop::collection::vec((0..3000_usize, any::<u8>()), 0..40),
            cut in 0..80_000_usize,
        ) {
            let mut bytes = small_program();
            damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(cut);

            if let Ok(Some(elf)) = Elf::parse(&bytes) {
                let slots = elf.interpreter.iter().chain(elf.run_path.iter().map(|it| &it.slot));
                let mut ranges = slots.map(Slot::range).chain(elf.segments.clone());
                prop_assert!(ranges.all(|range| range.end <= bytes.len()));
            }
        }
    }
}
