//! Two sources that provide one module, under any names. Only one package's files may stay.
//!
//! PyPI's does, unless the recipe pins the other's version and not its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pep508_rs::VersionOrUrl;
use pep508_rs::pep440_rs::Version;

use super::distribution::Distribution;
use super::specifier;
use super::target::Target;
use crate::source::environment::Environment;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Origin, Package, Tree, distribution_name};

/// The package of each file or folder, by what it provides.
type Providers<K> = BTreeMap<K, (ImagePath, Arc<Origin>)>;

/// A package of ours, and an earlier one that gives the same.
#[derive(Default)]
struct Clash {
    /// The two are one distribution, and not only alike in some modules.
    is_whole: bool,
    /// Where each of the two has those modules.
    ours: Vec<ImagePath>,
    theirs: Vec<ImagePath>,
}

pub fn settle(target: &Target, own: &mut Environment, earlier: &mut Environment) -> Result<()> {
    let site = &target.python.site;
    if own.tree.under(site).next().is_none() || earlier.tree.under(site).next().is_none() {
        return Ok(());
    }

    let mut clashes: BTreeMap<(Arc<Origin>, Arc<Origin>), Clash> = BTreeMap::new();
    let theirs = distributions(&earlier.tree, site);
    for (name, (_, ours)) in distributions(&own.tree, site) {
        if let Some((_, theirs)) = theirs.get(&name) {
            clashes.entry((ours, theirs.clone())).or_default().is_whole = true;
        }
    }
    compare_modules(site, &own.tree, &earlier.tree, &mut clashes)?;

    for ((ours, theirs), clash) in clashes {
        let is_pinned = |origin: &Origin, by: &Environment| {
            origin.package().is_some_and(|it| by.pinned.contains(&it.name))
        };
        if is_pinned(&theirs, earlier) && !is_pinned(&ours, own) {
            tracing::debug!("{theirs}, which the recipe pins, stands in for PyPI's {ours}");
            if withdraw(&ours, &clash.ours, clash.is_whole, site, own, &earlier.tree)? {
                warn_of_misfits(target, &ours, &theirs, own)?;
            }
        } else {
            tracing::debug!("PyPI's {ours} stands in for {theirs}");
            withdraw(&theirs, &clash.theirs, clash.is_whole, site, earlier, &own.tree)?;
        }
    }
    Ok(())
}

fn children<'t>(
    tree: &'t Tree,
    folder: &ImagePath,
) -> impl Iterator<Item = (&'t ImagePath, &'t Entry)> {
    let depth = folder.as_bytes().len() + 1;
    tree.under(folder).filter(move |(path, _)| !path.as_bytes()[depth..].contains(&b'/'))
}

/// By the names that `importlib.metadata` knows.
fn distributions(tree: &Tree, site: &ImagePath) -> Providers<String> {
    let named = children(tree, site).filter_map(|(path, entry)| {
        let name = str::from_utf8(path.name()).ok()?;
        let stem = name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info"))?;
        let origin = tree.under(path).next().map_or(entry, |(_, inner)| inner).origin.clone();
        Some((distribution_name(stem.split('-').next()?), (path.clone(), origin)))
    });
    named.collect()
}

/// By the name that is imported. A folder is its `__init__`'s, and a package wins over a file.
fn modules<'t>(tree: &'t Tree, folder: &ImagePath) -> Providers<&'t [u8]> {
    let mut found = Providers::new();
    for (path, entry) in children(tree, folder) {
        let (name, stem) =
            (path.name(), path.name().split(|&it| it == b'.').next().unwrap_or_default());
        if entry.is_directory() && name == stem {
            let origin = initialiser(tree, path).unwrap_or(entry).origin.clone();
            found.insert(stem, (path.clone(), origin));
        } else if (name.ends_with(b".py") || name.ends_with(b".so")) && stem != b"__init__" {
            found.entry(stem).or_insert((path.clone(), entry.origin.clone()));
        }
    }
    found
}

fn initialiser<'t>(tree: &'t Tree, package: &ImagePath) -> Option<&'t Entry> {
    tree.get(&package.join("__init__.py"))
}

