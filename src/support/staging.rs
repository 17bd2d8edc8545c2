//! Files and directories that get their final name only once they are whole.
//!
//! Each one is locked while its process lives, so whatever `kill -9` leaves can be told from work
//! in progress and is removed by the next writer in that directory.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::{NamedTempFile, TempDir};

use crate::support::error::{Context, Result};
use crate::support::workers;

const NAME_PREFIX: &str = ".ohpack-partial-";

pub struct StagedFile(NamedTempFile);

impl StagedFile {
    /// Stages the file that will become `destination`, creating its directory.
    pub fn beside(destination: &Path) -> Result<Self> {
        let directory = parent_of(destination);
        fs_err::create_dir_all(directory)?;
        sweep_beside(destination);
        Self::within(directory)
    }

    /// Stages a file in a directory that its owner sweeps.
    pub fn within(directory: &Path) -> Result<Self> {
        loop {
            let file = builder(0o666).tempfile_in(directory)?;
            if claim(file.as_file(), file.path())? {
                return Ok(Self(file));
            }
        }
    }

    pub fn file(&mut self) -> &mut File {
        self.0.as_file_mut()
    }

    pub fn publish(self, destination: &Path) -> Result<File> {
        let published = self.0.persist(destination).map_err(|failure| failure.error);
        let file = published.context(|| format!("writing {}", destination.display()))?;
        file.unlock()?;
        Ok(file)
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Replaces `destination` with `bytes` in one step.
pub fn write(destination: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut staged = StagedFile::beside(destination)?;
    staged.write_all(bytes.as_ref())?;
    staged.publish(destination).map(drop)
}

/// Removed when dropped, unless it was published.
pub struct StagedDir {
    directory: TempDir,
    _lock: File,
}

impl StagedDir {
    pub fn beside(destination: &Path) -> Result<Self> {
        let parent = parent_of(destination);
        fs_err::create_dir_all(parent)?;
        sweep_beside(destination);
        Self::within(parent, 0o777)
    }

    pub fn within(parent: &Path, mode: u32) -> Result<Self> {
        loop {
            let directory = builder(mode).tempdir_in(parent)?;
            match File::open(directory.path()) {
                Ok(lock) if claim(&lock, directory.path())? => {
                    return Ok(Self { directory, _lock: lock });
                }
                Err(fault) if fault.kind() != io::ErrorKind::NotFound => return Err(fault.into()),
                _ => {}
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Fails if `destination` exists and is not an empty directory.
    pub fn publish(mut self, destination: &Path) -> io::Result<()> {
        fs_err::rename(self.path(), destination)?;
        self.directory.disable_cleanup(true);
        Ok(())
    }
}

/// Removes whatever a dead process was staging to become `destination`, or a neighbour of it.
/// Each directory is read once: a command may write thousands of neighbours.
pub fn sweep_beside(destination: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let directory = parent_of(destination);
    if workers::lock(&SWEPT).insert(directory.to_owned()) {
        sweep(directory);
    }
}

/// Removes from `directory` whatever a dead process was staging there.
pub fn sweep(directory: &Path) {
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        if !is_staging_name(&entry.file_name()) {
            continue;
        }
        let path = entry.path();
        if let Ok(file) = File::open(&path)
            && file.try_lock().is_ok()
        {
            // Another user's leftovers may be out of our reach, and do no harm.
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        }
    }
}

pub fn is_staging_name(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(NAME_PREFIX.as_bytes())
}

/// Locks a new file. False means that a sweep got there first.
fn claim(file: &File, path: &Path) -> io::Result<bool> {
    file.lock()?;
    Ok(path.exists())
}

fn builder(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(NAME_PREFIX).permissions(Permissions::from_mode(mode));
    builder
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
