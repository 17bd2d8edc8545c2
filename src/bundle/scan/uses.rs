//! How an amd64 program comes by a C string, which says whether a longer one can take its place.

use std::collections::BTreeSet;
use std::ops::Range;

use goblin::elf::reloc::R_X86_64_RELATIVE;
use iced_x86::{FlowControl, Mnemonic, OpKind, Register};
use memchr::memmem;

use super::paths::leading_path;
use crate::bundle::elf::{Code, Decoded, Elf};
use crate::support::platform::Arch;

const PAGE: usize = 4096;

/// What these hold outlives a call.
const SAVED: [Register; 6] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];

#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub loads: Vec<Load>,
    /// Whether a pointer or another kind of instruction leads to the string too.
    pub has_others: bool,
    /// The relocations that make pointers to it, if they and the loads are all that lead there.
    pub pointers: Vec<Pointer>,
    /// The zeros that fill a read-only segment's last page, where new strings can go.
    pub padding: Range<usize>,
    pub padding_address: u64,
}

/// A `lea` that takes the string's address.
#[derive(Clone, Debug, Default)]
pub struct Load {
    /// The string's offset, and whether it has a slash at its end.
    pub string: usize,
    pub has_slash: bool,
    /// Where the instruction holds its distance to the string, and that distance.
    pub field: usize,
    pub distance: i32,
    /// The address that the distance is counted from.
    pub next: u64,
    /// The other names that are passed along with it, if it serves just one call.
    pub passed_with: Vec<Vec<u8>>,
}

/// The addend of a relocation, which the loader turns into the string's address.
#[derive(Clone, Debug)]
pub struct Pointer {
    pub field: usize,
    pub address: u64,
    pub has_slash: bool,
}

impl Uses {
    /// Lets pointers move with the loads. That is safe on the way to a command, where no table keeps
    /// a length beside them.
    pub fn with_pointers(mut self, path: &[u8], elf: &Elf, bytes: &[u8]) -> Self {
        if elf.arch != Arch::Amd64 || !self.has_others {
            return self;
        }
        let code = Code::of(elf, bytes);
        self.has_others = false;
        for (string, has_slash) in occurrences(path, bytes) {
            let Some(address) = elf.address_of(string) else { continue };
            let entry = [u64::from(R_X86_64_RELATIVE), address].map(u64::to_le_bytes).concat();
            let fields = memmem::find_iter(bytes, &entry).map(|at| at + size_of::<u64>());
            let fields: Vec<usize> = fields.filter(|at| at.is_multiple_of(8)).collect();

            let mut uses = code.references_to(address).into_iter();
            self.has_others |= (fields.is_empty() && has_pointer(&code, address))
                || uses.any(|it| it.instruction.mnemonic() != Mnemonic::Lea);
            self.pointers.extend(fields.into_iter().map(|field| Pointer {
                field,
                address,
                has_slash,
            }));
        }
        self
    }

    /// Whether the string is wanted with a last slash, without one, or both.
    pub fn spellings(&self) -> BTreeSet<bool> {
        let loads = self.loads.iter().map(|it| it.has_slash);
        loads.chain(self.pointers.iter().map(|it| it.has_slash)).collect()
    }

    /// Of every C string that ends in `path`, with or without a last slash.
    pub fn of(path: &[u8], elf: &Elf, bytes: &[u8]) -> Self {
        let code = Code::of(elf, bytes);
        let (padding, padding_address) = padding(elf, bytes).unwrap_or_default();
        let mut uses = Self { padding, padding_address, ..Self::default() };

        for (string, has_slash) in occurrences(path, bytes) {
            uses.add(&code, string, has_slash);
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
                let passed_with = passed_with(code, &decoded).unwrap_or_default();
                self.loads.push(Load { string, has_slash, field, distance, next, passed_with });
            } else {
                self.has_others = true;
            }
        }
    }
}

fn occurrences(path: &[u8], bytes: &[u8]) -> Vec<(usize, bool)> {
    let find = |(end, has_slash): (&[u8], bool)| -> Vec<_> {
        memmem::find_iter(bytes, &[path, end].concat()).map(|at| (at, has_slash)).collect()
    };
    [(&b"\0"[..], false), (b"/\0", true)].into_iter().flat_map(find).collect()
}

/// `None` if the address is kept for later, or no call follows.
fn passed_with(code: &Code, load: &Decoded) -> Option<Vec<Vec<u8>>> {
    let function: Vec<Decoded> = code.decode(code.function_at(load.offset)?).collect();
    let mut runs =
        function.split_inclusive(|it| it.instruction.flow_control() != FlowControl::Next);
    let run = runs.find(|run| run.iter().any(|it| it.offset == load.offset))?;

    let mut holders = vec![load.instruction.op0_register()];
    for later in run.iter().filter(|it| it.offset > load.offset).map(|it| &it.instruction) {
        let is_copy = later.op_count() > 1 && holders.contains(&later.op1_register());
        match later.op0_kind() {
            OpKind::Register if is_copy => holders.push(later.op0_register()),
            OpKind::Memory if is_copy => return None,
            _ => {}
        }
    }
    let is_kept = holders.iter().any(|it| SAVED.contains(it) || !it.is_gpr());
    let is_call = run.last()?.instruction.mnemonic() == Mnemonic::Call;

    let others = run.iter().filter(|it| it.offset != load.offset);
    let strings = others.filter_map(|it| code.elf.offset_of(it.relative_address()?));
    let names = strings.map(|at| leading_path(&code.bytes[at..]).to_vec());
    (is_call && !is_kept).then(|| names.collect())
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
    fn a_name_is_passed_with_a_load_only_if_the_address_is_not_kept() {
        for (load, between, expected) in [
            (b"\x48\x8d\x3d", &b""[..], 1),
            (b"\x48\x8d\x05", b"\x48\x89\xc7", 1),
            (b"\x48\x8d\x1d", b"", 0),
            (b"\x48\x8d\x3d", b"\x48\x89\xfb", 0),
            (b"\x48\x8d\x3d", b"\x48\x89\x3c\x24", 0),
        ] {
            // lea rsi, ["hosts"]; the load; perhaps a copy; call rdx
            let code = with_reference(&with_reference(b"", b"\x48\x8d\x35", 5), load, 0);
            let bytes = program(&[&code, between, b"\xff\xd2"].concat(), b"/etc\0hosts\0");
            let uses = Uses::of(b"/etc", &Elf::parse(&bytes).unwrap().unwrap(), &bytes);
            assert_eq!(uses.loads[0].passed_with, vec![b"hosts"; expected], "{load:?} {between:?}");
        }
    }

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
