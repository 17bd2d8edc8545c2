//! Files that start with `#!`: their interpreter, and what stands behind that line.

use std::ops::Range;

use memchr::memmem;

use super::reference::{Payload, Reference, Shebang, Site};
use super::{Depth, Format, Request, paths, text};

/// As much of a `#!` line as Linux reads.
const MAX_LINE: usize = 256;

const PHAR_SIGNATURE: &[u8] = b"GBMB";
const ZIP_ENTRY: &[u8] = b"PK\x03\x04";

/// In the trailer of OCaml's bytecode, which counts its offsets from the end of the file.
const OCAML_TRAILER: &[u8] = b"Caml1999X";

/// The paths in the body come first, then the interpreter, then the paths among its arguments.
pub fn scan(bytes: &[u8], request: Request) -> (Format, Vec<Reference>) {
    let line_end = memchr::memchr(b'\n', bytes).unwrap_or(bytes.len());
    let line = str::from_utf8(&bytes[..line_end]).ok().filter(|it| it.len() <= MAX_LINE);
    let parsed = line.and_then(|line| Some((line, split(line)?)));

    let first_nul = memchr::memchr(0, bytes);
    let payload = payload(bytes, request.name, first_nul.is_some());
    let is_deep = request.depth == Depth::All;
    let mut references = match (payload, first_nul) {
        _ if !is_deep => Vec::new(),
        (Payload::Signed | Payload::Library, _) => Vec::new(),
        (Payload::Movable, None) => {
            text::references(bytes, line_end..bytes.len(), request.is_executable)
        }
        _ => {
            let is_shell = parsed.as_ref().is_some_and(|(_, (program, _))| program.ends_with("sh"));
            let end = archive_start(bytes, first_nul.filter(|_| is_shell));
            paths::strings(bytes, line_end..end.max(line_end))
        }
    };

    if let Some((line, (program, arguments))) = parsed.filter(|_| request.is_executable) {
        let shebang = Shebang { line: line.to_owned(), arguments: arguments.clone(), payload };
        references.push(Reference::new(program, 0, Site::Shebang(shebang)));
        if is_deep && payload == Payload::Movable {
            references.extend(text::references(bytes, arguments, false));
        }
    }
    (Format::Script { is_text: first_nul.is_none() }, references)
}

fn payload(bytes: &[u8], name: &[u8], is_binary: bool) -> Payload {
    let trailer = &bytes[bytes.len().saturating_sub(16)..];
    match is_binary {
        true if trailer.ends_with(PHAR_SIGNATURE) => Payload::Signed,
        true if name.ends_with(b".jar") => Payload::Library,
        true if memmem::find(trailer, OCAML_TRAILER).is_some() => Payload::Movable,
        true => Payload::Fixed,
        false if reads_itself_by_offset(bytes) => Payload::Fixed,
        false => Payload::Movable,
    }
}

/// As a shell archive does whose payload is in base64.
fn reads_itself_by_offset(bytes: &[u8]) -> bool {
    const BY_OFFSET: [&str; 2] = ["tail -c", " skip="];
    if BY_OFFSET.iter().all(|mark| memmem::find(bytes, mark.as_bytes()).is_none()) {
        return false;
    }

    let script = String::from_utf8_lossy(bytes);
    let mut own_names = vec!["0", "BASH_SOURCE"];
    for line in script.lines() {
        if !variables(line).any(|name| own_names.contains(&name)) {
            continue;
        }
        if BY_OFFSET.iter().any(|mark| line.contains(mark)) {
            return true;
        }
        let assigned = line.split_once('=').and_then(|(left, _)| left.split_whitespace().last());
        own_names.extend(assigned);
    }
    false
}

/// The names that follow `$` or `${`.
fn variables(line: &str) -> impl Iterator<Item = &str> {
    let is_apart = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    line.split('$').skip(1).filter_map(move |it| it.trim_start_matches('{').split(is_apart).next())
}

/// An archive may have checksums, so its bytes stay. To a shell, all that is binary is one.
fn archive_start(bytes: &[u8], first_nul: Option<usize>) -> usize {
    memmem::find(bytes, ZIP_ENTRY).into_iter().chain(first_nul).min().unwrap_or(bytes.len())
}

/// The program, and where in the line its arguments are.
fn split(line: &str) -> Option<(&str, Range<usize>)> {
    fn first_word(text: &str) -> (&str, &str) {
        text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""))
    }

    let (program, arguments) = first_word(line.strip_prefix("#!")?);
    // The kernel passes one argument, which is all that `env -S` needs unless it has more.
    let short = arguments.strip_prefix("-S").filter(|it| it.split_whitespace().count() <= 2);
    let (program, arguments) = match program.ends_with("/env") {
        true => first_word(short.unwrap_or(arguments)),
        false => (program, arguments),
    };

    let end = line.trim_end().len();
    let is_program = !program.is_empty() && !program.starts_with('-');
    is_program.then(|| (program, end - arguments.trim().len()..end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::platform::Arch;

    #[test]
    fn a_line_is_split_as_the_kernel_and_env_would() {
        for (line, expected) in [
            ("#! /bin/sh  -e \r", Some(("/bin/sh", "-e"))),
            ("#!/usr/bin/env perl", Some(("perl", ""))),
            ("#!/usr/bin/env -S awk -f", Some(("awk", "-f"))),
            ("#!/usr/bin/env -S awk -v a=1 -f", None),
            ("#!", None),
        ] {
            assert_eq!(split(line).map(|(program, range)| (program, &line[range])), expected);
        }
    }

    #[test]
    fn a_payload_is_recognised_and_an_archives_bytes_are_passed_over() {
        for (name, bytes, payload, expected) in [
            ("a", "#!/bin/x /etc/a\n/etc/b", Payload::Movable, "/etc/b /bin/x /etc/a"),
            ("a", "#!/bin/x\n\0/etc/b\0Caml1999X034", Payload::Movable, "/etc/b /bin/x"),
            ("a", "#!/bin/x\n\0/etc/b", Payload::Fixed, "/etc/b /bin/x"),
            ("a", "#!/bin/x\n/etc/a\nPK\x03\x04\0/etc/b", Payload::Fixed, "/etc/a /bin/x"),
            ("a", "#!/bin/sh\n/etc/a\n\0/etc/b", Payload::Fixed, "/etc/a /bin/sh"),
            ("a", "#!/bin/sh\ntail -c +40 \"$0\"", Payload::Fixed, "/bin/sh"),
            ("a", "#!/bin/sh\nme=${0}\ndd skip=9 if=$me", Payload::Fixed, "/bin/sh"),
            ("a", "#!/bin/sh\nme=$0\ntail -c 9 $media", Payload::Movable, "/bin/sh"),
            ("a.jar", "#!/bin/sh\nPK\x03\x04\0/etc/b", Payload::Library, "/bin/sh"),
            ("a", "#!/bin/php\n/etc/a\0GBMB", Payload::Signed, "/bin/php"),
        ] {
            let (name, arch) = (name.as_bytes(), Arch::Amd64);
            let request = Request { name, is_executable: true, arch, depth: Depth::All };
            let found = scan(bytes.as_bytes(), request).1;
            assert_eq!(paths::literals(&found), expected, "{bytes:?}");

            let is_right =
                |it: &Reference| matches!(&it.site, Site::Shebang(it) if it.payload == payload);
            assert!(found.iter().any(is_right), "{bytes:?}");
        }
    }
}
