//! The class path in a jar's manifest, by which Debian's Java programs find their libraries.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::reference::Reference;
use super::{Format, text};

pub const MANIFEST: &str = "META-INF/MANIFEST.MF";
const MAX_MANIFEST: usize = 1 << 20;

/// A jar that is signed or cannot be read has no references.
pub fn scan(bytes: &[u8]) -> (Format, Vec<Reference>) {
    let Some(manifest) = manifest(bytes) else { return (Format::Other, Vec::new()) };

    let (mut references, mut start) = (Vec::new(), 0);
    for line in manifest.split_inclusive('\n') {
        if line.to_ascii_lowercase().starts_with("class-path:") {
            references.extend(text::references(
                manifest.as_bytes(),
                start..start + line.len(),
                false,
            ));
        }
        start += line.len();
    }
    (Format::Jar(manifest), references)
}

/// Unfolded: a line that starts with a space continues the last.
fn manifest(bytes: &[u8]) -> Option<String> {
    let mut jar = ZipArchive::new(Cursor::new(bytes)).ok().filter(|_| bytes.starts_with(b"PK"))?;
    if jar.file_names_raw().any(|name| name.starts_with(b"META-INF/") && name.ends_with(b".SF")) {
        return None;
    }

    let mut manifest = String::new();
    jar.by_name(MANIFEST).ok()?.take(MAX_MANIFEST as u64).read_to_string(&mut manifest).ok()?;
    (manifest.len() < MAX_MANIFEST).then(|| manifest.replace("\r\n", "\n").replace("\n ", ""))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::bundle::scan::paths::literals;

    #[test]
    fn only_the_class_path_of_an_unsigned_jar_counts() {
        for (manifest, other, expected) in [
            ("Class-Path: a.jar /usr/sha\r\n re/b.jar\r\n", "A.class", "/usr/share/b.jar"),
            ("Built-In: /usr/src/a\nclass-path: /opt/b.jar", "A.class", "/opt/b.jar"),
            ("Class-Path: /usr/share/b.jar\r\n", "META-INF/KEY.SF", ""),
        ] {
            let mut jar = zip::ZipWriter::new(Cursor::new(Vec::new()));
            for (name, text) in [(MANIFEST, manifest), (other, "")] {
                jar.start_file(name, zip::write::SimpleFileOptions::DEFAULT).unwrap();
                jar.write_all(text.as_bytes()).unwrap();
            }
            assert_eq!(literals(&scan(jar.finish().unwrap().get_ref()).1), expected);
        }
    }
}
