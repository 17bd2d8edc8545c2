//! Paths that a compiler broke into constants, as it does to copy a short string on amd64.
//!
//! Only the first constant can be recognised. The rest are found by knowing what to look for.

use std::ops::Range;

use memchr::memmem;

use super::{Elf, is_path_byte};
use crate::support::tree::Patch;

const ROOTS: [&str; 2] = ["/usr/", "/etc/"];

/// The sizes of a vector constant among the data, and of the immediates of instructions.
const VECTOR: usize = 16;
const IMMEDIATES: [usize; 3] = [8, 4, 2];

/// How far from the first constant the others are looked for.
const REACH: usize = 64;

/// The first constant of what may be a path. An ordinary string that is aligned looks the same.
pub struct Inlined<'a> {
    pub start: &'a [u8],
    pub offset: usize,
    bytes: &'a [u8],
}

/// One constant: where it is in the file, and the part of the path that it holds.
pub struct Piece {
    offset: usize,
    part: Range<usize>,
}

pub fn inlined_paths<'a>(elf: &Elf, bytes: &'a [u8]) -> Vec<Inlined<'a>> {
    let starts = |segment: &Range<usize>| {
        let found = ROOTS.iter().flat_map(|root| memmem::find_iter(&bytes[segment.clone()], root));
        found.filter_map(|at| Inlined::at(bytes, segment.start + at)).collect::<Vec<_>>()
    };
    elf.segments.iter().flat_map(starts).collect()
}

impl<'a> Inlined<'a> {
    fn at(bytes: &'a [u8], offset: usize) -> Option<Self> {
        let is_movabs = matches!(bytes[..offset], [.., 0x48 | 0x49, 0xb8..=0xbf]);
        let start = bytes.get(offset..offset + if is_movabs { IMMEDIATES[0] } else { VECTOR })?;
        let is_vector = offset.is_multiple_of(VECTOR);
        let is_path = start.iter().all(|&byte| is_path_byte(byte));
        (is_path && (is_movabs || is_vector)).then_some(Self { start, offset, bytes })
    }

    /// The constants that spell `path`, or `None` if this is some other path.
    pub fn pieces(&self, path: &[u8]) -> Option<Vec<Piece>> {
        if !path.starts_with(self.start) {
            return None;
        }
        let is_vector = self.start.len() == VECTOR;
        let mut pieces = vec![Piece { offset: self.offset, part: 0..self.start.len() }];
        while let Some(end) = pieces.last().map(|it| it.part.end).filter(|&end| end < path.len()) {
            let widths = if is_vector { &[VECTOR][..] } else { &IMMEDIATES };
            match widths.iter().find_map(|&width| self.next_piece(path, end, width, &pieces)) {
                Some(piece) => pieces.push(piece),
                // What follows a vector may be an immediate, far away in the code.
                None if is_vector => break,
                None => return None,
            }
        }
        Some(pieces)
    }

    /// Likewise, but `None` if the path goes on into this directory.
    pub fn pieces_of_whole(&self, directory: &[u8]) -> Option<Vec<Piece>> {
        let pieces = self.pieces(directory)?;
        let last = pieces.last()?;
        (self.bytes.get(last.offset + last.part.len()) != Some(&b'/')).then_some(pieces)
    }

    /// A constant that goes on from `end`. The last may overlap the one before it.
    fn next_piece(&self, path: &[u8], end: usize, width: usize, known: &[Piece]) -> Option<Piece> {
        let window = self.offset.saturating_sub(REACH)..self.offset + REACH + 2 * path.len();
        let is_free = |at: &usize| {
            known.iter().all(|it| !(it.offset..it.offset + it.part.len()).contains(at))
        };

        (end.saturating_sub(width - 1).max(1)..=end).find_map(|from| {
            let part = from..path.len().min(from + width);
            let holds = |at: &usize| {
                let rest = self
                    .bytes
                    .get(*at..at + width)
                    .and_then(|it| it.strip_prefix(&path[part.clone()]));
                rest.is_some_and(|rest| matches!(rest, [] | [0 | b'/', ..]))
            };
            let offset = window.clone().filter(is_free).find(holds)?;
            Some(Piece { offset, part })
        })
    }
}

impl Piece {
    /// Its share of `text`, which replaces as many bytes at the start of the path.
    pub fn patch(&self, text: &[u8]) -> Option<Patch> {
        let share = text.get(self.part.start..self.part.end.min(text.len()))?;
        Some(Patch::new(self.offset, share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::tree::Content;

    #[test]
    fn overlapping_immediates_are_rewritten_together() {
        let code = b"\x48\xb9/etc/fon\xc7\x40\x07nts\0\x48\x89\x08";
        let inlined = Inlined::at(code, 2).unwrap();
        assert!(inlined.pieces(b"/etc/fondue").is_none());

        let pieces = inlined.pieces(b"/etc/fonts").unwrap();
        let patches = pieces.iter().filter_map(|piece| piece.patch(b"/openhands"));
        let patched = Content::from(code.to_vec()).patched(patches).bytes().unwrap();
        assert_eq!(&*patched, b"\x48\xb9/openhan\xc7\x40\x07nds\0\x48\x89\x08");
    }
}
