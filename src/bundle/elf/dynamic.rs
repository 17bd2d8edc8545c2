//! The dynamic section: libraries, run paths and symbol versions.

use goblin::elf::dynamic::{
    DT_NEEDED, DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRTAB, DT_VERDEF, DT_VERNEED,
};
use goblin::elf::program_header::PT_DYNAMIC;
use goblin::elf::{Dynamic, ProgramHeader};

use super::{Elf, ElfString, LAYOUT, file_range, read_u32, truncated};
use crate::bundle::patch::Patch;
use crate::support::error::Result;

const ENTRY_SIZE: usize = 16;
const WEAK_VERSION: u32 = 0x2;

#[derive(Clone, Debug)]
pub struct RunPath {
    pub string: ElfString,
    /// `DT_RPATH` also serves the libraries that this file brings in; `DT_RUNPATH` does not.
    pub inherited: bool,
    /// Where the dynamic entry holds the string's index, and that index.
    pointer: (usize, u64),
    /// How far into the string the first symbol's name starts: linkers let strings share their tails.
    first_symbol: Option<usize>,
}

impl RunPath {
    /// Reads the symbols too, which only [`replace`](Self::replace) needs.
    pub fn with_symbols(&self, bytes: &[u8]) -> Self {
        let text = &self.string.text;
        if text.split(':').all(|entry| entry.starts_with("$ORIGIN")) {
            return self.clone();
        }

        let symbols = goblin::elf::Elf::parse(bytes).map(|elf| elf.dynsyms).unwrap_or_default();
        let starts =
            symbols.iter().filter_map(|it| it.st_name.checked_sub(self.pointer.1 as usize));
        Self { first_symbol: starts.filter(|&start| start < text.len()).min(), ..self.clone() }
    }

    /// Patches that put `text` at the end of the string. `None` if it is longer, or if that would
    /// change a symbol's name.
    pub fn replace(&self, text: &str) -> Option<Vec<Patch>> {
        let (old, (field, index)) = (self.string.text.as_bytes(), self.pointer);
        let start = old.len().checked_sub(text.len())?;

        let last_change = std::iter::zip(&old[start..], text.as_bytes()).rposition(|(a, b)| a != b);
        if last_change.zip(self.first_symbol).is_some_and(|(last, symbol)| symbol <= start + last) {
            return None;
        }
        Some(vec![
            Patch::new(self.string.offset + start, &old[start..], text),
            Patch::new(field, index.to_le_bytes(), (index + start as u64).to_le_bytes()),
        ])
    }

    #[cfg(test)]
    pub fn sample(text: &str, first_symbol: Option<usize>) -> Self {
        let string = ElfString { offset: 8, text: text.to_owned() };
        Self { string, inherited: false, pointer: (0, 8), first_symbol }
    }
}

pub fn read(bytes: &[u8], headers: &[ProgramHeader], elf: &mut Elf) -> Result<()> {
    let Some(segment) = headers.iter().find(|it| it.p_type == PT_DYNAMIC) else { return Ok(()) };
    let start = file_range(bytes, segment)?.start;
    // Without the other headers goblin lists the entries, and leaves their addresses to us.
    let parsed =
        Dynamic::parse(bytes, std::slice::from_ref(segment), LAYOUT).map_err(|_| truncated())?;
    let entries = parsed.map(|dynamic| dynamic.dyns).unwrap_or_default();

    let Some(table) = entries.iter().find(|entry| entry.d_tag == DT_STRTAB) else { return Ok(()) };
    let strings = Strings { bytes, start: offset_of(table.d_val, elf)? };
    let has_run_path = entries.iter().any(|entry| entry.d_tag == DT_RUNPATH);

    for (position, entry) in entries.iter().enumerate() {
        match entry.d_tag {
            DT_NEEDED => elf.needed.push(strings.get(entry.d_val)?.text),
            DT_SONAME => elf.soname = Some(strings.get(entry.d_val)?.text),
            DT_RPATH if has_run_path => {}
            DT_RPATH | DT_RUNPATH => {
                let pointer = (start + position * ENTRY_SIZE + 8, entry.d_val);
                let (string, inherited) = (strings.get(entry.d_val)?, !has_run_path);
                elf.run_path = Some(RunPath { string, inherited, pointer, first_symbol: None });
            }
            DT_VERNEED => read_required(&strings, offset_of(entry.d_val, elf)?, elf)?,
            DT_VERDEF => read_defined(&strings, offset_of(entry.d_val, elf)?, elf)?,
            _ => {}
        }
    }
    Ok(())
}

struct Strings<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl Strings<'_> {
    fn get(&self, index: u64) -> Result<ElfString> {
        ElfString::read(self.bytes, self.start.saturating_add(index as usize))
    }

    /// The string whose index is stored at `field`.
    fn at(&self, field: usize) -> Result<String> {
        Ok(self.get(read_u32(self.bytes, field)?.into())?.text)
    }
}

/// `Elf64_Verneed` and `Elf64_Vernaux`. goblin finds these through sections, which may be gone.
fn read_required(strings: &Strings, first: usize, elf: &mut Elf) -> Result<()> {
    let bytes = strings.bytes;
    for library in chain(bytes, first, 12)? {
        let file = strings.at(library + 4)?;
        for version in chain(bytes, library + read_u32(bytes, library + 8)? as usize, 12)? {
            if read_u32(bytes, version + 4)? & WEAK_VERSION == 0 {
                elf.requires.push((file.clone(), strings.at(version + 8)?));
            }
        }
    }
    Ok(())
}

/// `Elf64_Verdef`, and the first `Elf64_Verdaux` of each.
fn read_defined(strings: &Strings, first: usize, elf: &mut Elf) -> Result<()> {
    for version in chain(strings.bytes, first, 16)? {
        let name = version + read_u32(strings.bytes, version + 12)? as usize;
        elf.defines.insert(strings.at(name)?);
    }
    Ok(())
}

/// The offsets of records that each hold the distance to the next at `next_field`.
fn chain(bytes: &[u8], first: usize, next_field: usize) -> Result<Vec<usize>> {
    const MAX_RECORDS: usize = 1000;
    let mut offsets = vec![first];
    while let Some(&last) = offsets.last().filter(|_| offsets.len() < MAX_RECORDS) {
        match read_u32(bytes, last + next_field)? {
            0 => return Ok(offsets),
            distance => offsets.push(last + distance as usize),
        }
    }
    Err(truncated())
}

fn offset_of(address: u64, elf: &Elf) -> Result<usize> {
    elf.offset_of(address).ok_or_else(truncated)
}
