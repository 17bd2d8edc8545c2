//! How an amd64 program comes by a C string, which says whether a longer one can take its place.

use std::ops::Range;

use iced_x86::Mnemonic;
use memchr::memmem;

use crate::bundle::elf::{Code, Elf};

const PAGE: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub loads: Vec<Load>,
    /// Whether a pointer or another kind of instruction leads to the string too.
    pub has_others: bool,
    /// The zeros that fill a read-only segment's last page, where new strings can go.
    pub padding: Range<usize>,
    pub padding_address: u64,
}

/// A `lea` that takes the string's address.
#[derive(Clone, Debug)]
pub struct Load {
    /// The string's offset, and whether it has a slash at its end.
    pub string: usize,
    pub has_slash: bool,
    /// Where the instruction holds its distance to the string, and that distance.
    pub field: usize,
    pub distance: i32,
    /// The address that the distance is counted from.
    pub next: u64,
}

impl Uses {
    /// Of every C string that ends in `path`, with or without a last slash.
    pub fn of(path: &[u8], elf: &Elf, bytes: &[u8]) -> Self {
        let code = Code::of(elf, bytes);
        let (padding, padding_address) = padding(elf, bytes).unwrap_or_default();
        let mut uses = Self { padding, padding_address, ..Self::default() };

        for (end, has_slash) in [(&b"\0"[..], false), (b"/\0", true)] {
            for string in memmem::find_iter(bytes, &[path, end].concat()) {
                uses.add(&code, string, has_slash);
            }
        }
        uses
    }

    fn add(&mut self, code: &Code, string: usize, has_slash: bool) {
        let Some(address) = code.elf.address_of(string) else { return };
        self.has_others |= has_pointer(code, address);

        for decoded in code.references_to(address) {
            if decoded.instruction.mnemonic() == Mnemonic::Lea {
                let (field, next) = (decoded.displacement().start, decoded.instruction.next_ip());
                let distance = address.wrapping_sub(next) as i32;
                self.loads.push(Load { string, has_slash, field, distance, next });
            } else {
                self.has_others = true;
            }
        }
    }
}

/// In a table or a relocation, or in an instruction of a program that is not position-independent.
fn has_pointer(code: &Code, address: u64) -> bool {
    let pointer = address.to_le_bytes();
    let is_in_data = |at: usize| {
        at.is_multiple_of(pointer.len())
            && at >= code.elf.headers_end
            && code.bytes[at..].starts_with(&pointer)
            && code.elf.address_of(at).is_some()
    };
    let is_immediate = |at| {
        code.elf.is_fixed && code.instruction_at(at).is_some_and(|it| it.immediate().start == at)
    };
    let mut found = memmem::find_iter(code.bytes, &pointer[..4]);
    found.any(|at| if code.holds(at) { is_immediate(at) } else { is_in_data(at) })
}

/// The largest there is, with its address.
fn padding(elf: &Elf, bytes: &[u8]) -> Option<(Range<usize>, u64)> {
    let all = elf.segments.windows(2).filter(|pair| pair[0].is_constant).filter_map(|pair| {
        let (segment, end) = (&pair[0], pair[0].range.end);
        let free = end..end.next_multiple_of(PAGE).min(pair[1].range.start);
        let address = segment.address.checked_add(segment.range.len() as u64)?;
        bytes.get(free.clone())?.iter().all(|&byte| byte == 0).then_some((free, address))
    });
    all.max_by_key(|(free, _)| free.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::elf::sample::{DATA, program, with_reference};

    #[test]
    fn only_a_decoded_lea_is_a_load() {
        const LEA: &[u8] = b"\x48\x8d\x3d";
        let lea = with_reference(b"", LEA, 0);
        let pointer = [&b"/etc/a\0\0"[..], &DATA.to_le_bytes()].concat();
        let cases = [
            ("one", &lea[..], &b"/etc/a\0"[..], 1, false),
            ("two", &with_reference(&lea, LEA, 0), b"/etc/a\0", 2, false),
            ("with a slash", &lea, b"/etc/a/\0", 1, false),
            ("another string", &lea, b"/etc/ab\0", 0, false),
            ("in an immediate", &with_reference(b"\x48\xb8\x90", LEA, 0), b"/etc/a\0", 0, false),
            ("and a copy", &with_reference(&lea, b"\x8b\x05", 0), b"/etc/a\0", 1, true),
            ("and a pointer", &lea, &pointer, 1, true),
        ];
        for (name, code, data, loads, has_others) in cases {
            let bytes = program(code, data);
            let uses = Uses::of(b"/etc/a", &Elf::parse(&bytes).unwrap().unwrap(), &bytes);
            assert_eq!((uses.loads.len(), uses.has_others), (loads, has_others), "{name}");
        }
    }
}
