//! Paths inside an image: absolute, normalised, and bytes rather than text.

use std::cmp::Ordering;
use std::fmt::{self, Debug, Display};
use std::ops::Bound;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Starts with `/` and has no empty, `.` or `..` component, so it cannot leave the root.
/// Sorts by component: a directory is directly followed by all that it holds.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImagePath(Arc<[u8]>);

impl ImagePath {
    pub fn root() -> Self {
        Self(Arc::from(&b"/"[..]))
    }

    /// Normalises by the text alone; `..` stops at the root.
    pub fn new(path: impl AsRef<[u8]>) -> Self {
        Self::normalise(Vec::new(), path.as_ref())
    }

    /// Appends `tail`, even if it starts with a slash.
    pub fn join(&self, tail: impl AsRef<[u8]>) -> Self {
        let head = if self.is_root() { Vec::new() } else { self.0.to_vec() };
        Self::normalise(head, tail.as_ref())
    }

    fn normalise(mut bytes: Vec<u8>, tail: &[u8]) -> Self {
        for component in tail.split(|&byte| byte == b'/') {
            match component {
                b"" | b"." => {}
                b".." => bytes.truncate(memchr::memrchr(b'/', &bytes).unwrap_or(0)),
                name => {
                    bytes.push(b'/');
                    bytes.extend_from_slice(name);
                }
            }
        }
        if bytes.is_empty() { Self::root() } else { Self(bytes.into()) }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Without the leading slash.
    pub fn relative(&self) -> &[u8] {
        &self.0[1..]
    }

    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    /// The last component; empty for the root.
    pub fn name(&self) -> &[u8] {
        &self.0[self.last_slash() + 1..]
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.last_slash().max(1)].into())
    }

    fn last_slash(&self) -> usize {
        memchr::memrchr(b'/', &self.0).unwrap_or(0)
    }

    /// The directories above this path, nearest first, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.parent()), |path| Some(path.parent()))
            .take_while(|path| !path.is_root())
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// What follows `directory`, without a leading slash; empty for `directory` itself.
    pub fn strip_prefix(&self, directory: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(&*directory.0)? {
            rest if rest.is_empty() || directory.is_root() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    /// Whether this is `directory` or lies under it.
    pub fn starts_with(&self, directory: &Self) -> bool {
        self.strip_prefix(directory).is_some()
    }

    /// The range of a sorted map that starts just after this path. Take from it while keys
    /// [`start with`](Self::starts_with) this path to get a directory's contents.
    pub fn onwards(&self) -> (Bound<&Self>, Bound<&Self>) {
        (Bound::Excluded(self), Bound::Unbounded)
    }

    /// Where a symlink at this path points, by the text alone.
    pub fn link_destination(&self, target: &[u8]) -> Self {
        if target.starts_with(b"/") { Self::new(target) } else { self.parent().join(target) }
    }

    /// The relative target that makes a symlink at this path point to `destination`.
    pub fn link_to(&self, destination: &Self) -> Vec<u8> {
        let parent = self.parent();
        let pairs = parent.components().zip(destination.components());
        let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();

        let up = parent.components().skip(shared).map(|_| &b".."[..]);
        let steps: Vec<&[u8]> = up.chain(destination.components().skip(shared)).collect();
        if steps.is_empty() { b".".to_vec() } else { steps.join(&b'/') }
    }

    /// Follows every symlink as the kernel would inside the image, never leaving its root.
    /// The result need not exist. `None` means a loop.
    pub fn resolve(&self, mut read_link: impl FnMut(&Self) -> Option<Vec<u8>>) -> Option<Self> {
        let mut pending: Vec<Vec<u8>> = self.components().rev().map(Vec::from).collect();
        let mut resolved = Self::root();
        let mut links = 0;

        while let Some(component) = pending.pop() {
            let next = resolved.join(&component);
            let Some(target) = read_link(&next) else {
                resolved = next;
                continue;
            };

            links += 1;
            if links > MAX_LINKS {
                return None;
            }
            if target.starts_with(b"/") {
                resolved = Self::root();
            }
            pending.extend(target.rsplit(|&byte| byte == b'/').map(Vec::from));
        }
        Some(resolved)
    }

    /// Like [`resolve`](Self::resolve), but the last component is never followed.
    pub fn resolve_parent(&self, read_link: impl FnMut(&Self) -> Option<Vec<u8>>) -> Option<Self> {
        Some(self.parent().resolve(read_link)?.join(self.name()))
    }
}

impl Ord for ImagePath {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (&*self.0, &*other.0);
        let words = ours.as_chunks::<8>().0.iter().zip(theirs.as_chunks::<8>().0);
        let mut index = 8 * words.take_while(|(a, b)| a == b).count();
        while index < ours.len() && index < theirs.len() && ours[index] == theirs[index] {
            index += 1;
        }

        let rank = |bytes: &[u8]| bytes.get(index).map(|&byte| (byte != b'/', byte));
        rank(ours).cmp(&rank(theirs))
    }
}

impl PartialOrd for ImagePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Display for ImagePath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl Debug for ImagePath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\"{}\"", self.0.escape_ascii())
    }
}

impl Serialize for ImagePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        lossless::serialize(&self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for ImagePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        lossless::deserialize(deserializer).map(Self::new)
    }
}

/// Stores a file name in a JSON string. A byte that is not UTF-8 becomes NUL, which no name can
/// hold, and two hex digits.
pub mod lossless {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(&chunk.valid().replace('\0', "\x0000"));
            text.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
        }
        serializer.serialize_str(&text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let mut parts = text.split('\0');
        let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
        for part in parts {
            let (digits, rest) = part.split_at_checked(2).ok_or(Error::custom("cut escape"))?;
            bytes.push(u8::from_str_radix(digits, 16).map_err(Error::custom)?);
            bytes.extend_from_slice(rest.as_bytes());
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_leave_the_root() {
        assert_eq!(ImagePath::new("../../etc/./x/../passwd/").to_string(), "/etc/passwd");
    }

    #[test]
    fn a_directory_sorts_directly_before_its_contents() {
        let mut paths = ["/long-name.b", "/long-name/z", "/long-name"].map(ImagePath::new);
        paths.sort();
        assert_eq!(paths, ["/long-name", "/long-name/z", "/long-name.b"].map(ImagePath::new));
    }

    #[test]
    fn links_resolve_physically_and_loops_end() {
        let read_link = |path: &ImagePath| match path.as_bytes() {
            b"/lib" => Some(b"usr/lib".to_vec()),
            b"/usr/lib/x" => Some(b"../share/x".to_vec()),
            b"/loop" => Some(b"/loop".to_vec()),
            _ => None,
        };
        let resolved = ImagePath::new("/lib/x/y").resolve(read_link);
        assert_eq!(resolved, Some(ImagePath::new("/usr/share/x/y")));
        assert_eq!(ImagePath::new("/loop").resolve(read_link), None);
    }

    #[test]
    fn names_that_are_not_utf8_survive_json() {
        let path = ImagePath::new(b"/caf\xe9/\\x41");
        let json = serde_json::to_string(&path).unwrap();
        assert_eq!(serde_json::from_str::<ImagePath>(&json).unwrap(), path);
    }
}
