//! Checking that a finished prefix stands alone.

use std::collections::{BTreeMap, HashSet};

use super::layout::{Layout, Libc};
use super::linker::Linker;
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::record::{Change, Record};
use crate::support::tree::{Entry, Tree};

/// One error for each ELF file in the prefix whose loader or libraries are not in it. Files that
/// the build recorded as not loading are passed over.
pub fn unresolved(image: &Tree, prefix: &ImagePath) -> Result<Vec<Error>> {
    let mut tree = Tree::default();
    image.under(prefix).try_for_each(|(path, entry)| tree.insert(path.clone(), entry.clone()))?;
    let excused = excused(&tree, prefix)?;

    let mut linkers = BTreeMap::new();
    let mut faults = Vec::new();
    for (path, entry) in tree.iter().filter(|(path, _)| !excused.contains(*path)) {
        let Some(layout) = layout_for(&tree, prefix, path, entry)? else { continue };
        let linker = linkers.entry((layout.root.clone(), layout.arch)).or_insert_with(|| {
            Linker::new(&tree, &layout, layout.library_directories().map(Into::into).into())
        });
        faults.extend(check(linker, &tree, path, entry).err());
    }
    Ok(faults)
}

fn check(linker: &Linker, tree: &Tree, path: &ImagePath, entry: &Entry) -> Result<()> {
    let Some(elf) = linker.elf(path, entry)? else { return Ok(()) };
    let interpreter = elf.interpreter.as_ref().map(|it| ImagePath::new(&it.text));
    if let Some(interpreter) = interpreter.filter(|it| tree.follow(it).is_none()) {
        return Err(error!(
            MissingLibrary,
            "{path} needs the loader {interpreter}, which is not in the prefix"
        )
        .help("bundle it as a [[program]]; [[files]] are copied as they are"));
    }

    let loading = linker.load(path, elf);
    match loading.missing.first() {
        Some((by, name)) => Err(loading.missing_library(*by, name)),
        None => loading.check_versions(),
    }
}

/// The layout of the nearest loader, for an ELF file of that loader's architecture.
fn layout_for(
    tree: &Tree,
    prefix: &ImagePath,
    path: &ImagePath,
    entry: &Entry,
) -> Result<Option<Layout>> {
    let Some(arch) = architecture(entry)? else { return Ok(None) };
    let main = Layout::main(prefix, arch);
    let roots = path.ancestors().filter(|it| it.starts_with(prefix));
    let mut layouts = roots.map(|root| Layout { root: main.place(&root), ..main.clone() });

    let Some((layout, (real, loader))) =
        layouts.find_map(|it| Some((it.clone(), tree.follow(it.loader().in_image())?)))
    else {
        return Ok(Some(main));
    };
    let libc = if real.to_string().contains("musl") { Libc::Musl } else { Libc::Glibc };
    Ok((architecture(loader)? == Some(arch)).then_some(Layout { libc, ..layout }))
}

fn architecture(entry: &Entry) -> Result<Option<Arch>> {
    let Some(content) = entry.content() else { return Ok(None) };
    Ok(Arch::of_elf(&content.head(64)?))
}

fn excused(tree: &Tree, prefix: &ImagePath) -> Result<HashSet<ImagePath>> {
    let records = Record::all_in(tree, prefix)?;
    let files = records.into_iter().flat_map(|record| record.files);
    let known =
        files.filter(|(_, file)| file.patches.iter().any(|it| it.what == Change::UNRESOLVED));
    Ok(known.map(|(path, _)| path).collect())
}
