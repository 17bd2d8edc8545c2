//! Changes to a file that say which bytes they replace. A mismatch or an overlap is an error.

use crate::support::error::{Result, error};
use crate::support::tree::{self, Content};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patch {
    pub offset: usize,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Patch {
    pub fn new(offset: usize, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        Self { offset, old: old.as_ref().to_vec(), new: new.as_ref().to_vec() }
    }

    fn end(&self) -> usize {
        self.offset + self.old.len()
    }
}

/// For binary formats: every patch keeps its length, so nothing moves and the file is not copied.
pub fn overwrite(content: &Content, patches: Vec<Patch>) -> Result<Content> {
    if patches.is_empty() {
        return Ok(content.clone());
    }
    if let Some(patch) = patches.iter().find(|it| it.old.len() != it.new.len()) {
        return Err(error!(Conflict, "the patch at byte {} would move what follows", patch.offset));
    }

    let patches = checked(&content.bytes()?, patches)?.into_iter();
    Ok(content.clone().patched(patches.map(|it| tree::Patch::new(it.offset, it.new))))
}

/// For text: a patch may be longer or shorter than what it replaces.
pub fn splice(bytes: &[u8], patches: Vec<Patch>) -> Result<Vec<u8>> {
    let (mut spliced, mut copied) = (Vec::new(), 0);
    for patch in checked(bytes, patches)? {
        spliced.extend(&bytes[copied..patch.offset]);
        spliced.extend(&patch.new);
        copied = patch.end();
    }
    spliced.extend(&bytes[copied..]);
    Ok(spliced)
}

/// In the order of the file. A patch that two references ask for counts once.
fn checked(bytes: &[u8], mut patches: Vec<Patch>) -> Result<Vec<Patch>> {
    patches.sort();
    patches.dedup();

    let mut previous_end = 0;
    for patch in &patches {
        let (offset, old) = (patch.offset, patch.old.escape_ascii());
        if bytes.get(offset..patch.end()) != Some(&patch.old) {
            return Err(error!(
                Conflict,
                "a patch expects `{old}` at byte {offset}, which is not there"
            ));
        }
        if offset < previous_end {
            return Err(error!(Conflict, "two patches overlap in `{old}`, at byte {offset}"));
        }
        previous_end = patch.end();
    }
    Ok(patches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_apply_only_if_they_match_and_keep_apart() {
        type Case =
            (&'static [(usize, &'static str, &'static str)], Result<&'static str, &'static str>);
        let cases: [Case; 6] = [
            (&[(4, "ef", "XYZ"), (0, "ab", "")], Ok("cdXYZ")),
            (&[(0, "ab", "12"), (2, "cd", "34")], Ok("1234ef")),
            (&[(0, "ab", "12"), (0, "ab", "12")], Ok("12cdef")),
            (&[(0, "abc", "123"), (2, "cd", "34")], Err("overlap")),
            (&[(1, "ab", "12")], Err("expects `ab` at byte 1")),
            (&[(5, "fg", "12")], Err("expects `fg`")),
        ];
        for (patches, expected) in cases {
            let patches = patches.iter().map(|&(at, old, new)| Patch::new(at, old, new)).collect();
            match (splice(b"abcdef", patches), expected) {
                (Ok(bytes), Ok(text)) => assert_eq!(bytes, text.as_bytes()),
                (Err(fault), Err(text)) => assert!(fault.to_string().contains(text), "{fault}"),
                (found, _) => panic!("{found:?}, not {expected:?}"),
            }
        }
    }

    #[test]
    fn a_binary_file_keeps_its_length() {
        let content = Content::from(b"abcdef".to_vec());
        let patched = overwrite(&content, vec![Patch::new(1, "bc", "12")]).unwrap();
        assert_eq!(&*patched.bytes().unwrap(), b"a12def");
        assert!(overwrite(&content, vec![Patch::new(1, "bc", "123")]).is_err());
    }
}
