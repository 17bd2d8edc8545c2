//! Absolute paths that are compiled into a file.

use memchr::memmem;

use super::Elf;

const ROOTS: [&str; 4] = ["/usr/", "/etc/", "/lib/", "/opt/"];

pub struct NamedPath<'a> {
    pub offset: usize,
    pub text: &'a [u8],
    /// Whether a format or a glob goes on from here, as in `/usr/share/x/font-%s`.
    pub is_pattern: bool,
}

/// In the order of the file. The loader's own strings, the interpreter and run path, are left out.
pub fn named_paths<'a>(elf: &Elf, bytes: &'a [u8]) -> Vec<NamedPath<'a>> {
    let slots = elf.interpreter.iter().chain(elf.run_path.iter().map(|run_path| &run_path.slot));
    let loaders: Vec<_> = slots.map(super::Slot::range).collect();

    let mut offsets = Vec::new();
    for (segment, root) in elf.segments.iter().flat_map(|it| ROOTS.map(|root| (it, root))) {
        let found = memmem::find_iter(&bytes[segment.clone()], root);
        offsets.extend(found.map(|at| segment.start + at));
    }
    offsets.retain(|at| starts_a_path(bytes, *at) && !loaders.iter().any(|it| it.contains(at)));
    offsets.sort_unstable();
    offsets.dedup();

    let read = |offset: usize| {
        let length = bytes[offset..].iter().take_while(|&&byte| is_path_byte(byte)).count();
        let is_pattern = bytes.get(offset + length).is_some_and(|next| b"%*?${".contains(next));
        NamedPath { offset, text: &bytes[offset..offset + length], is_pattern }
    };
    offsets.into_iter().map(read).collect()
}

/// Not the tail of `%s/lib/x`, `${prefix}/etc/x` or `~/lib/x`.
fn starts_a_path(bytes: &[u8], at: usize) -> bool {
    at == 0 || !(is_path_byte(bytes[at - 1]) || b"})~".contains(&bytes[at - 1]))
}

fn is_path_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._+-@".contains(&byte)
}
