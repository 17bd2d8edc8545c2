//! What `exclude` does beyond leaving files out.

use std::collections::HashMap;

use crate::bundle::Rules;
use crate::recipe::Recipe;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Globs, Package, Tree};

/// A package whose every module is excluded goes with its metadata and scripts, by which scanners
/// and the SBOM would still list it.
pub fn drop_emptied_packages(tree: &mut Tree, rules: &Rules) -> Result<()> {
    let is_description = |path: &ImagePath| {
        let is_metadata = |name: &[u8]| {
            name.ends_with(b".dist-info") || name == b"conda-meta" || name == b"licenses"
        };
        path.components().any(is_metadata)
    };

    // Whether any of a package's files is excluded, and whether any that counts stays.
    let mut fates: HashMap<&Package, (bool, bool)> = HashMap::new();
    let files = || tree.iter().filter(|(_, entry)| !entry.is_directory());
    for (path, entry) in files().filter(|(path, _)| !is_description(path)) {
        let Some(package) = entry.origin.package() else { continue };
        let (is_cut, stays) = fates.entry(package).or_default();
        let is_excluded = rules.exclude.covers(path);
        *is_cut |= is_excluded;
        *stays |= !is_excluded && entry.content().is_some() && !is_entry_point(path, entry)?;
    }

    let is_emptied = |package: &Package| fates.get(package) == Some(&(true, false));
    let is_own = |path: &ImagePath, is_directory: bool| {
        !is_directory || path.name().ends_with(b".dist-info")
    };
    let doomed = tree.iter().filter(|(path, entry)| {
        entry.origin.package().is_some_and(is_emptied) && is_own(path, entry.is_directory())
    });
    for path in doomed.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        tree.remove(&path);
    }
    Ok(())
}

/// A script that only calls into its package, unlike the programs that some wheels have in `bin`.
fn is_entry_point(path: &ImagePath, entry: &Entry) -> Result<bool> {
    let script = entry.content().filter(|_| path.parent().name() == b"bin");
    let head = script.map(|it| it.head(1 << 10)).transpose()?.unwrap_or_default();
    Ok(head.starts_with(b"#!") && memchr::memmem::find(&head, b"sys.exit(").is_some())
}

/// A warning for each `exclude` of the user's that matches nothing in `trees`.
pub fn unmatched(recipe: &Recipe, trees: &[&Tree]) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for fragment in recipe.fragments.iter().filter(|it| it.source.directory.is_some()) {
        for pattern in &fragment.document.bundle.exclude {
            let glob = Globs::with_contents([pattern.clone()])?;
            let bytecode_of = |path: &ImagePath| {
                let name = [path.name().strip_suffix(b".py")?, b".cpython.pyc"].concat();
                Some(path.parent().join("__pycache__").join(name))
            };
            let matches =
                |path| glob.covers(path) || bytecode_of(path).is_some_and(|it| glob.covers(&it));
            if !trees.iter().flat_map(|tree| tree.iter()).any(|(path, _)| matches(path)) {
                warnings.push(format!(
                    "{}: `exclude` has {pattern}, which matches nothing\n  \
                     Debian's files go by their own paths, as /usr/share/…, and all others by those in {}",
                    fragment.source.name, recipe.prefix
                ));
            }
        }
    }
    Ok(warnings)
}
