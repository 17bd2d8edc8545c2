//! Short links at the top of the prefix, through which a compiled-in path is moved without
//! changing its length.
//!
//! The first 11 bytes of `/usr/share/misc/magic` become `/openhands/`, and `/openhands/misc` is made
//! a link to `share/misc`. The tail stays as it is, since linkers share tails between strings.

use std::collections::HashMap;

use super::layout::PrefixPath;
use crate::recipe::MAX_PREFIX;
use crate::support::error::{Result, error};

/// The prefix and a slash.
pub const OVERWRITTEN: usize = MAX_PREFIX + 1;

const NAME_BYTES: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub struct Aliases {
    prefix: PrefixPath,
    /// Where each name at the top of the prefix leads. `None` is something other than an alias.
    names: HashMap<Vec<u8>, Option<PrefixPath>>,
}

pub struct Alias {
    pub link: PrefixPath,
    /// As long as the head that it replaces.
    pub text: Vec<u8>,
}

impl Aliases {
    pub fn new(prefix: &PrefixPath) -> Self {
        Self { prefix: prefix.clone(), names: HashMap::new() }
    }

    /// The fewest whole components of `path` that leave room for a name. `None` if it is too short.
    pub fn head(path: &[u8]) -> Option<&[u8]> {
        let path = path.strip_suffix(b"/").unwrap_or(path);
        let rest = path.get(OVERWRITTEN + 1..)?;
        Some(&path[..OVERWRITTEN + 1 + memchr::memchr(b'/', rest).unwrap_or(rest.len())])
    }

    /// Keeps aliases off the top-level name that `path` lies under.
    pub fn reserve(&mut self, path: &PrefixPath) {
        let name = path
            .in_image()
            .strip_prefix(self.prefix.in_image())
            .and_then(|rest| rest.split(|&it| it == b'/').next());
        if let Some(name) = name.filter(|name| !self.names.contains_key(*name)) {
            self.names.insert(name.to_vec(), None);
        }
    }

    pub fn is_reserved(&self, name: &[u8]) -> bool {
        self.names.get(name) == Some(&None)
    }

    /// Whether `name` leads to `place` now, as it does unless it was taken.
    pub fn claim(&mut self, name: &[u8], place: &PrefixPath) -> bool {
        self.names.entry(name.to_vec()).or_insert(Some(place.clone())).as_ref() == Some(place)
    }

    /// An alias to stand for `head`, which now lives at `place`.
    pub fn assign(&mut self, head: &[u8], place: &PrefixPath) -> Result<Alias> {
        let mut name: Vec<u8> =
            head[OVERWRITTEN..].iter().map(|&it| if it == b'/' { b'_' } else { it }).collect();
        let first_bytes =
            [name[0]].into_iter().filter(|&it| it != b'.').chain(NAME_BYTES.iter().copied());

        for first in first_bytes {
            name[0] = first;
            if self.claim(&name, place) {
                let text = [format!("{:/<OVERWRITTEN$}", self.prefix).as_bytes(), &name].concat();
                return Ok(Alias { link: self.prefix.join(name), text });
            }
        }
        let head = head.escape_ascii();
        let rival = self.names.get(&name).cloned().flatten().unwrap_or(self.prefix.join(name));
        Err(error!(Conflict, "no name is left for {head}: {rival} and others have them all")
            .help(format!("add \"{head}\" to `unmoved` under [bundle]")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::layout::Layout;
    use crate::support::path::ImagePath;
    use crate::support::platform::Arch;

    fn layout(prefix: &str) -> Layout {
        Layout::main(&ImagePath::new(prefix), Arch::Amd64)
    }

    fn place(path: &[u8]) -> PrefixPath {
        layout("/openhands").place(&ImagePath::new(path))
    }

    fn moved(aliases: &mut Aliases, path: &str) -> String {
        let head = Aliases::head(path.as_bytes()).unwrap();
        let alias = aliases.assign(head, &place(head)).unwrap();
        String::from_utf8(alias.text).unwrap() + &path[head.len()..]
    }

    #[test]
    fn colliding_paths_get_names_of_their_own_and_keep_their_length() {
        let mut aliases = Aliases::new(&layout("/openhands").top());
        aliases.reserve(&place(b"/usr/bin/sh"));

        assert_eq!(moved(&mut aliases, "/usr/share/misc/magic"), "/openhands/misc/magic");
        assert_eq!(moved(&mut aliases, "/usr/lib/ssl/certs"), "/openhands/l/certs");
        assert_eq!(moved(&mut aliases, "/usr/lib/tcl"), "/openhands/0");
        assert_eq!(moved(&mut aliases, "/usr/lib/ssl"), "/openhands/l");
        assert_eq!(moved(&mut aliases, "/usr/lib/R/bin/exec"), "/openhands/0in/exec");
    }

    #[test]
    fn a_short_prefix_is_padded_with_slashes() {
        let mut aliases = Aliases::new(&layout("/oh").top());
        assert_eq!(moved(&mut aliases, "/usr/share/misc"), "/oh////////misc");
    }
}
