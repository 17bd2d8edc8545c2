//! `[[index]]`: files that an install script would generate, added to the packages' own.

use crate::recipe::Recipe;
use crate::recipe::document::Index;
use crate::source::apt::Installed;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Tree, View, find, find_any};

type Finder = fn(&dyn View, &str) -> Result<Vec<(ImagePath, Entry)>>;

pub fn add_all(recipe: &Recipe, installed: &mut Installed) -> Result<()> {
    for fragment in &recipe.fragments {
        for (number, index) in fragment.document.index.iter().enumerate() {
            let directories = if fragment.document.when.is_some() { find_any } else { find };
            add(index, directories, installed)
                .map_err(fragment.blame(format!("index.{number}")))?;
        }
    }
    Ok(())
}

fn add(index: &Index, directories: Finder, installed: &mut Installed) -> Result<()> {
    if !index.path.starts_with('/') || index.path.ends_with('/') {
        return Err(error!(Recipe, "`path` must be the absolute path of a file"));
    }
    if index.text.is_empty() && index.concatenate.is_empty() {
        return Err(error!(Recipe, "an index needs `text` or `concatenate`"));
    }

    let path = ImagePath::new(&index.path);
    let contents = contents(index, &installed.tree)?;
    for (directory, _) in directories(&installed.tree, &path.parent().to_string())? {
        installed.add_generated(directory.join(path.name()), contents.clone())?;
    }
    Ok(())
}

/// A file that several globs match comes once, for the first. Some may match nothing, but not all.
fn contents(index: &Index, tree: &Tree) -> Result<Vec<u8>> {
    let found: Vec<_> = index.concatenate.iter().map(|pattern| find(tree, pattern)).collect();
    if let Some(Err(fault)) = found.first().filter(|_| found.iter().all(Result::is_err)) {
        return Err(fault.clone());
    }

    let mut whole = index.text.clone().into_bytes();
    let mut taken = Vec::new();
    for (path, entry) in found.into_iter().flatten().flatten() {
        if let Some(content) = entry.content().filter(|_| !taken.contains(&path)) {
            content.copy_to(&mut whole)?;
            whole.push(b'\n');
            taken.push(path);
        }
    }
    Ok(whole)
}
