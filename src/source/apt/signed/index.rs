//! A `Packages` file in a form that is searched where it lies, so that only the few hundred
//! stanzas that a recipe reaches are ever parsed.

use std::io::Write;

use memchr::memchr;
use memmap2::Mmap;

use super::table::{self, ENTRY, KEPT, hash_name};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::store::{Store, StoredBlob};

/// From the digest of a `Packages` file, as the mirror has it, to that of its index.
const INDEXES: &str = "apt-indexes-1";

pub struct Index {
    bytes: Mmap,
    entries_at: usize,
    buckets_at: usize,
    buckets: usize,
}

/// A field that is absent is empty.
#[derive(Clone, Copy)]
pub struct Stanza<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub arch: &'a str,
    pub path: &'a str,
    pub sha256: &'a str,
    pub priority: &'a str,
    pub is_essential: bool,
    pub is_protected: bool,
    pub provides: &'a str,
    pub pre_depends: &'a str,
    pub depends: &'a str,
    pub conflicts: &'a str,
    pub breaks: &'a str,
}

impl Index {
    pub fn cached(store: &Store, packages: &Digest) -> Option<Self> {
        Self::open(&store.blob(&store.record(INDEXES, packages)?)?).ok()
    }

    /// `packages` is the digest of the file that `text` came out of.
    pub fn new(store: &Store, packages: &Digest, text: &[u8]) -> Result<Self> {
        let mut writer = store.writer()?;
        writer.write_all(&table::build(text))?;
        let blob = writer.finish()?;
        store.put_record(INDEXES, packages, &blob.digest)?;
        Self::open(&blob)
    }

    fn open(blob: &StoredBlob) -> Result<Self> {
        let file = fs_err::File::open(&blob.path)?;
        // SAFETY: a blob is replaced or removed, and never written to.
        #[expect(unsafe_code)]
        let bytes = unsafe { Mmap::map(file.file())? };

        let layout = || {
            let counts_at = bytes.len().checked_sub(8)?;
            let (entries, buckets) = (word(&bytes, counts_at), word(&bytes, counts_at + 4));
            let buckets_at = counts_at.checked_sub(4 * buckets)?;
            Some((buckets_at.checked_sub(4 * ENTRY * entries)?, buckets_at, buckets))
        };
        let (entries_at, buckets_at, buckets) =
            layout().ok_or_else(|| error!(Io, "{} is no index", blob.path.display()))?;
        Ok(Self { bytes, entries_at, buckets_at, buckets })
    }

    /// In the file's order: every stanza that has or provides `name`, and perhaps another.
    pub fn find(&self, name: &str) -> Vec<Stanza<'_>> {
        let mut offsets: Vec<usize> = self.entries(name).map(|(_, offset)| offset).collect();
        offsets.dedup();
        offsets.into_iter().rev().filter_map(|offset| self.stanza(offset)).collect()
    }

    /// How early the file first mentions `name`, in any field. apt breaks ties by that.
    pub fn first_mention(&self, name: &str) -> Option<usize> {
        self.entries(name).last().map(|(number, _)| number)
    }

    /// The name of each stanza.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let text = &self.bytes[..self.entries_at];
        let starts = memchr::memchr_iter(b'\n', text).skip(KEPT - 1).step_by(KEPT).map(|at| at + 1);
        std::iter::once(0).chain(starts).filter_map(|start| {
            let rest = &text[start..];
            str::from_utf8(&rest[..memchr(b'\n', rest)?]).ok().map(str::trim)
        })
    }

    /// The number and the stanza's offset of each entry for `name`, the last first.
    fn entries(&self, name: &str) -> impl Iterator<Item = (usize, usize)> {
        let (hash, _) = hash_name(name.as_bytes(), 0);
        let field = |number: usize, field: usize| {
            word(&self.bytes, self.entries_at + 4 * (ENTRY * number + field))
        };
        let first = word(&self.bytes, self.buckets_at + 4 * (hash[0] as usize % self.buckets));
        std::iter::successors(Some(first), move |&number| Some(field(number, 3)))
            .take_while(|&number| number != 0)
            .filter(move |&number| [0, 1].map(|half| field(number, half) as u32) == hash)
            .map(move |number| (number, field(number, 2)))
    }

    fn stanza(&self, offset: usize) -> Option<Stanza<'_>> {
        let text = &self.bytes[offset..self.entries_at];
        let end = memchr::memchr_iter(b'\n', text).nth(KEPT - 1)?;
        let mut lines = str::from_utf8(&text[..end]).ok().filter(|it| it.is_ascii())?.split('\n');
        let mut next = || lines.next().unwrap_or_default().trim();
        Some(Stanza {
            name: next(),
            version: next(),
            arch: next(),
            path: next(),
            sha256: next(),
            priority: next(),
            is_essential: next() == "yes",
            is_protected: [next(), next()].contains(&"yes"),
            provides: next(),
            pre_depends: next(),
            depends: next(),
            conflicts: next(),
            breaks: next(),
        })
    }
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(text: &[u8]) -> Index {
        let cache = tempfile::tempdir().unwrap();
        Index::new(&Store::at(cache.path()).unwrap(), &Digest::of(text), text).unwrap()
    }

    #[test]
    fn folded_fields_any_letter_case_and_crlf_are_read() {
        let index = index(
            b"\r\npackage: a\r\nDescription: Ren\xe9\r\n Depends: no\r\nDEPENDS: b,\r\n c\r\n\r\n\r\n\
              Package: d\nProvides: e (= 1),\n a\nVersion: 2",
        );
        let found = index.find("a");
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.name)), ["a", "d"]);
        assert_eq!(Vec::from_iter(found[0].depends.split_whitespace()), ["b,", "c"]);
        assert_eq!(index.find("e")[0].version, "2");
        assert_eq!(Vec::from_iter(index.names()), ["a", "d"]);
        assert!(index.first_mention("c") < index.first_mention("d"));
        assert!(index.find("no").is_empty());
    }

    proptest::proptest! {
        #[test]
        fn no_text_causes_a_panic(text in "(Package|Provides|Depends|[:, a(|\n\r\té]){0,40}") {
            let index = index(text.as_bytes());
            index.names().for_each(|name| drop(index.find(name)));
        }
    }
}