fn compare_modules(
    folder: &ImagePath,
    own: &Tree,
    earlier: &Tree,
    clashes: &mut BTreeMap<(Arc<Origin>, Arc<Origin>), Clash>,
) -> Result<()> {
    let theirs = modules(earlier, folder);
    for (name, (path, ours)) in modules(own, folder) {
        let Some((their_path, theirs)) = theirs.get(name) else { continue };
        // Several packages share a namespace, which has no `__init__` or the same one in each.
        let is_folder = |tree: &Tree| tree.get(&path).is_some_and(Entry::is_directory);
        let is_namespace = match (initialiser(own, &path), initialiser(earlier, &path)) {
            (Some(ours), Some(theirs)) => ours.agrees_with(theirs)?,
            _ => is_folder(own) && is_folder(earlier),
        };
        if is_namespace {
            compare_modules(&path, own, earlier, clashes)?;
            continue;
        }

        let clash = clashes.entry((ours, theirs.clone())).or_default();
        let is_shared =
            initialiser(own, &path).and_then(Entry::content).map(|it| it.bytes()).transpose()?;
        let is_shared =
            is_shared.is_some_and(|it| memchr::memmem::find(&it, b"extend_path(").is_some());
        if is_shared && is_folder(earlier) {
            clash.ours.push(path.join("__init__.py"));
            clash.theirs.push(path.join("__init__.py"));
            compare_modules(&path, own, earlier, clashes)?;
        } else {
            clash.ours.push(path);
            clash.theirs.push(their_path.clone());
        }
    }
    Ok(())
}

/// Takes out the loser's part of these `modules`, and its files at any path that the winner has.
/// With no module left, the rest of what it has for Python goes too, and the answer is true.
fn withdraw(
    loser: &Arc<Origin>,
    modules: &[ImagePath],
    is_whole: bool,
    site: &ImagePath,
    from: &mut Environment,
    winner: &Tree,
) -> Result<bool> {
    let files = from.tree.iter().filter(|(_, it)| !it.is_directory() && it.origin == *loser);
    let (mut doomed, rest): (Vec<_>, Vec<_>) = files.partition(|(path, _)| {
        winner.contains(path)
            || modules.iter().any(|module| *path == module || path.starts_with(module))
    });

    let is_module = |path: &ImagePath| {
        let endings = [".py", "-linux-gnu.so", ".abi3.so"];
        path.starts_with(site) && endings.iter().any(|it| path.name().ends_with(it.as_bytes()))
    };
    let is_gone = is_whole || !rest.iter().any(|(path, _)| is_module(path));
    if is_gone {
        for (path, entry) in rest {
            if path.starts_with(site)
                || (path.parent().name() == b"bin" && is_python_script(entry)?)
            {
                doomed.push((path, entry));
            }
        }
    }

    let doomed: BTreeSet<ImagePath> = doomed.into_iter().map(|(path, _)| path.clone()).collect();
    for path in &doomed {
        from.tree.remove(path);
        // An empty folder would still be imported, or be taken for a distribution.
        for folder in path.ancestors().take_while(|it| it != site && it.starts_with(site)) {
            if from.tree.under(&folder).next().is_none() {
                from.tree.remove(&folder);
            }
        }
    }
    Ok(is_gone)
}

fn is_python_script(entry: &Entry) -> Result<bool> {
    let head = entry.content().map(|it| it.head(256)).transpose()?.unwrap_or_default();
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    Ok(line.starts_with(b"#!") && memchr::memmem::find(line, b"python").is_some())
}

/// uv chose what depends on `ours` without knowing that `theirs` would be imported.
fn warn_of_misfits(
    target: &Target,
    ours: &Origin,
    theirs: &Origin,
    own: &mut Environment,
) -> Result<()> {
    let version = theirs.package().and_then(|it| it.version.parse::<Version>().ok());
    let (Some(Package { name, .. }), Some(version)) = (ours.package(), version) else {
        return Ok(());
    };

    for distribution in Distribution::in_tree(&own.tree)? {
        for line in distribution.requirements() {
            if let Ok(needed) = specifier::requirement(line)
                && needed.name.as_ref() == name
                && needed.marker.evaluate(&target.markers, &[])
                && matches!(&needed.version_or_url, Some(VersionOrUrl::VersionSpecifier(it)) if !it.contains(&version))
            {
                let by = distribution.field("Name");
                own.warnings.push(format!(
                    "{by} needs {line}, and gets {theirs}, which [conda] pins; change that pin, or pin {name} under [python]"
                ));
            }
        }
    }
    Ok(())
}
