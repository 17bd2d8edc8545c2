//! Libraries that a Python module or a jar loads at run time.

use std::io::{Cursor, Read};

use memchr::memmem;
use zip::ZipArchive;

use super::paths::{is_in_comment, leading_path, line_of};
use super::reference::{Reference, Site};
use crate::bundle::elf::Elf;
use crate::support::platform::Arch;

/// Of ctypes and cffi.
const CALLS: [&str; 3] = ["CDLL(", "LoadLibrary(", "dlopen("];

/// A larger library in a jar is not unpacked to be read.
const MAX_PACKED: u64 = 64 << 20;

/// The sonames that are passed to a loading call. One at the top level is loaded on import.
pub fn in_python(bytes: &[u8]) -> Vec<Reference> {
    let read = |(start, length): (usize, usize)| {
        let (before, quoted) = (&bytes[..start], bytes[start + length..].trim_ascii_start());
        let name = leading_path(quoted.strip_prefix(b"\"").or(quoted.strip_prefix(b"'"))?);
        let is_soname = name.starts_with(b"lib") && memmem::find(name, b".so").is_some();
        let is_sure = !line_of(before).first().is_some_and(|it| b" \t>".contains(it));
        (is_soname && !name.contains(&b'/') && !is_in_comment(before))
            .then(|| Reference::new(name, start, Site::Opened { is_sure }))
    };
    let calls = CALLS.iter().flat_map(|it| memmem::find_iter(bytes, it).map(|at| (at, it.len())));
    calls.filter_map(read).collect()
}

/// What the libraries in a jar need, once its code has unpacked them. Jars hold builds for many
/// systems, so only those for glibc on `arch` count.
pub fn in_jar(bytes: &[u8], arch: Arch) -> Vec<Reference> {
    let Ok(mut jar) = ZipArchive::new(Cursor::new(bytes)) else { return Vec::new() };
    let base_name = |path: &[u8]| path.rsplit(|&it| it == b'/').next().unwrap_or(path).to_vec();
    let names = jar.file_names_raw().enumerate().filter(|(_, name)| name.ends_with(b".so"));
    let packed: Vec<(usize, Vec<u8>)> = names.map(|(at, name)| (at, base_name(name))).collect();

    let mut read = |index: usize| {
        let mut library = Vec::new();
        jar.by_index(index).ok()?.take(MAX_PACKED).read_to_end(&mut library).ok()?;
        let elf = Elf::parse(&library).ok()?.filter(|it| it.arch == arch)?;
        elf.needed.iter().any(|it| it == "libc.so.6").then_some(elf.needed)
    };
    let needed = packed.iter().filter_map(|(index, _)| read(*index)).flatten();
    let outside = needed.filter(|name| packed.iter().all(|(_, it)| it != name.as_bytes()));
    outside.map(|name| Reference::new(name, 0, Site::Opened { is_sure: true })).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_literal_soname_counts_and_only_the_top_level_is_sure() {
        for (text, expected) in [
            ("z = ctypes.CDLL('libz.so.1')", Some(true)),
            ("try:\n    cdll.LoadLibrary( \"libz.so.1\")", Some(false)),
            ("# CDLL('libz.so.1')", None),
            ("CDLL(path); CDLL('zlib.dll'); ffi.dlopen('lib/z.so')", None),
        ] {
            let found = in_python(text.as_bytes()).pop();
            let is_sure = found.map(|it| matches!(it.site, Site::Opened { is_sure: true }));
            assert_eq!(is_sure, expected, "{text}");
        }
    }
}
