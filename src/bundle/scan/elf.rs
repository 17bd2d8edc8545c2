//! What an ELF file refers to: its loader, its run path, and the paths that are compiled into it.

use std::sync::Arc;

use memchr::memmem;

use super::reference::{Reference, Site};
use super::{Depth, Format, Request, bytecode, constants, loader, paths};
use crate::bundle::elf::{Code, Elf};

/// Too short for the prefix, and often joined to a name at run time.
const SHORT_DIRECTORIES: [&str; 4] = ["/etc", "/usr/bin", "/usr/sbin", "/usr/lib"];

/// An object file, or a program for another machine, is data like any other.
pub fn scan(bytes: &[u8], request: Request) -> (Format, Vec<Reference>) {
    match Elf::parse(bytes).map(|elf| elf.filter(|it| it.arch == request.arch)) {
        Ok(Some(elf)) => {
            let references = references(&elf, bytes, request.depth);
            (Format::Elf(Arc::new(elf)), references)
        }
        Ok(None) if request.depth == Depth::All => bytecode::scan(bytes),
        Ok(None) => (Format::Other, Vec::new()),
        Err(_) => (Format::BrokenElf, Vec::new()),
    }
}

fn references(elf: &Elf, bytes: &[u8], depth: Depth) -> Vec<Reference> {
    let mut found = Vec::new();
    if let Some(interpreter) = &elf.interpreter {
        found.push(Reference::new(&interpreter.text, interpreter.offset, Site::Interpreter));
    }
    if let Some(run_path) = &elf.run_path {
        let site = Site::RunPath(run_path.with_symbols(bytes));
        found.push(Reference::new(&run_path.string.text, run_path.string.offset, site));
    }
    if depth == Depth::Start {
        return found;
    }

    let code = Code::of(elf, bytes);
    let mut strings = strings(&code, &found);
    let stored = if depth == Depth::All { constants::scan(&code) } else { Vec::new() };
    strings
        .retain(|string| stored.iter().all(|it| it.offset != string.offset || agree(string, it)));

    found.extend(strings.into_iter().chain(stored));
    if depth == Depth::All {
        found.extend(directories(bytes));
        let variables =
            elf.segments.iter().flat_map(|it| loader::variables(bytes, it.range.clone()));
        found.extend(variables.filter(|it| !code.holds(it.offset)));
    }
    found
}

/// Those in the data, in the order of the file. `known` are the loader's own strings.
fn strings(code: &Code, known: &[Reference]) -> Vec<Reference> {
    let is_known = |at| known.iter().any(|it| (it.offset..it.offset + it.text.len()).contains(&at));
    let segments = code.elf.segments.iter();
    let mut found: Vec<_> =
        segments.flat_map(|it| paths::strings(code.bytes, it.range.clone())).collect();

    found.retain(|it| !is_known(it.offset) && !code.holds(it.offset));
    found.sort_by_key(|it| it.offset);
    found.dedup_by_key(|it| it.offset);
    found
}

/// A constant and its neighbours can look like a string that the program never has.
fn agree(string: &Reference, stored: &Reference) -> bool {
    let is_copied_whole = matches!(string.site, Site::String { is_whole: true })
        && string.text.len() != constants::VECTOR
        && stored.text.starts_with(&string.text);
    is_copied_whole || string.text.starts_with(&stored.text)
}

fn directories(bytes: &[u8]) -> Vec<Reference> {
    let find = |text: &str| memmem::find(bytes, format!("\0{text}\0").as_bytes()).map(|at| at + 1);
    let reference = |text: &str, site| Some(Reference::new(text, find(text)?, site));

    let short = SHORT_DIRECTORIES.iter().filter_map(|it| reference(it, Site::Directory));
    let site = if find("EXEC_PREFIX").is_some() { Site::InstallPrefix } else { Site::Directory };
    short.chain(reference("/usr", site)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::elf::sample::{program, with_reference};

    fn found(code: &[u8], data: &[u8], depth: Depth) -> Vec<String> {
        let bytes = program(code, data);
        let references = references(&Elf::parse(&bytes).unwrap().unwrap(), &bytes, depth);
        let kind = |it: &Reference| format!("{:?}", it.site).split(' ').next().unwrap().to_owned();
        references.iter().map(|it| format!("{} {}", kind(it), it.text.escape_ascii())).collect()
    }

    #[test]
    fn data_holds_strings_and_code_does_not() {
        let cases = [
            (&b"\xc3"[..], &b"/usr/share/a\0"[..], Depth::Strings, &["String /usr/share/a"][..]),
            (b"\xc3", b"/usr/share/a\0", Depth::Start, &[]),
            (b"\x48\xb8/usr/lib\xc3", b"\0", Depth::All, &[]),
            (b"\xc3", b"\0/etc\0", Depth::All, &["Directory /etc"]),
            (b"\xc3", b"\0/usr\0EXEC_PREFIX\0", Depth::All, &["InstallPrefix /usr"]),
            (b"\xc3", b"\0/usr\0", Depth::All, &["Directory /usr"]),
        ];
        for (code, data, depth, expected) in cases {
            assert_eq!(found(code, data, depth), expected);
        }
    }

    #[test]
    fn a_constant_and_its_neighbour_are_not_taken_for_a_string() {
        // movaps xmm0, [data]; movups [rdi], xmm0; mov dword [rdi+16], "cat\0"
        let load = with_reference(b"", b"\x0f\x28\x05", 0);
        let code = [&load[..], b"\x0f\x11\x07\xc7\x47\x10cat\0"].concat();
        let found = found(&code, b"/usr/share/appliance\0", Depth::All);
        assert_eq!(found, ["Constants /usr/share/applicat"]);
    }
}
