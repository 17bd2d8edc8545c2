//! Directories whose files another program trusts, and so would never repair.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::Store;
use super::blobs::Seal;
use crate::support::digest::Digest;
use crate::support::error::Result;

const DIRECTORY_SEALS: &str = "directory-seals-1";

impl Store {
    /// Lets `update` work on the files directly in `directory`. They are removed first, unless
    /// they are just as the last update that succeeded left them.
    pub fn update_sealed(
        &self,
        directory: &Path,
        update: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let key = Digest::of(directory.as_os_str().as_encoded_bytes());
        if directory.exists() && self.record(DIRECTORY_SEALS, &key) != Some(seal_of(directory)?) {
            fs_err::remove_dir_all(directory)?;
        }
        update()?;
        self.put_record(DIRECTORY_SEALS, &key, &seal_of(directory)?)
    }
}

fn seal_of(directory: &Path) -> io::Result<Digest> {
    let mut seals: Vec<(OsString, Seal)> = Vec::new();
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            seals.push((entry.file_name(), Seal::of(fs_err::File::open(entry.path())?.file())?));
        }
    }
    seals.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(Digest::of_json(&seals))
}
