//! Reading a directory of the host into a tree.

use std::fs::Metadata;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use walkdir::WalkDir;

use super::{Attributes, Content, Entry, Node, Origin, Tree};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::{progress, staging};

const CAPABILITIES: &str = "security.capability";
const SETUID_OR_STICKY: u32 = 0o5000;

pub struct Scan<'a> {
    pub origin: &'a Arc<Origin>,
    /// Keeps owners and modes. Otherwise root owns everything and the mode is 755 or 644, so that
    /// neither the user nor the umask shows in the result.
    pub verbatim: bool,
    /// Takes a path relative to the scanned directory.
    pub skip: &'a dyn Fn(&Path) -> bool,
}

impl Scan<'_> {
    /// Reads `from`, a directory or a file, as if it were at `to`. Symlinks below it stay links.
    pub fn read(&self, from: &Path, to: &ImagePath) -> Result<Tree> {
        let from = fs_err::canonicalize(from)?;
        let mut tree = Tree::default();
        let mut walk = WalkDir::new(&from).into_iter();

        while let Some(found) = walk.next() {
            let found =
                found.map_err(|fault| error!(Io, "a folder cannot be read").caused_by(fault))?;
            let relative = found.path().strip_prefix(&from).unwrap_or(found.path());
            let skipped = (self.skip)(relative) || staging::is_staging_name(found.file_name());
            if found.depth() > 0 && skipped {
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }

            match read_host_entry(found.path(), self.verbatim, self.origin)? {
                Some(entry) => tree.insert(to.join(relative.as_os_str().as_bytes()), entry)?,
                None if self.verbatim => {}
                None => progress::warn(format_args!(
                    "{} is a device, pipe or socket, and was left out",
                    found.path().display()
                )),
            }
        }
        Ok(tree)
    }
}

/// One path of the host, as [`Scan`] reads it. `None` for a device, pipe or socket.
pub fn read_host_entry(path: &Path, verbatim: bool, origin: &Arc<Origin>) -> Result<Option<Entry>> {
    let metadata = fs_err::symlink_metadata(path)?;
    let mut attributes = if verbatim { as_found(&metadata) } else { normalised(&metadata) };

    let node = if metadata.is_dir() {
        Node::Directory
    } else if metadata.is_symlink() {
        attributes.mode = 0o777;
        Node::Symlink(fs_err::read_link(path)?.into_os_string().into_vec())
    } else if metadata.is_file() {
        if let Ok(Some(capabilities)) = xattr::get(path, CAPABILITIES) {
            attributes.xattrs.push((CAPABILITIES.to_owned(), capabilities));
        }
        Node::File(Content::on_host(path, &metadata))
    } else {
        return Ok(None);
    };
    Ok(Some(Entry { node, attributes, origin: origin.clone() }))
}

/// A tree that someone unpacked without being root belongs to root all the same.
fn as_found(metadata: &Metadata) -> Attributes {
    let unless_ours = |id: u32, ours: u32| if id == ours { 0 } else { id };
    Attributes {
        uid: unless_ours(metadata.uid(), rustix::process::geteuid().as_raw()),
        gid: unless_ours(metadata.gid(), rustix::process::getegid().as_raw()),
        ..Attributes::with_mode(metadata.mode() & 0o7777)
    }
}

fn normalised(metadata: &Metadata) -> Attributes {
    Attributes::with_mode(match metadata.mode() {
        // No umask produces these bits, so the whole mode was meant.
        mode if mode & SETUID_OR_STICKY != 0 => mode & 0o7777,
        mode if mode & 0o100 != 0 || metadata.is_dir() => 0o755,
        _ => 0o644,
    })
}
