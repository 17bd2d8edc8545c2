//! Bringing a sandbox's output files to the host.
//!
//! Only the contents and names of regular files come out: no link, device, owner or mode.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::staging::StagedFile;
use crate::support::text;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 1_000_000_000;

pub struct OutputFolder {
    directory: PathBuf,
    pub files: Vec<OutputFile>,
    bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct OutputFile {
    /// Relative to the folder.
    pub path: String,
    pub size: u64,
}

impl OutputFolder {
    /// The sandbox chooses the names, so there must be nothing for it to overwrite.
    pub fn new(directory: &Path) -> Result<Self> {
        fs_err::create_dir_all(directory)?;
        if fs_err::read_dir(directory)?.next().is_some() {
            return Err(error!(Conflict, "the output folder {} is not empty", directory.display())
                .help("name a new or empty directory"));
        }
        Ok(Self { directory: directory.to_owned(), files: Vec::new(), bytes: 0 })
    }

    /// `path` starts at the folder.
    pub fn add(&mut self, path: &ImagePath, size: u64, contents: impl Read) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        if self.files.len() == MAX_FILES || self.bytes > MAX_BYTES {
            let most = text::size(MAX_BYTES);
            return Err(error!(OutputLimit, "the output is over {MAX_FILES} files or {most}")
                .help("mount a directory with --mount HOST:TARGET:rw for output of this size"));
        }

        let name = Path::new(OsStr::from_bytes(path.relative()));
        let destination = self.directory.join(name);
        fs_err::create_dir_all(destination.parent().unwrap_or(&self.directory))?;
        let mut staged = StagedFile::within(&self.directory)?;
        io::copy(&mut contents.take(size), staged.file())?;
        staged.publish(&destination)?;

        self.files.push(OutputFile { path: name.to_string_lossy().into_owned(), size });
        Ok(())
    }

    /// Adds a hard link as a file of its own, if its first name was a regular file.
    pub fn copy(&mut self, first: &ImagePath, path: &ImagePath) -> Result<()> {
        let source = self.directory.join(OsStr::from_bytes(first.relative()));
        if !source.is_file() {
            return Ok(());
        }
        let file = fs_err::File::open(source)?;
        self.add(path, file.metadata()?.len(), file)
    }
}
