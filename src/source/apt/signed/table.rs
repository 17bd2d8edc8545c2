//! Writing the searchable form of a `Packages` file.
//!
//! It is the stanzas, with one line for each of [`FIELDS`]; a hash table's entries; its buckets;
//! and the number of each. An entry leads from a name to a stanza that has or provides it.

use memchr::memchr;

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
pub const KEPT: usize = 14;
const PROVIDES: usize = 9;

/// Two halves of a hash, a stanza's offset, and the number of the next entry in the bucket.
pub const ENTRY: usize = 4;

pub fn build(text: &[u8]) -> Vec<u8> {
    Builder::run(text)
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
pub fn hash_name(text: &[u8], mut at: usize) -> ([u32; 2], usize) {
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

    #[test]
    fn each_field_has_a_key_of_its_own() {
        let keys = std::collections::HashSet::from(FIELDS.map(|it| key(it.as_bytes())));
        assert_eq!(keys.len(), FIELDS.len());
    }
}
