//! The user's files outside the prefix, placed through one base's symlinks.

use std::collections::BTreeMap;

use super::additions::Additions;
use super::fit::Owned;
use crate::oci::image::Layer;
use crate::oci::layer::{Kind, Merged};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::store::Store;
use crate::support::tree::{Entry, Origin, Tree};

/// From where an entry landed to where it was asked for.
type Redirected = BTreeMap<ImagePath, ImagePath>;

pub fn place(files: &Tree, base: &Merged, owned: &Owned) -> Result<(Tree, Redirected)> {
    let mut additions = Additions::new(base);
    let mut redirected = Redirected::new();

    for (path, entry) in files.iter() {
        let real =
            if entry.is_directory() { additions.resolve(path)? } else { additions.locate(path)? };
        let theirs = base.get(&real).map(|theirs| theirs.kind == Kind::Directory);
        if theirs.is_some_and(|is_directory| is_directory != entry.is_directory()) {
            return Err(error!(
                Conflict,
                "{path} is a directory in just one of the base and {}", entry.origin
            )
            .help("give `to` the full path that the file or directory is to have"));
        }
        if base.read_link(&additions.locate(&path.parent())?).is_some() {
            redirected.insert(real.clone(), path.clone());
        }
        if theirs == Some(true) {
            continue;
        }

        let mut entry = entry.clone();
        if owned.directories.iter().any(|directory| path.starts_with(directory)) {
            (entry.attributes.uid, entry.attributes.gid) = (owned.uid, owned.gid);
        }
        additions.put(real, entry)?;
    }
    Ok((additions.tree, redirected))
}

/// The files as the recipe gave them, from the layer that [`place`] made for another base.
pub fn recover(layer: &Layer, redirected: &Redirected, store: &Store) -> Result<Tree> {
    let origin = Origin::named("the toolbox's image");
    let mut files = Tree::default();

    for (path, mut entry) in layer.pack(store)?.entries(&origin) {
        if redirected.keys().any(|real| *real != path && real.starts_with(&path)) {
            continue;
        }
        let mut moves = redirected.iter().rev();
        let asked = moves.find_map(|(real, asked)| Some(asked.join(path.strip_prefix(real)?)));

        // Directories and owners were that base's.
        if entry.is_directory() {
            entry = Entry::directory(&origin);
        }
        (entry.attributes.uid, entry.attributes.gid) = (0, 0);
        files.insert(asked.unwrap_or(path), entry)?;
    }
    Ok(files)
}
