//! Directories that all packages share, in a text that shows which part of one it is after.

use memchr::memmem;

use super::closure::{Closure, Reached};
use crate::bundle::elf::{NamedPath, is_path_byte};
use crate::support::path::ImagePath;

/// As long as a variable gets, with its braces.
const MAX_VARIABLE: usize = 64;

impl Closure<'_> {
    /// One such as `'/usr/share'`, in a text that also quotes the name of a directory that its
    /// package, or a dependency, has there.
    pub(super) fn quoted_directory<'t>(
        &mut self,
        file: &Reached,
        named: &NamedPath<'t>,
        bytes: &[u8],
    ) -> Option<(&'t [u8], ImagePath)> {
        let directory = ImagePath::new(named.text);
        let is_shared =
            self.is_shared_and_free(named) && is_quoted(bytes, named.offset, named.text);
        let deb = self.wanted_owner(&file.entry).filter(|_| is_shared)?;

        let paths = self.needs_of(deb).into_iter().chain([deb]).flat_map(|it| &it.paths);
        let is_named = |path: &&ImagePath| {
            path.starts_with(&directory)
                && path.parent() == directory
                && self.view.entry(path).is_some_and(|it| it.is_directory())
                && self.is_movable(path)
                && memmem::find_iter(bytes, path.name()).any(|at| is_quoted(bytes, at, path.name()))
        };
        let inside: Vec<&ImagePath> = paths.filter(is_named).collect();
        for path in &inside {
            self.keep_named(file, path);
        }
        let text = named.text.strip_suffix(b"/").unwrap_or(named.text);
        (!inside.is_empty()).then(|| (text, self.layout.place(&directory)))
    }

    /// The start of `/usr/lib/${arch}/NAME`, if the architecture's directory has that name.
    pub(super) fn directory_before_variable<'t>(
        &mut self,
        file: &Reached,
        named: &NamedPath<'t>,
        bytes: &[u8],
    ) -> Option<(&'t [u8], ImagePath)> {
        let text = named.text.strip_suffix(b"/").filter(|&it| it == b"/usr/lib")?;
        let rest = &bytes[named.offset + named.text.len()..];
        let end = rest.iter().take(MAX_VARIABLE).position(|it| b"/ \n".contains(it))?;
        let name = rest[end..].strip_prefix(b"/").filter(|_| b"$#%{".contains(&rest[0]))?;
        let name = name.split(|&it| it == b'/' || !is_path_byte(it)).next()?;

        let directory = ImagePath::new(text);
        let path = directory.join(self.layout.arch.triple()).join(name);
        self.is_movable(&path).then(|| {
            self.keep_named(file, &path);
            (text, self.layout.place(&directory))
        })
    }
}

fn is_quoted(bytes: &[u8], offset: usize, text: &[u8]) -> bool {
    let (before, after) = (bytes[..offset].last(), bytes.get(offset + text.len()));
    before == after && matches!(before, Some(b'"' | b'\''))
}
