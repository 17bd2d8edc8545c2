//! `recipes/toolbox.toml`, built once by the binary under test.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::bases::once;
use super::{Case, OHPACK, project, run, shared};

/// The toolbox on scratch, as an `oci:` reference. Its packages and layers are then in the shared
/// cache, so the recipe builds from there with `--offline`.
pub fn toolbox() -> String {
    let layout = once_per_binary("toolbox", |layout| {
        let mut build = Case::with_shared_cache().command(OHPACK);
        build.current_dir(project("")).args(["build", "recipes/toolbox.toml", "-o"]);
        run(build.arg(format!("oci:{}", layout.display()))).ok();
    });
    format!("oci:{}", layout.display())
}

/// Like [`once`], for a directory that ohpack makes. What an older binary made is removed.
pub fn once_per_binary(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let family = format!("{name}-{}-", hex::encode(&Sha256::digest(OHPACK)[..4]));
    let binary = fs::metadata(OHPACK).unwrap();

    once(&format!("{family}{}.{}", binary.mtime(), binary.mtime_nsec()), |path| {
        for older in fs::read_dir(shared("")).unwrap().flatten() {
            if older.file_name().to_string_lossy().starts_with(&family) && older.path().is_dir() {
                fs::remove_dir_all(older.path()).unwrap();
            }
        }
        make(path);
    })
}
