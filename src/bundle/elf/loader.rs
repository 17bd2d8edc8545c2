//! Making a copy of a loader private: it searches only our directories, and is deaf to the base's
//! `LD_*` variables, which its children still inherit. Every edit must match.

use memchr::memmem;

use super::Code;
use crate::bundle::patch::Patch;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

/// A directory in which no library can be put, for search entries too short to hold the prefix.
const NOWHERE: &str = "/sys/";

/// How glibc's variables begin after `LD_`, and what they become. Compilers turn the comparison
/// into constants of these widths.
const GLIBC_VARIABLES: [(&str, &str); 3] =
    [("LIBRARY_", "TOOLBOX_"), ("PREL", "OH_L"), ("AUDI", "OH_A")];

/// The base's variables, and those of the same length that a private loader heeds instead.
pub const VARIABLES: [(&str, &str); 2] =
    [("LD_LIBRARY_PATH", "LD_TOOLBOX_PATH"), ("LD_PRELOAD", "LD_OH_LOAD")];

pub struct Edit {
    pub from: String,
    pub to: String,
    pub patches: Vec<Patch>,
}

/// Debian's and Ubuntu's glibc. `directories` replace `/lib/TRIPLE/` and `/usr/lib/TRIPLE/`.
pub fn privatise_glibc(code: &Code, directories: [String; 2]) -> Result<Vec<Edit>> {
    let triple = code.elf.arch.triple();
    let theirs = [
        format!("/lib/{triple}/"),
        format!("/usr/lib/{triple}/"),
        "/lib/".into(),
        "/usr/lib/".into(),
    ];
    let ours = directories.into_iter().chain([NOWHERE.into(), NOWHERE.into()]);
    // The loader has a table of these lengths, so each entry keeps its own.
    let padded: Vec<String> =
        ours.zip(&theirs).map(|(ours, theirs)| format!("{ours:/<0$}", theirs.len())).collect();

    let mut edits = vec![
        replace(code, &theirs.join("\0"), &padded.join("\0")),
        replace(code, "/etc/ld.so.cache", "/sys/ld.so.cache"),
        replace(code, "/etc/ld.so.preload", "/sys/ld.so.preload"),
    ];
    for (from, to) in GLIBC_VARIABLES {
        let mut edit = replace(code, from, to);
        if code.elf.arch == Arch::Arm64 {
            edit.patches.extend(arm64_immediates(code, from.as_bytes(), to.as_bytes()));
        }
        edits.push(edit);
    }
    all_matched(edits)
}

/// musl takes its directories from a file beside it, so only the variables change.
pub fn privatise_musl(code: &Code) -> Result<Vec<Edit>> {
    all_matched(VARIABLES.map(|(from, to)| replace(code, from, to)).into())
}

/// In the data, and in the immediates of instructions.
fn replace(code: &Code, from: &str, to: &str) -> Edit {
    let is_immediate = |at: usize| {
        let immediate = code.instruction_at(at).map(|it| it.immediate());
        immediate.is_some_and(|it| it.start <= at && at + from.len() <= it.end)
    };
    let places = memmem::find_iter(code.bytes, from).filter(|_| from.len() == to.len());
    let places = places.filter(|&at| !code.holds(at) || is_immediate(at));
    let patches = places.map(|offset| Patch::new(offset, from, to)).collect();
    Edit { from: from.replace('\0', ":"), to: to.replace('\0', ":"), patches }
}

fn all_matched(edits: Vec<Edit>) -> Result<Vec<Edit>> {
    match edits.iter().find(|edit| edit.patches.is_empty()) {
        Some(Edit { from, .. }) => {
            Err(error!(Elf, "this loader does not hold `{from}`, so it cannot be made private")
                .help("use a Debian or Ubuntu suite"))
        }
        None => Ok(edits),
    }
}

/// arm64 builds a constant 16 bits at a time: a `movz`, and soon a `movk` into the same register.
/// Changing the first half is enough to make it another word. Each aligned word is an instruction.
fn arm64_immediates(code: &Code, from: &[u8], to: &[u8]) -> Vec<Patch> {
    const MOVZ: u32 = 0x5280_0000;
    const MOVK_SECOND: u32 = 0x72a0_0000;
    const REGISTER: u32 = 0x8000_001f;
    const REACH: usize = 16;
    let immediate = |text: &[u8]| u32::from(u16::from_le_bytes([text[0], text[1]])) << 5;

    let words: Vec<u32> =
        code.bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let rewritten = words.iter().enumerate().filter_map(|(index, &word)| {
        let register = word & REGISTER;
        let second = MOVK_SECOND | immediate(&from[2..]) | register;
        let builds_it = word == MOVZ | immediate(from) | register
            && code.holds(4 * index)
            && words[index..].iter().take(REACH).any(|&later| later == second);
        let new = MOVZ | immediate(to) | register;
        builds_it.then(|| Patch::new(4 * index, word.to_le_bytes(), new.to_le_bytes()))
    });
    rewritten.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::elf::Elf;
    use crate::bundle::elf::sample::{CODE, DATA, program};

    #[test]
    fn a_name_is_changed_in_data_and_immediates_but_not_where_instructions_happen_to_spell_it() {
        // cmp eax, "PREL"; then push rax; push rdx; and two prefixes.
        let bytes = program(b"\x3dPRELPREL\x90", b"LD_PRELOAD\0");
        let elf = Elf::parse(&bytes).unwrap().unwrap();
        let patches = replace(&Code::of(&elf, &bytes), "PREL", "OH_L").patches;
        assert_eq!(patches.iter().map(|it| it.offset).collect::<Vec<_>>(), [CODE + 1, DATA + 3]);
    }
}
