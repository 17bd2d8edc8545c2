//! Base images, made once by `tests/make-base.sh` and kept between runs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{project, run, shared};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Scratch,
    /// busybox, and the musl-linked `probe`.
    Musl,
    /// With its own `python3`.
    Bullseye,
    /// With a compiler, `pkg-config`, and the headers of libxml2 and zlib.
    BullseyeWithGcc,
    Trixie,
    TrixieWithApt,
    /// glibc and `probe`, with no shell and no `/tmp`.
    Shellless,
    /// Bullseye, with `LD_LIBRARY_PATH`, `LD_PRELOAD` and `/etc/ld.so.preload`.
    LdVariables,
}

impl Base {
    pub fn reference(self) -> String {
        let kind = match self {
            Self::Scratch => return "scratch".into(),
            Self::Musl => "musl",
            Self::Bullseye => "bullseye",
            Self::BullseyeWithGcc => "bullseye_with_gcc",
            Self::Trixie => "trixie",
            Self::TrixieWithApt => "trixie_with_apt",
            Self::Shellless => "shellless",
            Self::LdVariables => "ld_variables",
        };
        let layout = once(&format!("base-{kind}"), |layout| {
            run(Command::new(project("tests/make-base.sh")).arg(kind).arg(layout)).ok();
        });
        format!("oci:{}:base", layout.display())
    }
}

/// A shared path that `make` fills unless an earlier test has. It must appear whole, by rename.
pub fn once(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let path = shared(name);
    let lock = File::create(shared(&format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !path.exists() {
        make(&path);
    }
    path
}
