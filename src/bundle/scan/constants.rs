//! Paths that a compiler broke into constants, as it does to copy a short string on amd64.
//!
//! The function that has the first constant is decoded, and the path is read from what it stores.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use iced_x86::{FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use memchr::memmem;

use super::paths::{is_path_byte, leading_path};
use super::reference::{Piece, Reference, Site};
use crate::bundle::elf::{Code, Decoded};

const ROOTS: [&str; 2] = ["/usr/", "/etc/"];

/// The size and alignment of a vector constant among the data.
pub const VECTOR: usize = 16;

const MAX_PATH: usize = 256;

#[derive(Clone, PartialEq)]
enum Value {
    /// These bytes of the file.
    Constant(Range<usize>),
    /// Whatever the instruction at this offset left in the register.
    Unknown(usize, Register),
}

/// A constant that is written to memory.
struct Store {
    /// What the address is counted from, and in which run of instructions without a call or jump.
    base: (Value, Register, usize),
    displacement: i64,
    constant: Range<usize>,
}

pub fn scan(code: &Code) -> Vec<Reference> {
    let starts = first_constants(code);
    let users = starts.iter().flat_map(|&start| users_of(code, start));
    let functions = users.filter_map(|it| code.function_at(it)).map(|it| (it.start, it.end));

    let mut paths = Vec::new();
    for (start, end) in functions.collect::<BTreeSet<_>>() {
        let stores = stores(code, start..end);
        let firsts = stores.iter().filter(|it| starts.contains(&it.constant.start));
        paths.extend(firsts.map(|first| (first.constant.start, read(first, &stores, code.bytes))));
    }
    paths.sort_by_key(|(offset, _)| *offset);
    paths.dedup();

    let reference = |(offset, (text, pieces)): &(usize, (Vec<u8>, Vec<Piece>))| {
        let others = paths.iter().filter(|(at, (other, _))| at == offset && other != text);
        let others = others.map(|(_, (other, _))| other.clone()).collect();
        Reference::new(text, *offset, Site::Constants { pieces: pieces.clone(), others })
    };
    paths.iter().map(reference).collect()
}

/// Where an immediate or a vector could start a path.
fn first_constants(code: &Code) -> BTreeSet<usize> {
    let is_vector = |at: usize| {
        let bytes = code.bytes.get(at..at + VECTOR).filter(|_| at.is_multiple_of(VECTOR));
        bytes.is_some_and(|bytes| bytes.iter().all(|&byte| is_path_byte(byte)))
    };
    let found = ROOTS.iter().flat_map(|root| memmem::find_iter(code.bytes, root));
    found.filter(|&at| code.holds(at) || is_vector(at)).collect()
}

/// The offsets of the instructions that have or load the constant at `offset`.
fn users_of(code: &Code, offset: usize) -> Vec<usize> {
    if code.holds(offset) {
        return vec![offset];
    }
    let users = code.elf.address_of(offset).map(|it| code.references_to(it)).unwrap_or_default();
    users.iter().filter(|it| is_move(it)).map(|it| it.offset).collect()
}

/// Follows constants through registers, in the order of the instructions.
fn stores(code: &Code, function: Range<usize>) -> Vec<Store> {
    let mut registers: HashMap<Register, Value> = HashMap::new();
    let mut factory = InstructionInfoFactory::new();
    let (mut stores, mut run) = (Vec::new(), 0);

    for decoded in code.decode(function) {
        let instruction = &decoded.instruction;
        let source = is_move(&decoded).then(|| source(code, &decoded, &registers)).flatten();
        if let (Some(Value::Constant(constant)), OpKind::Memory) = (&source, instruction.op0_kind())
        {
            let length = constant.len().min(instruction.memory_size().size());
            let base = value_of(instruction.memory_base(), &registers);
            stores.push(Store {
                base: (base, instruction.memory_index(), run),
                displacement: instruction.memory_displacement64() as i64,
                constant: constant.start..constant.start + length,
            });
        }

        for used in factory.info(instruction).used_registers() {
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                let register = used.register().full_register();
                registers.insert(register, Value::Unknown(decoded.offset, register));
            }
        }
        if let Some(value) = source.filter(|_| instruction.op0_kind() == OpKind::Register) {
            registers.insert(instruction.op0_register().full_register(), value);
        }
        match instruction.flow_control() {
            FlowControl::Next | FlowControl::ConditionalBranch => {}
            _ => run += 1,
        }
    }
    stores
}

fn is_move(decoded: &Decoded) -> bool {
    use Mnemonic::*;
    let moves = [Mov, Movq, Movaps, Movups, Movdqa, Movdqu, Vmovaps, Vmovups, Vmovdqa, Vmovdqu];
    moves.contains(&decoded.instruction.mnemonic())
}

