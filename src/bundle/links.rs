//! `[[link]]`: symlinks that a recipe asks for.

use crate::recipe::document::{Find, Link};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::text;
use crate::support::tree::{Entry, Tree, find};

/// The link's path and its target. `tree` is the prefix so far.
pub fn resolve(link: &Link, tree: &Tree, prefix: &ImagePath) -> Result<(ImagePath, Vec<u8>)> {
    let found = link.find.as_ref().map(|wanted| quoted_text(wanted, tree)).transpose()?;
    let path = ImagePath::new(link.path.replace("@FOUND@", &found.unwrap_or_default()));
    if !link.target.starts_with('/') || !ImagePath::new(&link.target).starts_with(prefix) {
        return Ok((path, link.target.clone().into()));
    }

    let (destination, _) = only_match(tree, &link.target)?;
    let target = if path.starts_with(prefix) {
        path.link_to(&destination)
    } else {
        destination.as_bytes().into()
    };
    Ok((path, target))
}

fn quoted_text(wanted: &Find, tree: &Tree) -> Result<String> {
    let (path, entry) = only_match(tree, &wanted.file)?;
    let bytes =
        entry.content().map(|content| content.head(u64::MAX)).transpose()?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);

    let rest = wanted.after.iter().try_fold(&*text, |rest, mark| Some(rest.split_once(mark)?.1));
    let quoted = rest.and_then(|rest| rest.split('"').nth(1)).filter(|it| !it.contains('/'));
    quoted.map(str::to_owned).ok_or_else(|| {
        error!(Recipe, "{path} has no quoted name after {}", text::list(&wanted.after))
    })
}

fn only_match(tree: &Tree, pattern: &str) -> Result<(ImagePath, Entry)> {
    let mut found = find(tree, pattern)?;
    match found.len() {
        1 => Ok(found.remove(0)),
        _ => Err(error!(
            Recipe,
            "{pattern} must match one path, not {}",
            text::list(found.iter().map(|it| &it.0))
        )),
    }
}
