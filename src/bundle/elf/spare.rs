//! Giving a program a longer string than it has room for, on amd64.
//!
//! The new string goes in the padding that fills a read-only segment's last page, and the
//! instructions that load the old one's address are pointed there.

use std::ops::Range;

use goblin::elf::ProgramHeader;
use goblin::elf::program_header::PT_LOAD;
use memchr::memmem;

use super::{Elf, LAYOUT};
use crate::support::platform::Arch;
use crate::support::tree::Patch;

const PAGE: usize = 4096;

/// The length of `lea REGISTER, [rip + DISTANCE]`, whose last four bytes are the distance.
const LEA: usize = 7;
const LEA_OPCODE: u8 = 0x8d;

pub struct Spare<'a> {
    bytes: &'a [u8],
    segments: Vec<ProgramHeader>,
    free: Range<usize>,
    /// The address of the first free byte.
    address: u64,
}

impl<'a> Spare<'a> {
    pub fn of(elf: &Elf, bytes: &'a [u8]) -> Option<Self> {
        let header =
            goblin::elf::Elf::parse_header(bytes).ok().filter(|_| elf.arch == Arch::Amd64)?;
        let (start, count) = (header.e_phoff as usize, header.e_phnum.into());
        let mut segments = ProgramHeader::parse(bytes, start, count, LAYOUT).ok()?;
        segments.retain(|it| it.p_type == PT_LOAD && it.p_filesz > 0);

        let padding = |pair: &[ProgramHeader]| {
            let (segment, next) = (&pair[0], &pair[1]);
            let end = segment.file_range().end;
            let free = end..end.next_multiple_of(PAGE).min(next.p_offset as usize);
            let is_mapped = !segment.is_write() && segment.p_filesz == segment.p_memsz;
            let is_blank = bytes.get(free.clone())?.iter().all(|&byte| byte == 0);
            (is_mapped && is_blank)
                .then_some((free, segment.p_vaddr.checked_add(segment.p_filesz)?))
        };
        let (free, address) =
            segments.windows(2).filter_map(padding).max_by_key(|it| it.0.len())?;
        Some(Self { bytes, segments, free, address })
    }

    /// No patches if there is no room, or if no instruction loads the C string `old`.
    pub fn repoint(&mut self, old: &[u8], new: &[u8]) -> Vec<Patch> {
        let addresses = self.addresses_of(&[old, b"\0"].concat());
        let redirect = |(offset, after, _): (usize, u64, u64)| {
            let distance = i32::try_from(self.address.checked_signed_diff(after)?).ok()?;
            Some(Patch::new(offset, distance.to_le_bytes()))
        };
        let loads = self.loads().filter(|(.., address)| addresses.contains(address));
        let mut patches: Vec<Patch> = loads.filter_map(redirect).collect();
        if patches.is_empty() || new.len() >= self.free.len() {
            return Vec::new();
        }

        patches.push(Patch::new(self.free.start, new));
        self.free.start += new.len() + 1;
        self.address = self.address.wrapping_add(new.len() as u64 + 1);
        patches
    }

    fn addresses_of(&self, text: &[u8]) -> Vec<u64> {
        let within = |segment: &ProgramHeader| {
            let found = memmem::find_iter(&self.bytes[segment.file_range()], text);
            found.map(|at| segment.p_vaddr.wrapping_add(at as u64)).collect::<Vec<_>>()
        };
        self.segments.iter().flat_map(within).collect()
    }

    /// For each `lea`: the offset of its distance, the address after it, and the one that it loads.
    fn loads(&self) -> impl Iterator<Item = (usize, u64, u64)> {
        self.segments.iter().filter(|it| it.is_executable()).flat_map(|segment| {
            let code = &self.bytes[segment.file_range()];
            memchr::memchr_iter(LEA_OPCODE, code).filter_map(move |opcode| {
                let start = opcode.checked_sub(1)?;
                let [0x48 | 0x4c, _, operands, distance @ ..] =
                    *code[start..].first_chunk::<LEA>()?
                else {
                    return None;
                };
                let after = segment.p_vaddr.wrapping_add((start + LEA) as u64);
                let loaded = after.wrapping_add_signed(i32::from_le_bytes(distance).into());
                let is_from_rip = operands & 0xc7 == 0x05;
                is_from_rip.then_some((segment.p_offset as usize + opcode + 2, after, loaded))
            })
        })
    }
}
