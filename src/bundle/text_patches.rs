//! `[[patch]]`: edits that a definition makes to packaged files, before they are bundled.

use std::collections::BTreeMap;

use memchr::memmem;

use super::elf;
use super::patch::{self, Patch};
use crate::recipe::document::TextPatch;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Change;
use crate::support::tree::{Content, Entry, Node, Tree, find};

/// Edits every file that matches, and says which did. It is an error if none does.
pub fn apply(patch: &TextPatch, trees: &mut [&mut Tree]) -> Result<Vec<(ImagePath, Change)>> {
    let shown = |text: &str| text.trim_matches(['\0', '\n']).to_owned();
    let change = Change { what: "text".into(), from: shown(&patch.from), to: shown(&patch.to) };

    let mut changed = Vec::new();
    for tree in trees {
        // A glob may meet one file under several names.
        let matches = find(*tree, &patch.file).unwrap_or_default();
        let files = matches.iter().filter_map(|(path, _)| tree.follow(path));
        let files: BTreeMap<_, _> = files.map(|(real, entry)| (real, entry.clone())).collect();

        for (real, entry) in files {
            if let Some(content) = entry.content().map(|it| edit(it, patch)).transpose()?.flatten()
            {
                tree.replace(real.clone(), Entry { node: Node::File(content), ..entry })?;
                changed.push((real, change.clone()));
            }
        }
    }
    if changed.is_empty() {
        return Err(error!(Recipe, "no file that matches {} holds {:?}", patch.file, patch.from)
            .help("the package has changed; fix the patch, or choose another `suite`"));
    }
    Ok(changed)
}

fn edit(content: &Content, TextPatch { from, to, .. }: &TextPatch) -> Result<Option<Content>> {
    let bytes = content.bytes()?;
    let places: Vec<usize> = memmem::find_iter(&bytes, from).collect();
    if places.is_empty() {
        return Ok(None);
    }

    let patches = |to: &str| places.iter().map(|&at| Patch::new(at, from, to)).collect();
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
        return patch::overwrite(content, patches(&padded)).map(Some);
    }
    Ok(Some(patch::splice(&bytes, patches(to))?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::tree::Origin;

    #[test]
    fn a_file_that_a_glob_meets_through_a_link_too_is_edited_once() {
        let (mut tree, origin) = (Tree::default(), Origin::named("test"));
        let file = ImagePath::new("/etc/a.conf");
        tree.insert(file.clone(), Entry::file("x=1".to_owned(), 0o644, &origin)).unwrap();
        tree.insert(ImagePath::new("/etc/b.conf"), Entry::symlink("a.conf", &origin)).unwrap();

        let patch = TextPatch { file: "/etc/*.conf".into(), from: "1".into(), to: "10".into() };
        assert_eq!(apply(&patch, &mut [&mut tree]).unwrap().len(), 1);
        assert_eq!(tree.get(&file).unwrap().content().unwrap().text_in_memory(), Some("x=10"));
    }
}
