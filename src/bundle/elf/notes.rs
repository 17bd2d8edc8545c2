//! `.note.dlopen`: the libraries that a file says it opens at run time.

use goblin::elf::ProgramHeader;
use goblin::elf::program_header::PT_NOTE;
use serde::Deserialize;

use super::{file_range, read_u32};

const OWNER: &[u8] = b"FDO\0";
const DLOPEN: u32 = 0x407c_0c0a;

#[derive(Debug, Deserialize)]
pub struct Dlopen {
    /// Alternatives, best first.
    pub soname: Vec<String>,
    #[serde(default)]
    priority: String,
}

impl Dlopen {
    pub fn is_required(&self) -> bool {
        self.priority == "required"
    }
}

/// A malformed note is ignored, as it is by the loader.
pub fn dlopens(bytes: &[u8], headers: &[ProgramHeader]) -> Vec<Dlopen> {
    let mut found = Vec::new();
    for header in headers.iter().filter(|header| header.p_type == PT_NOTE) {
        let mut rest = file_range(bytes, header).map_or(&[][..], |range| &bytes[range]);
        let alignment = if header.p_align == 8 { 8 } else { 4 };
        while let Some((owner, kind, body)) = next_note(&mut rest, alignment) {
            if (owner, kind) == (OWNER, DLOPEN) {
                let json = body.split(|&byte| byte == 0).next().unwrap_or_default();
                found.extend(serde_json::from_slice::<Vec<Dlopen>>(json).unwrap_or_default());
            }
        }
    }
    found
}

fn next_note<'a>(rest: &mut &'a [u8], alignment: usize) -> Option<(&'a [u8], u32, &'a [u8])> {
    let note = *rest;
    let field = |offset| read_u32(note, offset).ok();
    let owner_end = 12 + field(0)? as usize;
    let body_start = owner_end.next_multiple_of(alignment);
    let body_end = body_start + field(4)? as usize;

    *rest = note.get(body_end.next_multiple_of(alignment)..).unwrap_or_default();
    Some((note.get(12..owner_end)?, field(8)?, note.get(body_start..body_end)?))
}
