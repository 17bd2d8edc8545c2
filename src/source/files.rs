//! `[[files]]`: the user's own files, as they are.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use crate::oci::transport::is_layout;
use crate::recipe::Fragment;
use crate::recipe::document::Files;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::store::Store;
use crate::support::tree::{Entry, Globs, Origin, Scan, Tree, View, find};

/// `packages` is what `concatenate` reads from.
pub fn read(
    fragment: &Fragment,
    files: &Files,
    packages: &dyn View,
    store: &Store,
) -> Result<Tree> {
    let origin = Origin::named(fragment.line(describe(files)));
    let mut tree = Tree::default();
    let mut add =
        |bytes: Vec<u8>| tree.insert(ImagePath::new(&files.to), Entry::file(bytes, 0o644, &origin));

    match (&files.from, &files.concatenate) {
        (Some(from), _) => tree = scan(&fragment.path(from), files, &origin, store)?,
        (_, Some(pattern)) => add(concatenate(packages, pattern)?)?,
        _ => add(files.text.clone().unwrap_or_default().into())?,
    }
    if let Some(mode) = files.mode {
        tree.entries_mut()
            .filter(|it| it.content().is_some())
            .for_each(|it| it.attributes.mode = mode);
    }
    Ok(tree)
}

/// The image remembers these words, so they hold no directory of the host.
fn describe(files: &Files) -> String {
    match files.from.as_ref().and_then(|from| Path::new(from).file_name()) {
        Some(name) => format!("[[files]] from {} to {}", name.display(), files.to),
        None => format!("[[files]] to {}", files.to),
    }
}

fn scan(from: &Path, files: &Files, origin: &Arc<Origin>, store: &Store) -> Result<Tree> {
    let from = if from.as_os_str().is_empty() { Path::new(".") } else { from };
    let real = from.canonicalize().map_err(|fault| {
        error!(NotFound, "{} cannot be read", from.display())
            .caused_by(fault)
            .help("`from` is relative to the recipe")
    })?;
    let mut to = ImagePath::new(&files.to);
    if files.to.ends_with('/') && !real.is_dir() {
        to = to.join(from.file_name().unwrap_or_default().as_bytes());
    }

    let anywhere = |pattern: &String| match pattern.trim_end_matches('/').contains('/') {
        true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
        false => format!("**/{pattern}"),
    };
    let excluded = Globs::with_contents(files.exclude.iter().map(anywhere))?;
    // A cache or an output inside the directory would be packed into its own next layer.
    let skip = |path: &Path| {
        let on_host = real.join(path);
        excluded.matches(path.as_os_str().as_bytes())
            || store.is_at(&on_host)
            || (on_host != real && is_layout(&on_host))
    };
    Scan { origin, verbatim: false, skip: &skip }.read(&real, &to)
}

fn concatenate(packages: &dyn View, pattern: &str) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    for content in find(packages, pattern)?.iter().filter_map(|(_, entry)| entry.content()) {
        content.copy_to(&mut whole)?;
        if whole.last().is_some_and(|&last| last != b'\n') {
            whole.push(b'\n');
        }
    }
    Ok(whole)
}
