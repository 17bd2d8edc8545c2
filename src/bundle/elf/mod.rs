//! What an ELF file asks of its loader, and where in the file that is written.
//!
//! That comes from the program headers, as for a loader, so a file without sections reads the same.

mod code;
mod dynamic;
pub mod loader;
mod notes;
#[cfg(test)]
pub mod sample;

use std::collections::HashSet;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::program_header::{PT_GNU_EH_FRAME, PT_INTERP, PT_LOAD};
use goblin::elf::{ProgramHeader, header};

pub use code::{Code, Decoded};
pub use dynamic::RunPath;
pub use notes::Dlopen;

use crate::support::error::{Error, Result, error};
use crate::support::platform::Arch;

pub const MAGIC: &[u8] = b"\x7fELF";

/// Both architectures are 64-bit and little-endian.
const LAYOUT: Ctx = Ctx { container: Container::Big, le: Endian::Little };

#[derive(Debug)]
pub struct Elf {
    pub arch: Arch,
    pub interpreter: Option<ElfString>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub run_path: Option<RunPath>,
    /// Pairs of a library and a symbol version that it must define.
    pub requires: Vec<(String, String)>,
    pub defines: HashSet<String>,
    pub dlopens: Vec<Dlopen>,
    /// The bytes that are mapped. A payload appended to the file is in none of them.
    pub segments: Vec<Segment>,
    /// Where the program headers end.
    pub headers_end: usize,
    /// Whether it is loaded at the addresses that it names, and so may hold them as immediates.
    pub is_fixed: bool,
    /// The address of `.eh_frame_hdr`, which lists where functions start.
    function_table: Option<u64>,
}

#[derive(Debug)]
pub struct Segment {
    pub range: Range<usize>,
    pub address: u64,
    pub is_executable: bool,
    /// Read-only, and all in the file.
    pub is_constant: bool,
}

/// A string in the file, which one that is no longer can replace.
#[derive(Clone, Debug)]
pub struct ElfString {
    pub offset: usize,
    pub text: String,
}

impl ElfString {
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
            of_type(PT_INTERP).next().map(|it| ElfString::read(bytes, it.p_offset as usize));

        let mut elf = Self {
            arch,
            interpreter: interpreter.transpose()?,
            soname: None,
            needed: Vec::new(),
            run_path: None,
            requires: Vec::new(),
            defines: HashSet::new(),
            dlopens: notes::dlopens(bytes, &headers),
            segments: of_type(PT_LOAD).map(|it| segment(bytes, it)).collect::<Result<_>>()?,
            headers_end: header.e_phoff as usize + headers.len() * ProgramHeader::size(LAYOUT),
            is_fixed: header.e_type == header::ET_EXEC,
            function_table: of_type(PT_GNU_EH_FRAME).next().map(|it| it.p_vaddr),
        };
        dynamic::read(bytes, &headers, &mut elf)?;
        Ok(Some(elf))
    }

    /// Where the byte at `offset` is mapped, if it is.
    pub fn address_of(&self, offset: usize) -> Option<u64> {
        let segment = self.segments.iter().find(|it| it.range.contains(&offset))?;
        segment.address.checked_add((offset - segment.range.start) as u64)
    }

    pub fn offset_of(&self, address: u64) -> Option<usize> {
        self.segments.iter().find_map(|segment| {
            let distance = address.checked_sub(segment.address)? as usize;
            (distance < segment.range.len()).then(|| segment.range.start + distance)
        })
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

fn segment(bytes: &[u8], header: &ProgramHeader) -> Result<Segment> {
    Ok(Segment {
        range: file_range(bytes, header)?,
        address: header.p_vaddr,
        is_executable: header.is_executable(),
        is_constant: !header.is_write() && header.p_filesz == header.p_memsz,
    })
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
                length in 0..80_000_usize,
            ) {
                let mut bytes = small_program();
                damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
                bytes.truncate(length);

                if let Ok(Some(elf)) = Elf::parse(&bytes) {
                    let strings = elf.interpreter.iter().chain(elf.run_path.iter().map(|it| &it.string));
                    let ends = strings.map(|it| it.offset + it.text.len());
    let mut ends = ends.chain(elf.segments.iter().map(|it| it.range.end));
                    prop_assert!(ends.all(|end| end <= bytes.len()));
                }
            }
        }
}
