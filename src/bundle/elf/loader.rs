//! Making a copy of a loader private: it searches only our directories, and is deaf to the base's
//! `LD_*` variables, which its children still inherit. Every edit must match.

use memchr::memmem;

use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::tree::Patch;

/// A directory in which no library can be put, for search entries too short to hold the prefix.
const NOWHERE: &str = "/sys/";

/// How glibc's variables begin after `LD_`, and what they become. Compilers turn the comparison
/// into constants of these widths.
const GLIBC_VARIABLES: [(&str, &str); 3] =
    [("LIBRARY_", "TOOLBOX_"), ("PREL", "OH_L"), ("AUDI", "OH_A")];
const MUSL_VARIABLES: [(&str, &str); 2] =
    [("LD_LIBRARY_PATH", "LD_TOOLBOX_PATH"), ("LD_PRELOAD", "LD_OH_LOAD")];

pub struct Edit {
    pub from: String,
    pub to: String,
    pub patches: Vec<Patch>,
}

/// Debian's and Ubuntu's glibc. `directories` replace `/lib/TRIPLE/` and `/usr/lib/TRIPLE/`.
pub fn privatise_glibc(bytes: &[u8], arch: Arch, directories: [String; 2]) -> Result<Vec<Edit>> {
    let triple = arch.triple();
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
        replace(bytes, &theirs.join("\0"), &padded.join("\0")),
        replace(bytes, "/etc/ld.so.cache", "/sys/ld.so.cache"),
        replace(bytes, "/etc/ld.so.preload", "/sys/ld.so.preload"),
    ];
    for (from, to) in GLIBC_VARIABLES {
        let mut edit = replace(bytes, from, to);
        if arch == Arch::Arm64 {
            edit.patches.extend(arm64_immediates(bytes, from.as_bytes(), to.as_bytes()));
        }
        edits.push(edit);
    }
    all_matched(edits)
}

/// musl takes its directories from a file beside it, so only the variables change.
pub fn privatise_musl(bytes: &[u8]) -> Result<Vec<Edit>> {
    all_matched(MUSL_VARIABLES.map(|(from, to)| replace(bytes, from, to)).into())
}

fn replace(bytes: &[u8], from: &str, to: &str) -> Edit {
    let places = memmem::find_iter(bytes, from).filter(|_| from.len() == to.len());
    let patches = places.map(|offset| Patch::new(offset, to)).collect();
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
/// Changing the first half is enough to make it another word.
fn arm64_immediates(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<Patch> {
    const MOVZ: u32 = 0x5280_0000;
    const MOVK_SECOND: u32 = 0x72a0_0000;
    const REGISTER: u32 = 0x8000_001f;
    const REACH: usize = 16;
    let immediate = |text: &[u8]| u32::from(u16::from_le_bytes([text[0], text[1]])) << 5;

    let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let rewritten = words.iter().enumerate().filter_map(|(index, &word)| {
        let register = word & REGISTER;
        let second = MOVK_SECOND | immediate(&from[2..]) | register;
        let builds_it = word == MOVZ | immediate(from) | register
            && words[index..].iter().take(REACH).any(|&later| later == second);
        builds_it.then(|| Patch::new(4 * index, (MOVZ | immediate(to) | register).to_le_bytes()))
    });
    rewritten.collect()
}
