//! Folders that are unpacked once and then only read.
//!
//! Like a blob, one is sealed with its files' stamps. If any has moved, or the machine has started
//! since, its contents are hashed again, and if those differ it is unpacked again.

use std::fs::{DirEntry, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::blobs::BOOT;
use super::{Stamp, StateDir};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::{progress, staging};

const ROOT: &str = "root";
const SEAL: &str = "seal-1";
/// The folder that was replaced, which running containers may still have mounted.
const REPLACED: &str = "replaced";

#[derive(Serialize, Deserialize)]
struct Seal {
    stamps: Digest,
    contents: Digest,
}

impl StateDir {
    /// Leaves out of the seal whatever has this name, which the folder's programs write themselves.
    pub fn ignoring(self, name: &'static str) -> Self {
        Self { ignored: name, ..self }
    }

    /// The folder that was [kept](Self::keep_unpacked) here, if it is as it was then.
    pub fn unpacked(&self) -> Option<PathBuf> {
        let root = self.path.join(ROOT);
        let seal: Seal = serde_json::from_slice(&std::fs::read(self.path.join(SEAL)).ok()?).ok()?;

        let stamps = stamps(&root, self.ignored);
        if stamps != seal.stamps {
            if contents(&root, self.ignored) != seal.contents {
                progress::warn(format_args!("{} was changed; unpacking it again", root.display()));
                return None;
            }
            // Unsealed, it is merely hashed again next time.
            let _ = self.seal(&Seal { stamps, ..seal });
        }
        tracing::debug!("cache hit: {}", root.display());
        Some(root)
    }

    /// Moves `folder` here, in place of any earlier one.
    pub fn keep_unpacked(&self, folder: &Path) -> Result<PathBuf> {
        // The host's other users must not reach an image's set-user-ID programs.
        fs_err::set_permissions(&self.path, Permissions::from_mode(0o700))?;

        let (root, replaced) = (self.path.join(ROOT), self.path.join(REPLACED));
        if root.symlink_metadata().is_ok() {
            fs_err::create_dir_all(&replaced)?;
            fs_err::rename(&root, tempfile::tempdir_in(replaced)?.keep().join(ROOT))?;
        }
        fs_err::rename(folder, &root)?;
        let (stamps, contents) = (stamps(&root, self.ignored), contents(&root, self.ignored));
        self.seal(&Seal { stamps, contents }).map(|()| root)
    }

    fn seal(&self, seal: &Seal) -> Result<()> {
        staging::write(&self.path.join(SEAL), serde_json::to_vec(seal).expect("it is plain data"))
    }
}

fn stamps(root: &Path, ignored: &str) -> Digest {
    let stamp = |_: &DirEntry, metadata: &Metadata| Ok(Stamp::of(metadata));
    Digest::of_hash(&(&*BOOT, summary(root, ignored, &stamp)))
}

fn contents(root: &Path, ignored: &str) -> Digest {
    summary(root, ignored, &|entry, metadata| {
        let bytes = match metadata {
            it if it.is_file() => Some(Digest::of_reader(File::open(entry.path())?)?),
            _ => None,
        };
        Ok((metadata.mode(), metadata.uid(), bytes, entry.path().read_link().ok()))
    })
}

/// A digest of every name below `directory`, with its `facts`. What cannot be read counts as that.
fn summary<T: std::hash::Hash + Send>(
    directory: &Path,
    ignored: &str,
    facts: &(impl Fn(&DirEntry, &Metadata) -> io::Result<T> + Sync),
) -> Digest {
    let mut entries: Vec<_> = directory.read_dir().into_iter().flatten().flatten().collect();
    entries.retain(|entry| entry.file_name() != ignored);
    entries.sort_by_cached_key(DirEntry::file_name);

    let describe = |entry: &DirEntry| {
        let metadata = entry.metadata().ok()?;
        let below = metadata.is_dir().then(|| summary(&entry.path(), ignored, facts));
        Some((entry.file_name(), facts(entry, &metadata).ok(), below))
    };
    let mode = directory.metadata().ok().map(|it| it.mode());
    Digest::of_hash(&(mode, entries.par_iter().map(describe).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::store::Store;

    #[test]
    fn any_change_to_an_unpacked_folder_is_seen_and_a_touch_is_none() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path()).unwrap();
        let state = store.state("bucket", &Digest::of("")).unwrap().ignoring("own");
        for (script, is_intact) in [
            ("touch a/file", true),
            ("cp -a a b; rm -r a; mv b a", true),
            ("touch -r a/file ../time; echo two >a/file; touch -r ../time a/file", false),
            ("mkdir a/own", true),
            ("chmod 700 .", false),
            ("rm a/file", false),
            ("touch a/more", false),
            ("chmod +x a/file", false),
            ("ln -sf other a/link", false),
            ("rm -r ../root", false),
        ] {
            let sh = |script: &str, directory: &Path| {
                let mut shell = std::process::Command::new("sh");
                assert!(
                    shell.args(["-ec", script]).current_dir(directory).status().unwrap().success()
                );
            };
            let new = store.scratch().unwrap();
            sh("mkdir -p root/a; echo one >root/a/file; ln -s file root/a/link", new.path());
            let root = state.keep_unpacked(&new.join(ROOT)).unwrap();
            assert!(state.unpacked().is_some());

            Stamp::of(&root.metadata().unwrap()).settle();
            sh(script, &root);
            assert_eq!(state.unpacked().is_some(), is_intact, "{script}");
        }
    }
}