/// What a move copies.
fn source(code: &Code, decoded: &Decoded, registers: &HashMap<Register, Value>) -> Option<Value> {
    let instruction = &decoded.instruction;
    match instruction.op1_kind() {
        OpKind::Register => Some(value_of(instruction.op1_register(), registers)),
        OpKind::Memory => {
            let start = code.elf.offset_of(decoded.relative_address()?)?;
            let end = code.bytes.len().min(start + instruction.memory_size().size());
            Some(Value::Constant(start..end))
        }
        _ => Some(Value::Constant(decoded.immediate())),
    }
}

fn value_of(register: Register, registers: &HashMap<Register, Value>) -> Value {
    let register = register.full_register();
    registers.get(&register).cloned().unwrap_or(Value::Unknown(0, register))
}

/// The path that starts with `first`, as far as constants spell it. Pieces may overlap.
fn read(first: &Store, stores: &[Store], bytes: &[u8]) -> (Vec<u8>, Vec<Piece>) {
    let start_of = |store: &Store| {
        let start = usize::try_from(store.displacement.checked_sub(first.displacement)?).ok()?;
        (store.base == first.base && (1..MAX_PATH).contains(&start)).then_some(start)
    };
    let mut later: Vec<_> = stores.iter().filter_map(|it| Some((start_of(it)?, it))).collect();
    later.sort_by_key(|(start, _)| *start);

    let (mut text, mut pieces) = (Vec::new(), Vec::new());
    for (start, store) in [(0, first)].into_iter().chain(later) {
        let constant = &bytes[store.constant.clone()];
        let Some(overlap) = text.get(start..).map(<[u8]>::len) else { break };
        if std::iter::zip(&text[start..], constant).all(|(known, byte)| known == byte) {
            text.extend(constant.iter().skip(overlap));
            pieces
                .push(Piece { offset: store.constant.start, part: start..start + constant.len() });
        }
    }
    (leading_path(&text).to_vec(), pieces)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::elf::Elf;
    use crate::bundle::elf::sample::{CODE, program, with_reference};
    use crate::bundle::scan::paths::literals;

    fn found(code: &[u8]) -> Vec<Reference> {
        let bytes = program(code, b"/usr/share/appli");
        scan(&Code::of(&Elf::parse(&bytes).unwrap().unwrap(), &bytes))
    }

    /// `movaps xmm0, [data]`, then the rest.
    fn with_vector(rest: &[u8]) -> Vec<u8> {
        [&with_reference(b"", b"\x0f\x28\x05", 0), rest].concat()
    }

    #[test]
    fn a_path_is_what_the_instructions_store_side_by_side() {
        let cases: [(&str, &[u8], &str); 8] = [
            ("immediates", b"\x48\xb9/etc/fon\x48\x89\x08\xc7\x40\x07nts\0", "/etc/fonts"),
            ("the tail first", b"\x48\xb9/etc/fon\xc7\x40\x07nts\0\x48\x89\x08", "/etc/fonts"),
            ("another buffer", b"\x48\xb9/etc/fon\x48\x89\x08\xc7\x43\x07nts\0", "/etc/fon"),
            (
                "a call between",
                b"\x48\xb9/etc/fon\x48\x89\x08\xff\xd2\xc7\x40\x07nts\0",
                "/etc/fon",
            ),
            ("overwritten", b"\x48\xb9/etc/fon\x31\xc9\x48\x89\x08", ""),
            ("inside another instruction", b"\xb8\0\0\x48\xb9/etc/fon\x48\x89\x08", ""),
            ("a vector", &with_vector(b"\x0f\x11\x07\xc7\x47\x10cat\0"), "/usr/share/applicat"),
            ("a vector that is not stored", &with_vector(b"\xc3"), ""),
        ];
        for (name, code, expected) in cases {
            assert_eq!(literals(&found(code)), expected, "{name}");
        }
    }

    #[test]
    fn overlapping_pieces_are_all_listed() {
        let found = found(b"\x48\xb9/etc/fon\x48\x89\x08\xc7\x40\x07nts\0");
        let Site::Constants { pieces, .. } = &found[0].site else { panic!() };
        let piece = |at, part| Piece { offset: CODE + at, part };
        assert_eq!(pieces, &[piece(2, 0..8), piece(16, 7..11)]);
    }

    #[test]
    fn two_paths_that_share_a_constant_know_of_each_other() {
        let found =
            found(&with_vector(b"\x0f\x11\x07\xc7\x47\x10cat\0\x0f\x11\x06\xc7\x46\x10ant\0"));
        assert_eq!(literals(&found), "/usr/share/applicat /usr/share/appliant");
        let Site::Constants { others, .. } = &found[0].site else { panic!() };
        assert_eq!(others, &[b"/usr/share/appliant"]);
    }
}
