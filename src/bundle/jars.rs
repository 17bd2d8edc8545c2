//! The class path in a jar's manifest, by which Debian's Java programs find their libraries.

use std::io::{Cursor, Read, Write};

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::assembly::Assembly;
use super::closure::{Closure, Reached};
use crate::support::error::Result;
use crate::support::tree::Node;

const MANIFEST: &str = "META-INF/MANIFEST.MF";
const MAX_MANIFEST: usize = 1 << 20;

/// Java refuses much longer lines. One that starts with a space continues the last.
const MAX_LINE: usize = 72;

type Jar<'a> = ZipArchive<Cursor<&'a [u8]>>;

impl Closure<'_> {
    /// A jar that is signed or cannot be read stays as it is.
    pub(super) fn examine_jar(
        &mut self,
        file: &mut Reached,
        assembly: &mut Assembly,
    ) -> Result<()> {
        let is_wanted = self.wanted_owner(&file.entry).is_some();
        let Some(content) = file.entry.content().filter(|_| is_wanted).cloned() else {
            return Ok(());
        };
        let bytes = content.bytes()?;
        let Some((mut jar, manifest)) = open(&bytes) else { return Ok(()) };

        let changes = file.note.changes.len();
        let mut moved = Vec::new();
        for line in manifest.replace("\r\n", "\n").replace("\n ", "").lines() {
            let is_class_path = line.to_ascii_lowercase().starts_with("class-path:");
            let new = is_class_path.then(|| self.rewrite_line(file, line, assembly)).flatten();
            moved.extend(folded(new.as_deref().unwrap_or(line).as_bytes()));
        }
        if file.note.changes.len() > changes {
            match with_manifest(&mut jar, &moved) {
                Ok(jar) => file.entry.node = Node::File(jar.into()),
                Err(_) => file.note.changes.truncate(changes),
            }
        }
        Ok(())
    }
}

fn open(bytes: &[u8]) -> Option<(Jar<'_>, String)> {
    let mut jar = ZipArchive::new(Cursor::new(bytes)).ok().filter(|_| bytes.starts_with(b"PK"))?;
    if jar.file_names_raw().any(|name| name.starts_with(b"META-INF/") && name.ends_with(b".SF")) {
        return None;
    }
    let mut manifest = String::new();
    jar.by_name(MANIFEST).ok()?.take(MAX_MANIFEST as u64).read_to_string(&mut manifest).ok()?;
    (manifest.len() < MAX_MANIFEST).then_some((jar, manifest))
}

fn folded(line: &[u8]) -> Vec<u8> {
    let pieces: Vec<&[u8]> = line.chunks(MAX_LINE - " \r\n".len()).collect();
    [&pieces.join(&b"\r\n "[..])[..], b"\r\n"].concat()
}

/// The other entries are copied as they are compressed.
fn with_manifest(jar: &mut Jar, manifest: &[u8]) -> ZipResult<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let place = jar.index_for_name(MANIFEST);
    for index in 0..jar.len() {
        if Some(index) == place {
            let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
            writer.start_file(MANIFEST, stored)?;
            writer.write_all(manifest)?;
        } else {
            writer.raw_copy_file(jar.by_index_raw(index)?)?;
        }
    }
    Ok(writer.finish()?.into_inner())
}
