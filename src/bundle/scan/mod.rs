//! Step 1: what a file refers to, from its bytes alone. No scanner knows of packages or policy.

mod bytecode;
mod constants;
mod elf;
pub mod jar;
mod loader;
mod loads;
mod paths;
mod reference;
mod script;
mod text;
mod uses;
mod words;

use std::sync::Arc;

pub use reference::{Payload, Piece, Reference, Shebang, Site};
#[cfg(test)]
pub use uses::Load;
pub use uses::{Pointer, Uses};
pub use words::Words;

use super::elf::{Elf, MAGIC};
use crate::support::error::Result;
use crate::support::platform::Arch;
use crate::support::tree::Content;

/// Names that say a file holds no machine code, which saves opening most of a Python tree.
const PLAIN_DATA: [&str; 10] =
    [".py", ".pyc", ".pyi", ".js", ".json", ".h", ".txt", ".html", ".pm", ".rb"];

/// glibc's, which holds the directory of its modules. Without it, every program that has a UTF-8
/// locale parses 58 kB of text when it starts.
const CHARACTER_SET_INDEX: &[u8] = b"gconv-modules.cache";

/// Such a file builds its paths from variables, as a script does.
const PKG_CONFIG: &[u8] = b".pc";

/// How much of a file shows its format.
const SAMPLE: u64 = 512;

/// Larger texts are tables and word lists.
const MAX_TEXT: u64 = 4 << 20;

/// How much of a file is of interest. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Depth {
    /// What it takes to start: an interpreter, libraries and a run path.
    Start,
    /// The strings of ELF files.
    Strings,
    /// Paths in every format.
    All,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub name: &'a [u8],
    pub is_executable: bool,
    pub arch: Arch,
    pub depth: Depth,
}

#[derive(Debug, Default)]
pub enum Format {
    Elf(Arc<Elf>),
    BrokenElf,
    /// Anything behind a `#!` line.
    Script {
        is_text: bool,
    },
    Text,
    /// With its manifest unfolded, which is what the references are in.
    Jar(String),
    Bytecode,
    /// Binary, and known to hold nothing but C strings and their offsets.
    Strings,
    #[default]
    Other,
}

/// What each scanner gives.
type Found = (Format, Vec<Reference>);

#[derive(Default)]
pub struct Scan {
    pub format: Format,
    pub references: Vec<Reference>,
    pub words: Words,
}

impl Scan {
    /// Whether it is machine code or a script.
    pub fn is_program(&self) -> bool {
        matches!(self.format, Format::Elf(_) | Format::Script { .. })
    }
}

pub fn scan(content: &Content, request: Request) -> Result<Scan> {
    let Request { name, is_executable, depth, .. } = request;
    let is_data = !is_executable && PLAIN_DATA.iter().any(|it| name.ends_with(it.as_bytes()));
    if name.ends_with(b".py") && is_data && depth < Depth::All {
        return Ok(Scan { references: loads::in_python(&content.bytes()?), ..Scan::default() });
    } else if is_data && depth < Depth::All {
        return Ok(Scan::default());
    }

    let head = content.head(SAMPLE)?;
    let read = |scanner: &dyn Fn(&[u8]) -> Found| {
        let bytes = content.bytes()?;
        let (format, references) = scanner(&bytes);
        Ok(Scan { format, references, words: Words::from(bytes) })
    };
    if name == CHARACTER_SET_INDEX {
        read(&|bytes| (Format::Strings, paths::strings(bytes, 0..bytes.len())))
    } else if head.starts_with(MAGIC) && !is_data {
        read(&|bytes| elf::scan(bytes, request))
    } else if head.starts_with(b"#!") {
        read(&|bytes| script::scan(bytes, request))
    } else if name.ends_with(b".jar") {
        read(&|bytes| {
            let (format, mut references) =
                if depth == Depth::All { jar::scan(bytes) } else { Found::default() };
            references.extend(loads::in_jar(bytes, request.arch));
            (format, references)
        })
    } else if depth < Depth::All {
        Ok(Scan::default())
    } else if bytecode::is_binary(&head) && !bytecode::has_checksums(&head) {
        read(&bytecode::scan)
    } else if !head.contains(&0) && content.size() <= MAX_TEXT {
        read(&|bytes| text::scan(bytes, is_executable || name.ends_with(PKG_CONFIG)))
    } else {
        Ok(Scan::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_told_by_its_bytes_and_read_only_as_deep_as_was_asked() {
        let cases: [(&str, &[u8], Depth, &str, usize); 11] = [
            ("a.conf", b"/usr/share/a", Depth::All, "Text", 1),
            ("a.conf", b"/usr/share/a", Depth::Strings, "Other", 0),
            ("a.py", b"#!/bin/sh\n/usr/share/a", Depth::Start, "Other", 0),
            ("a", b"#!/bin/sh\n/usr/share/a", Depth::All, "Script", 1),
            ("a.bc", b"BC\0/usr/share/a", Depth::All, "Bytecode", 1),
            ("a.m4f", b"# This is a frozen state file\nT1,6\n /etc/a", Depth::All, "Bytecode", 1),
            ("a.zip", b"PK\0/usr/share/a", Depth::All, "Other", 0),
            ("a.gz", b"\x1f\x8b\0/usr/share/a", Depth::All, "Other", 0),
            ("a.jar", b"/usr/share/a", Depth::All, "Other", 0),
            ("a.so", b"\x7fELF\0/usr/share/a", Depth::All, "BrokenElf", 0),
            ("gconv-modules.cache", b"\0/usr/lib/a\0", Depth::Start, "Strings", 1),
        ];
        for (name, bytes, depth, format, count) in cases {
            let request =
                Request { name: name.as_bytes(), is_executable: false, arch: Arch::Amd64, depth };
            let found = scan(&bytes.to_vec().into(), request).unwrap();
            assert!(format!("{:?}", found.format).starts_with(format), "{name} {depth:?}");
            assert_eq!(found.references.len(), count, "{name} {depth:?}");
        }
    }
}
