//! Which bytes of an ELF file are machine code, and the amd64 instructions in them.
//!
//! A search of the bytes only suggests where to look: an instruction counts once it has been decoded,
//! from the start of its function.

use std::ops::Range;

use goblin::elf::SectionHeader;
use goblin::elf::section_header::SHT_NOBITS;
use iced_x86::{ConstantOffsets, Decoder, DecoderOptions, Instruction, Mnemonic};
use memchr::memmem;

use super::{Elf, LAYOUT, read_u32};
use crate::support::platform::Arch;

/// `.eh_frame_hdr` as linkers write it: pairs of 32-bit distances from its own start.
const FUNCTION_TABLE: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// How far from an instruction its function is decoded. A decoder that starts inside an instruction
/// falls into step within a few more.
const MAX_DISTANCE: usize = 16 << 10;

/// Within so much code, the distances to one address have at most two upper halves.
const BLOCK: usize = 1 << 16;

pub struct Code<'a> {
    pub elf: &'a Elf,
    pub bytes: &'a [u8],
    ranges: Vec<Range<usize>>,
    /// The address of the table of functions, and its sorted entries.
    functions: (u64, &'a [[u8; 8]]),
}

pub struct Decoded {
    pub offset: usize,
    pub instruction: Instruction,
    constants: ConstantOffsets,
}

impl Decoded {
    /// Where in the file its immediate is; empty if it has none.
    pub fn immediate(&self) -> Range<usize> {
        let start = self.offset + self.constants.immediate_offset();
        start..start + self.constants.immediate_size()
    }

    pub fn displacement(&self) -> Range<usize> {
        let start = self.offset + self.constants.displacement_offset();
        start..start + self.constants.displacement_size()
    }

    pub fn is_load_of_address(&self) -> bool {
        self.instruction.mnemonic() == Mnemonic::Lea
    }

    /// The address that it names by its distance from the next instruction.
    pub fn relative_address(&self) -> Option<u64> {
        let instruction = &self.instruction;
        instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())
    }
}

impl<'a> Code<'a> {
    pub fn of(elf: &'a Elf, bytes: &'a [u8]) -> Self {
        let functions = function_table(elf, bytes).unwrap_or_default();
        let mut code = Self { elf, bytes, ranges: executable_sections(bytes), functions };
        if code.ranges.is_empty() {
            code.ranges = code.ranges_without_sections();
        }
        code
    }

    /// A segment that holds the headers holds the data too, so only its known functions count.
    fn ranges_without_sections(&self) -> Vec<Range<usize>> {
        let segments = self.elf.segments.iter().filter(|it| it.is_executable);
        let functions = || {
            let last = self.functions.1.len().checked_sub(1)?;
            Some(self.function(0)?..self.function(last)?)
        };
        let ranges = segments.map(|it| it.range.clone());
        ranges
            .filter_map(|range| if range.start == 0 { functions() } else { Some(range) })
            .collect()
    }

    pub fn holds(&self, offset: usize) -> bool {
        self.ranges.iter().any(|range| range.contains(&offset))
    }

    /// The part of the function around `offset` that can be decoded.
    pub fn function_at(&self, offset: usize) -> Option<Range<usize>> {
        let range = self.ranges.iter().find(|range| range.contains(&offset))?;
        let address = self.elf.address_of(offset).filter(|_| self.elf.arch == Arch::Amd64)?;
        let next = self.functions.1.partition_point(|entry| self.start_of(entry) <= address);

        let start = next.checked_sub(1).and_then(|own| self.function(own)).unwrap_or(0);
        let start = start.max(range.start).max(offset.saturating_sub(MAX_DISTANCE));
        let end = self.function(next).unwrap_or(usize::MAX);
        Some(start..end.min(range.end).min(offset + MAX_DISTANCE))
    }

    pub fn decode(&self, range: Range<usize>) -> impl Iterator<Item = Decoded> + use<'a> {
        let address = self.elf.address_of(range.start).unwrap_or(0);
        let bytes = self.bytes.get(range.clone()).unwrap_or_default();
        let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
        std::iter::from_fn(move || {
            let offset = range.start + decoder.position();
            let instruction = decoder.can_decode().then(|| decoder.decode())?;
            let constants = decoder.get_constant_offsets(&instruction);
            Some(Decoded { offset, instruction, constants })
        })
    }

    /// The instruction that the byte at `offset` is part of.
    pub fn instruction_at(&self, offset: usize) -> Option<Decoded> {
        let mut instructions = self.decode(self.function_at(offset)?);
        instructions.find(|it| offset < it.offset + it.instruction.len())
    }

    /// The instructions that name `address` by its distance from them.
    pub fn references_to(&self, address: u64) -> Vec<Decoded> {
        let blocks = self.ranges.iter().flat_map(|range| {
            range.clone().step_by(BLOCK).map(|start| start..range.end.min(start + BLOCK + 3))
        });
        let mut offsets: Vec<usize> = blocks.flat_map(|it| self.distances(it, address)).collect();
        offsets.sort_unstable();
        offsets.dedup();

        let decoded = offsets.into_iter().filter_map(|offset| self.instruction_at(offset));
        decoded.filter(|it| it.relative_address() == Some(address)).collect()
    }

    /// Where four bytes in `block` spell the distance from their end to `address`.
    fn distances(&self, block: Range<usize>, address: u64) -> Vec<usize> {
        let base = self.elf.address_of(block.start).unwrap_or(0);
        let distance = |at: usize| address.wrapping_sub(base).wrapping_sub(at as u64 + 4) as u32;
        let bytes = self.bytes.get(block.clone()).unwrap_or_default();

        let mut offsets = Vec::new();
        for upper in [distance(0), distance(BLOCK)].map(|it| ((it >> 16) as u16).to_le_bytes()) {
            // Matches may overlap, as in a run of zeros.
            let (finder, mut from) = (memmem::Finder::new(&upper), 2);
            while let Some(found) = bytes.get(from..).and_then(|rest| finder.find(rest)) {
                let at = from + found - 2;
                if bytes[at..].starts_with(&distance(at).to_le_bytes()) {
                    offsets.push(block.start + at);
                }
                from += found + 1;
            }
        }
        offsets
    }

    fn start_of(&self, entry: &[u8; 8]) -> u64 {
        let distance = i32::from_le_bytes([entry[0], entry[1], entry[2], entry[3]]);
        self.functions.0.wrapping_add_signed(distance.into())
    }

    fn function(&self, index: usize) -> Option<usize> {
        self.elf.offset_of(self.start_of(self.functions.1.get(index)?))
    }
}

fn function_table<'a>(elf: &Elf, bytes: &'a [u8]) -> Option<(u64, &'a [[u8; 8]])> {
    let address = elf.function_table?;
    let table =
        bytes.get(elf.offset_of(address)?..).filter(|it| it.starts_with(&FUNCTION_TABLE))?;
    let count = read_u32(table, 8).ok()? as usize;
    Some((address, table.get(12..)?.as_chunks().0.get(..count)?))
}

fn executable_sections(bytes: &[u8]) -> Vec<Range<usize>> {
    let sections = goblin::elf::Elf::parse_header(bytes).and_then(|header| {
        SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), LAYOUT)
    });
    let sections = sections.unwrap_or_default().into_iter();
    let code = sections.filter(|it| it.is_executable() && it.sh_type != SHT_NOBITS);
    code.filter_map(|it| it.file_range()).filter(|it| it.end <= bytes.len()).collect()
}
