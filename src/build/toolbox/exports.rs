//! Putting exported commands on `PATH`, without reading the base or replacing a file of its.
//!
//! They have two folders in the prefix, one for each end of `PATH`. A login shell resets `PATH`, and
//! then reads `/etc/profile.d`, where a layer of ours puts them back.

use super::additions::Additions;
use super::label::Spec;
use crate::oci::layer::Merged;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Origin, Tree};

/// Below the prefix: the folder that goes first, and the one that goes last.
pub const OWN: &str = "export";
pub const MISSING: &str = "export-missing";

/// Below the prefix. Under an exported command's name, in any folder, it runs that command.
pub const LAUNCHER: &str = "libexec/ohpack/launcher";

const PROFILE: &str = "/etc/profile.d/ohpack.sh";

/// `search_path` with those of the two folders that have anything in them.
pub fn extend_path(spec: &Spec, search_path: &str) -> String {
    let folder = |name, is_empty: bool| (!is_empty).then(|| spec.prefix.join(name).to_string());
    let first = folder(OWN, spec.exports.own.is_empty());
    let last = folder(MISSING, spec.exports.missing.is_empty());
    first.into_iter().chain([search_path.to_owned()]).chain(last).collect::<Vec<_>>().join(":")
}

/// The layer for login shells. Where `base` has not been read, it is empty here.
pub fn profile(spec: &Spec, base: &Merged) -> Result<Tree> {
    let mut additions = Additions::new(base);
    if !spec.exports.is_empty() {
        let script = format!("export PATH=\"{}\"\n", extend_path(spec, "$PATH"));
        let entry = Entry::file(script, 0o644, &Origin::named("export"));
        additions.put(additions.locate(&ImagePath::new(PROFILE))?, entry)?;
    }
    Ok(additions.tree)
}
