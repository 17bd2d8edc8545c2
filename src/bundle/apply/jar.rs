//! Writing a jar again with another manifest.

use std::io::{Cursor, Write};

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::bundle::scan::jar::MANIFEST;
use crate::support::error::{Result, error};
use crate::support::tree::Content;

/// Java refuses much longer lines. One that starts with a space continues the last.
const MAX_LINE: usize = 72;

pub fn with_manifest(jar: &Content, unfolded: &[u8]) -> Result<Content> {
    let manifest: Vec<u8> = String::from_utf8_lossy(unfolded).lines().flat_map(folded).collect();
    let written = rewrite(&jar.bytes()?, &manifest).map_err(|fault| {
        error!(Source, "this jar cannot be written again")
            .caused_by(fault)
            .help("add it to `exclude` under [bundle], or the paths of its class path to `unmoved`")
    })?;
    Ok(written.into())
}

fn folded(line: &str) -> Vec<u8> {
    let pieces: Vec<&[u8]> = line.as_bytes().chunks(MAX_LINE - " \r\n".len()).collect();
    [&pieces.join(&b"\r\n "[..])[..], b"\r\n"].concat()
}

/// The other entries are copied as they are compressed.
fn rewrite(bytes: &[u8], manifest: &[u8]) -> ZipResult<Vec<u8>> {
    let mut jar = ZipArchive::new(Cursor::new(bytes))?;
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
