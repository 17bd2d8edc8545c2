//! Each pin's files, cached apart, so that a package is installed once for all recipes and versions
//! of its neighbours.

use std::collections::HashMap;

use rayon::prelude::*;

use super::distribution::Distribution;
use super::pylock;
use super::uv::Uv;
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Tree;

pub fn cached(uv: &Uv, pins: &[Pin]) -> Vec<Option<Pack>> {
    let (store, key) = (uv.fetcher.store(), uv.key("release"));
    pins.par_iter().map(|pin| Pack::cached(store, &key.with(pin))).collect()
}

/// One run of uv installs them all, side by side, and their `RECORD`s tell them apart. What those
/// leave in doubt is installed again alone, since a pack must not depend on what came with it.
pub fn install(uv: &Uv, pins: &[&Pin]) -> Result<()> {
    let (store, key) = (uv.fetcher.store(), uv.key("release"));
    let work = store.scratch()?;
    let lines: Vec<String> = pins.iter().copied().map(pylock::requirement).collect();
    let mut apart = separate(&uv.install_in(work.path(), &lines)?)?;

    let mut trees = Vec::new();
    for (pin, line) in pins.iter().zip(lines) {
        match apart.remove(&pin.name) {
            Some(tree) => trees.push((key.with(pin), tree)),
            None => drop(uv.install(&[line], &key.with(pin))?),
        }
    }
    trees.par_iter().try_for_each(|(key, tree)| Pack::from_tree(store, key, tree).map(drop))
}

/// The files of each package that shares none. Empty if some file is in no `RECORD`.
fn separate(all: &Tree) -> Result<HashMap<String, Tree>> {
    let distributions = Distribution::in_tree(all)?;
    let records = distributions.iter().map(|it| Ok((it.name(), it.files()?)));
    let records = records.collect::<Result<Vec<_>>>()?;
    let mut claims: HashMap<&ImagePath, usize> = HashMap::new();
    records.iter().flat_map(|it| &it.1).for_each(|path| *claims.entry(path).or_default() += 1);
    if all.iter().any(|(path, entry)| !entry.is_directory() && !claims.contains_key(path)) {
        return Ok(HashMap::new());
    }

    let mut trees = HashMap::new();
    for (name, paths) in &records {
        let present = || paths.iter().filter_map(|path| Some((path, all.get(path)?)));
        if present().all(|(path, _)| claims[path] == 1) {
            let mut tree = Tree::default();
            present().try_for_each(|(path, entry)| tree.insert(path.clone(), entry.clone()))?;
            trees.insert(name.clone(), tree);
        }
    }
    Ok(trees)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::tree::{Entry, Origin};

    fn separated(packages: &[(&str, &str)], unlisted: &[&str]) -> Vec<String> {
        let mut tree = Tree::default();
        let mut add = |path: &str, text: String| {
            let path = ImagePath::new("lib/python3/site-packages").join(path);
            tree.replace(path, Entry::file(text, 0o644, &Origin::named("uv"))).unwrap();
        };
        for (name, module) in packages {
            let (metadata, record) =
                (format!("{name}-1.dist-info/METADATA"), format!("{name}-1.dist-info/RECORD"));
            add(&metadata, format!("Name: {name}\n"));
            add(&record, format!("{metadata},,\n{record},,\n{module},,\n"));
            add(module, String::new());
        }
        unlisted.iter().for_each(|path| add(path, String::new()));

        let mut names: Vec<String> = separate(&tree).unwrap().into_keys().collect();
        names.sort();
        names
    }

    #[test]
    fn only_packages_whose_files_are_sure_are_told_apart() {
        assert_eq!(separated(&[("a", "a.py"), ("b", "b.py")], &[]), ["a", "b"]);
        assert_eq!(separated(&[("a", "x.py"), ("b", "x.py"), ("c", "c.py")], &[]), ["c"]);
        assert_eq!(separated(&[("a", "a.py")], &["stray.py"]), [""; 0]);
    }
}
