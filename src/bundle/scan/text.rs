//! Paths that are written in scripts, modules and configuration files.

use std::ops::Range;

use memchr::memmem;

use super::paths::{self, is_in_comment, leading_path, line_of};
use super::reference::{Reference, Site};
use super::{Format, loader};

/// How the name of a variable ends if it says where a program is installed.
const INSTALL_VARIABLES: [&str; 7] =
    ["prefix", "includedir", "bindir", "libdir", "datadir", "datarootdir", "libexecdir"];

pub fn scan(bytes: &[u8], is_executable: bool) -> (Format, Vec<Reference>) {
    match memchr::memchr(0, bytes) {
        Some(_) => (Format::Other, Vec::new()),
        None => (Format::Text, references(bytes, 0..bytes.len(), is_executable)),
    }
}

/// Those in `range`, which is read as a text of its own.
pub fn references(bytes: &[u8], range: Range<usize>, is_script: bool) -> Vec<Reference> {
    let text = &bytes[range.clone()];
    let assignments =
        memmem::find_iter(text, "/usr").filter(|&at| is_script || is_in_declaration(&text[..at]));
    let mut found: Vec<_> = assignments.filter_map(|at| install_directory(text, at)).collect();

    for path in paths::strings(text, 0..text.len()) {
        let before = &text[..path.offset];
        if matches!(path.site, Site::DataDirectories) {
            found.push(path);
        } else if !is_tail(&path.text, before) && !is_in_comment(before) {
            found.push(Reference { site: Site::Text { is_install_directory: false }, ..path });
        }
    }
    found.extend(loader::variables(text, 0..text.len()));
    found.extend(loader::ldd(text).filter(|_| is_script));
    found.sort_by_key(|it| it.offset);
    found.dedup_by(|path, assignment| {
        let is_same = path.offset == assignment.offset;
        assignment.is_pattern |= is_same && path.is_pattern;
        is_same
    });
    found.iter_mut().for_each(|it| it.offset += range.start);
    found
}

/// Of a Perl module's own variable, which unlike a line of settings is sure to be code.
fn is_in_declaration(before: &[u8]) -> bool {
    [&b"my $"[..], b"our $"].iter().any(|it| line_of(before).starts_with(it))
}

/// After a quote, `/lib/x` is the tail of a path that is being put together.
fn is_tail(path: &[u8], before: &[u8]) -> bool {
    let is_short_root = [&b"/lib/"[..], b"/bin/", b"/sbin/"].iter().any(|it| path.starts_with(it));
    is_short_root && !before.last().is_some_and(|it| b" \t\n=(`".contains(it))
}

/// The value of an assignment such as `prefix=/usr`, from which a script builds its other paths.
fn install_directory(text: &[u8], offset: usize) -> Option<Reference> {
    let value = leading_path(&text[offset..]);
    let line = str::from_utf8(line_of(&text[..offset])).ok()?.to_ascii_lowercase();
    let name = line.trim_end_matches(['"', '\'', ' ']).strip_suffix('=')?.trim_end();

    let is_install_directory = INSTALL_VARIABLES.iter().any(|it| name.ends_with(it))
        && !name.contains(['#', '-'])
        && !name.ends_with("default_prefix")
        && !value.starts_with(b"/usr/local");
    is_install_directory.then(|| Reference::new(value, offset, Site::Text { is_install_directory }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_tails_and_binary_files_hold_no_path() {
        for (text, expected) in [
            ("cat /usr/share/a >/etc/b", "/usr/share/a /etc/b"),
            ("  # see /usr/share/a\n/etc/b # why", "/etc/b"),
            ("root + '/lib/a'; exec /bin/b", "/bin/b"),
            ("/usr/share/a\0", ""),
        ] {
            assert_eq!(paths::literals(&scan(text.as_bytes(), false).1), expected);
        }
    }

    #[test]
    fn only_a_scripts_own_variables_are_install_directories() {
        for (text, is_script, expected) in [
            ("prefix=/usr", true, "/usr"),
            ("my_LIBDIR = '/usr/lib'", true, "/usr/lib"),
            ("prefix=/usr", false, ""),
            ("my $prefix = '/usr';", false, "/usr"),
            ("./configure --prefix=/usr", true, ""),
            ("prefix=/usr/local", true, ""),
            ("ac_default_prefix=/usr", true, ""),
        ] {
            let mut found = scan(text.as_bytes(), is_script).1;
            found.retain(|it| matches!(it.site, Site::Text { is_install_directory: true }));
            assert_eq!(paths::literals(&found), expected, "{text}");
        }
    }
}
