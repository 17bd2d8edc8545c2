//! A `Packages` file in a form that is searched where it lies, so that only the few hundred
//! stanzas that a recipe reaches are ever parsed.
//!
//! It is the stanzas, with one line for each of [`FIELDS`]; a hash table's entries; its buckets;
//! and the number of each. An entry leads from a name to a stanza that has or provides it.

use std::io::Write;

use memchr::memchr;
use memmap2::Mmap;

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::store::{Store, StoredBlob};

/// From the digest of a `Packages` file, as the mirror has it, to that of its index.
const INDEXES: &str = "apt-indexes-1";

/// Those that are kept, and then those that only mention names.
const FIELDS: [&str; 18] = [
    "Package",
    "Version",
    "Architecture",
    "Filename",
    "SHA256",
    "Priority",
    "Essential",
    "Important",
    "Protected",
    "Provides",
    "Pre-Depends",
    "Depends",
    "Conflicts",
    "Breaks",
    "Recommends",
    "Suggests",
    "Replaces",
    "Enhances",
];
const KEPT: usize = 14;
const PROVIDES: usize = 9;

/// Two halves of a hash, a stanza's offset, and the number of the next entry in the bucket.
const ENTRY: usize = 4;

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
        writer.write_all(&Builder::run(text))?;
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

/// Its loops are over plain indices, so that a million lines are quick in an unoptimised build too.
struct Builder {
    output: Vec<u8>,
    /// Entry 0 stands for none.
    entries: Vec<[u32; ENTRY]>,
    buckets: Vec<u32>,
}

impl Builder {
    fn run(text: &[u8]) -> Vec<u8> {
        let mut builder = Self {
            output: Vec::with_capacity(text.len() / 2),
            entries: vec![[0; ENTRY]],
            buckets: vec![0; text.len() / 200 + 1],
        };
        let mut by_key = [FIELDS.len(); 256];
        (0..FIELDS.len()).for_each(|field| by_key[key(FIELDS[field].as_bytes())] = field);

        // The last is for all other fields.
        let mut spans = [(0, 0); FIELDS.len() + 1];
        let (mut start, mut field) = (0, FIELDS.len());
        for end in memchr::memchr_iter(b'\n', text).chain([text.len(); 2]) {
            if start >= end || text[start] == b'\r' {
                builder.add(text, &spans);
                (spans, field) = ([(0, 0); FIELDS.len() + 1], FIELDS.len());
            } else if text[start] == b' ' || text[start] == b'\t' {
                spans[field].1 = end;
            } else {
                let mut colon = start + 1;
                while colon < end && text[colon] != b':' {
                    colon += 1;
                }
                let name = &text[start..colon];
                field = by_key[key(name)];
                if field < FIELDS.len() && (colon == end || !is_named(name, FIELDS[field])) {
                    field = FIELDS.len();
                }
                spans[field] = (colon + 1, end);
            }
            start = end + 1;
        }
        builder.finish()
    }

    fn add(&mut self, text: &[u8], spans: &[(usize, usize)]) {
        let value = |field: usize| &text[spans[field].0..spans[field].1];
        if value(0).is_empty() {
            return;
        }

        // In the order in which apt meets them.
        self.enter(value(0), true);
        (PROVIDES + 1..FIELDS.len()).for_each(|field| self.enter(value(field), false));
        self.enter(value(PROVIDES), true);

        for field in 0..KEPT {
            let mut rest = value(field);
            while let Some(fold) = if rest.is_empty() { None } else { memchr(b'\n', rest) } {
                self.output.extend_from_slice(&rest[..fold]);
                rest = &rest[fold + 1..];
            }
            self.output.extend_from_slice(rest);
            self.output.push(b'\n');
        }
    }

    /// A name that the stanza only mentions gets an entry only if it has none.
    fn enter(&mut self, names: &[u8], is_own: bool) {
        let (mut at, length) = (0, names.len());
        while at < length {
            if names[at] <= b' ' || names[at] == b',' || names[at] == b'|' {
                at += 1;
                continue;
            }
            let ([low, high], end) = hash_name(names, at);
            let bucket = low as usize % self.buckets.len();
            let (first, entries) = (self.buckets[bucket], &self.entries[..]);

            let mut found = if is_own { 0 } else { first as usize };
            while found != 0 && (entries[found][0] != low || entries[found][1] != high) {
                found = entries[found][3] as usize;
            }
            if found == 0 {
                self.buckets[bucket] = self.entries.len() as u32;
                self.entries.push([low, high, self.output.len() as u32, first]);
            }

            at = end;
            while at < length && names[at] != b',' && names[at] != b'|' {
                at += 1;
            }
        }
    }

    fn finish(mut self) -> Vec<u8> {
        let counts = [self.entries.len() as u32, self.buckets.len() as u32];
        for word in [self.entries.as_flattened(), &self.buckets, &counts].concat() {
            self.output.extend_from_slice(&word.to_le_bytes());
        }
        self.output
    }
}

/// Differs for each of [`FIELDS`], and not by letter case.
fn key(name: &[u8]) -> usize {
    let (first, last) = (name[0] as usize | 0x20, name[name.len() - 1] as usize | 0x20);
    (name.len() * 30 + first * 6 + last) % 256
}

fn is_named(name: &[u8], field: &str) -> bool {
    name == field.as_bytes() || name.eq_ignore_ascii_case(field.as_bytes())
}

/// FNV-1a of the name that starts at `at`, and where that name ends.
fn hash_name(text: &[u8], mut at: usize) -> ([u32; 2], usize) {
    let (mut hash, length) = (0xcbf2_9ce4_8422_2325_u64, text.len());
    while at < length && !matches!(text[at], 0..=b' ' | b',' | b'|' | b'(') {
        hash = (hash ^ text[at] as u64).wrapping_mul(0x100_0000_01b3);
        at += 1;
    }
    ([hash as u32, (hash >> 32) as u32], at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(text: &[u8]) -> Index {
        let cache = tempfile::tempdir().unwrap();
        Index::new(&Store::at(cache.path()).unwrap(), &Digest::of(text), text).unwrap()
    }

    #[test]
    fn each_field_has_a_key_of_its_own() {
        let keys = std::collections::HashSet::from(FIELDS.map(|it| key(it.as_bytes())));
        assert_eq!(keys.len(), FIELDS.len());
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
