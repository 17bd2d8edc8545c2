//! Folders in the cache that are checked for damage before each use: those that are unpacked once
//! and then only read, and those that another program keeps its own cache in.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::seal::{Seal, Sealed, Verdict};
use super::{StateDir, Store, state_name};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress;

const ROOT: &str = "root";
const SEAL: &str = "seal-2";
/// The folder that was replaced, which running containers may still have mounted.
const REPLACED: &str = "replaced";

impl Store {
    /// A folder to [lend](StateDir::lend). It takes over, as it is, what a release that made no
    /// seals left in the bucket `unsealed`.
    pub fn state_after(&self, unsealed: &str, bucket: &str, key: &Digest) -> Result<StateDir> {
        let state = self.state(bucket, key)?;
        if self.root.join(state_name(unsealed, key)).exists() && state.is_empty()? {
            let earlier = self.state(unsealed, key)?;
            for entry in fs_err::read_dir(&earlier.path)?.collect::<io::Result<Vec<_>>>()? {
                fs_err::rename(entry.path(), state.path.join(entry.file_name()))?;
            }
            Seal::of(state.lent(), &Seal::default()).write(&state.path.join(SEAL))?;
        }
        Ok(state)
    }
}

impl StateDir {
    /// Leaves out of the seal whatever has this name, which the folder's programs write themselves.
    pub fn ignoring(self, name: &'static str) -> Self {
        Self { ignored: name, ..self }
    }

    /// The folder that was [kept](Self::keep_unpacked) here, if it is as it was then.
    pub fn unpacked(&self) -> Option<PathBuf> {
        let (root, file) = (self.path.join(ROOT), self.path.join(SEAL));
        let mut seal = Seal::read(&file)?;
        match seal.check(Sealed { root: &root, ignored: self.ignored }) {
            Verdict::Untouched => {}
            // If this fails, it is merely hashed again next time.
            Verdict::Touched => drop(seal.write(&file)),
            Verdict::Changed(path) => {
                progress::warn(format_args!("{} was changed; unpacking it again", path.display()));
                return None;
            }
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
        let seal = Seal::of(Sealed { root: &root, ignored: self.ignored }, &Seal::default());
        seal.write(&self.path.join(SEAL)).map(|()| root)
    }

    /// Has `run` run a program whose cache this folder is. Only that program knows which of its
    /// files belong together, so it finds the folder as its last whole run left it, or else empty.
    pub fn lend<T>(&self, run: impl FnOnce(&Path) -> T) -> Result<T> {
        let (tree, file) = (self.lent(), self.path.join(SEAL));
        let mut seal = Seal::read(&file);
        let changed = match seal.as_mut().map(|it| it.check(tree)) {
            Some(Verdict::Untouched | Verdict::Touched) => None,
            Some(Verdict::Changed(path)) => Some(path),
            None => (!self.is_empty()?).then(|| file.clone()),
        };
        if let Some(path) = changed {
            let path = path.display();
            progress::warn(format_args!(
                "{path} was changed, or a build was interrupted; that cache starts anew"
            ));
            self.empty()?;
        }

        let outcome = run(&self.path);
        Seal::of(tree, &seal.unwrap_or_default()).write(&file).map(|()| outcome)
    }

    fn lent(&self) -> Sealed<'_> {
        Sealed { root: &self.path, ignored: SEAL }
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(fs_err::read_dir(&self.path)?.next().is_none())
    }

    fn empty(&self) -> Result<()> {
        for entry in fs_err::read_dir(&self.path)? {
            match entry? {
                it if it.file_type()?.is_dir() => fs_err::remove_dir_all(it.path())?,
                it => fs_err::remove_file(it.path())?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::store::Stamp;

    fn sh(script: &str, directory: &Path) {
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", script]).current_dir(directory).status().unwrap().success());
    }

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
            ("mkdir a/more", false),
            ("mv a ../away; ln -s ../away a", false),
            ("rm -r ../root", false),
        ] {
            let new = store.scratch().unwrap();
            sh("mkdir -p root/a; echo one >root/a/file; ln -s file root/a/link", new.path());
            let root = state.keep_unpacked(&new.join(ROOT)).unwrap();
            assert!(state.unpacked().is_some());

            Stamp::of(&root.metadata().unwrap()).settle();
            sh(script, &root);
            assert_eq!(state.unpacked().is_some(), is_intact, "{script}");
        }
    }

    #[test]
    fn a_lent_folder_keeps_what_its_program_wrote_until_another_changes_it() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path()).unwrap();
        let state = store.state("bucket", &Digest::of("")).unwrap();
        for (own, other, is_kept) in [
            ("echo two >a/file; mkdir b", "true", true),
            ("ln a/file ../link", "rm ../link", true),
            ("true", "echo two >a/file", false),
            (
                "ln a/file ../link",
                "touch -r ../link ../time; echo two >../link; touch -r ../time ../link",
                false,
            ),
            ("true", "chmod +x a/file", false),
            ("true", "touch a/more", false),
            ("true", "rm seal-*", false),
            ("true", "truncate -s 10 seal-*", false),
        ] {
            for script in ["rm -rf a b; mkdir a; echo one >a/file", own] {
                state.lend(|path| sh(script, path)).unwrap();
                Stamp::of(&state.path.metadata().unwrap()).settle();
            }
            sh(other, &state.path);
            assert_eq!(state.lend(|path| path.join("a").exists()).unwrap(), is_kept, "{other}");
        }
    }

    #[test]
    fn a_folder_from_before_seals_is_taken_over() {
        let directory = tempfile::tempdir().unwrap();
        let (store, key) = (Store::at(directory.path()).unwrap(), Digest::of(""));
        sh("mkdir a; touch a/file", &store.state("old", &key).unwrap().path);

        let state = store.state_after("old", "new", &key).unwrap();
        assert!(state.lend(|path| path.join("a/file").exists()).unwrap());
    }
}
