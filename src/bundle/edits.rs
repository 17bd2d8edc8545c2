//! `[[patch]]`: edits that a definition makes to packaged files, before they are bundled.

use memchr::memmem;

use crate::bundle::elf;
use crate::recipe::document::TextPatch;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Change;
use crate::support::tree::{Content, Entry, Node, Patch, Tree, find};

/// Edits every file that matches, and says which did. It is an error if none does.
pub fn apply(patch: &TextPatch, trees: &mut [&mut Tree]) -> Result<Vec<(ImagePath, Change)>> {
    let mut changed = Vec::new();
    for tree in trees {
        for (path, _) in find(*tree, &patch.file).unwrap_or_default() {
            let Some((real, entry)) = tree.follow(&path) else { continue };
            let Some(content) = entry.content().map(|it| edit(it, patch)).transpose()?.flatten()
            else {
                continue;
            };
            let entry = Entry { node: Node::File(content), ..entry.clone() };
            tree.replace(real.clone(), entry)?;

            let shown = |text: &str| text.trim_matches(['\0', '\n']).to_owned();
            changed.push((
                real,
                Change { what: "text".into(), from: shown(&patch.from), to: shown(&patch.to) },
            ));
        }
    }
    if changed.is_empty() {
        return Err(error!(Recipe, "no file that matches {} holds {:?}", patch.file, patch.from)
            .help("the package has changed; mend the patch, or choose another `suite`"));
    }
    Ok(changed)
}

fn edit(content: &Content, TextPatch { from, to, .. }: &TextPatch) -> Result<Option<Content>> {
    let bytes = content.bytes()?;
    let places: Vec<usize> = memmem::find_iter(&bytes, from).collect();
    if places.is_empty() {
        return Ok(None);
    }

    if bytes.starts_with(elf::MAGIC) {
        let padding = from.len().checked_sub(to.len()).ok_or_else(|| {
            error!(
                Recipe,
                "in an ELF file, `to` can be no longer than the {} bytes of `from`",
                from.len()
            )
        })?;
        // Slashes let a directory's name end early, and leave what follows it in the string.
        let filler = if to.ends_with('/') { "/" } else { "\0" };
        let padded = to.clone() + &filler.repeat(padding);
        return Ok(Some(content.clone().patched(places.iter().map(|&at| Patch::new(at, &padded)))));
    }

    let mut edited = bytes.to_vec();
    for &at in places.iter().rev() {
        edited.splice(at..at + from.len(), to.bytes());
    }
    Ok(Some(edited.into()))
}
