//! A tree as files of the host, for a program that is to read them.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::error::Result;
use crate::support::tree::Tree;

/// A tree has nothing below a symlink, so no write can leave `directory`.
pub fn write(tree: &Tree, directory: &Path) -> Result<()> {
    for (path, entry) in tree.iter() {
        let to = directory.join(std::ffi::OsStr::from_bytes(path.relative()));
        match (entry.content(), entry.target()) {
            (Some(content), _) => {
                content.copy_to(&mut fs_err::File::create(&to)?)?;
                fs_err::set_permissions(
                    &to,
                    std::fs::Permissions::from_mode(entry.attributes.mode),
                )?;
            }
            (_, Some(target)) => {
                fs_err::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(target), to)?
            }
            _ => fs_err::create_dir(to)?,
        }
    }
    Ok(())
}
