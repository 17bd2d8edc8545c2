//! A Python package of the user's own: built from a copy, so that its directory stays clean.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pep508_rs::{ExtraName, MarkerEnvironment, MarkerTree};

use super::distribution::Distribution;
use super::repository::Repository;
use super::specifier::{self, LocalPath, Requirement};
use super::uv::Uv;
use crate::oci::layer::Pack;
use crate::oci::transport::is_layout;
use crate::source::on_disk;
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::store::Store;
use crate::support::tree::{Origin, Scan, Tree, read_host_entry};

/// Left by working on a package, and no part of it.
const LEFTOVERS: [&str; 7] =
    [".git", ".venv", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox"];

pub struct Local {
    pub name: String,
    pub requires: Vec<String>,
    pub key: Digest,
    pub pack: Pack,
}

impl Local {
    pub fn build(local: &LocalPath, uv: &Uv) -> Result<Self> {
        let (store, name) = (uv.fetcher.store(), local.path.file_name().unwrap_or_default());
        let repository = Repository::around(&local.path)?;
        // The copy is of this folder, less all that the package's build has no use for.
        let top = repository.as_ref().map_or(&local.path, |it| &it.top);
        let above = top.parent().unwrap_or(top);
        let mut source = read(&local.path, above, store)?;
        for file in repository.iter().flat_map(|it| it.files_above(&local.path)) {
            let entry =
                read_host_entry(&fs_err::canonicalize(&file)?, false, &Origin::named("git"))?;
            entry.map_or(Ok(()), |entry| source.insert(in_copy(&file, above), entry))?;
        }

        let key = uv.key((contents(&source)?, repository.as_ref().map(|it| it.state)));
        let pack = match Pack::cached(store, &key) {
            Some(pack) => {
                tracing::debug!("the cache has the build of {}", local.path.display());
                pack
            }
            None => {
                let task = Task::spinner(format_args!("building {}", name.display()));
                let copy = store.scratch()?;
                on_disk::write(&source, copy.path())?;
                let copy_of = |path: &Path| copy.join(path.strip_prefix(above).unwrap_or(path));
                repository.iter().try_for_each(|it| it.attach(&copy_of(top)))?;
                let url = url::Url::from_file_path(copy_of(&local.path))
                    .map_err(|()| error!(Io, "the cache has no absolute path"))?;
                let pack = uv.install(&[url.into()], &key).context(|| local.path.display())?;
                task.finish("done");
                pack
            }
        };

        let built = Distribution::of_pack(&pack)?;
        let requires = requirements(&built, local.extras.clone(), &uv.target.markers);
        let requires = requires.context(|| local.path.display())?;
        Ok(Self { name: built.name(), requires, key, pack })
    }
}

/// The package's files, at their paths below `above`.
fn read(package: &Path, above: &Path, store: &Store) -> Result<Tree> {
    let skip = |path: &Path| {
        LEFTOVERS.iter().any(|it| path.ends_with(it))
            || path == Path::new("build")
            || path.extension().is_some_and(|it| it == "egg-info")
            || store.is_at(&package.join(path))
            || is_layout(&package.join(path))
    };
    let scan = Scan { origin: &Origin::named("the package"), verbatim: false, skip: &skip };
    let mut source = scan.read(package, &in_copy(package, above))?;
    copy_in_linked_files(&mut source, package, above).map(|()| source)
}

fn in_copy(path: &Path, above: &Path) -> ImagePath {
    ImagePath::new(path.strip_prefix(above).unwrap_or(path).as_os_str().as_bytes())
}

/// A link that leaves the package, as to a repository's README, would lead nowhere in the copy.
fn copy_in_linked_files(source: &mut Tree, package: &Path, above: &Path) -> Result<()> {
    let links = source.iter().filter(|(_, entry)| entry.target().is_some());
    for (path, origin) in
        links.map(|(path, it)| (path.clone(), it.origin.clone())).collect::<Vec<_>>()
    {
        let link = above.join(std::ffi::OsStr::from_bytes(path.relative()));
        let outside =
            link.canonicalize().ok().filter(|it| it.is_file() && !it.starts_with(package));
        if let Some(real) = outside
            && let Some(entry) = read_host_entry(&real, false, &origin)?
        {
            source.replace(path, entry)?;
        }
    }
    Ok(())
}

/// What a package needs with these extras, which may ask for more of its own.
fn requirements(
    package: &Distribution,
    mut extras: Vec<ExtraName>,
    markers: &MarkerEnvironment,
) -> Result<Vec<String>> {
    let (name, mut all) = (package.name(), Vec::new());
    for line in package.requirements() {
        all.push((line, specifier::requirement(line)?));
    }

    loop {
        let own = all.iter().map(|(_, it)| it).filter(|it| it.name.as_ref() == name);
        let mut named =
            own.filter(|it| it.marker.evaluate(markers, &extras)).flat_map(|it| &it.extras);
        let Some(more) = named.find(|it| !extras.contains(it)).cloned() else { break };
        extras.push(more);
    }
    Ok(all.into_iter().filter_map(|(line, it)| for_uv(line, it, &extras, markers)).collect())
}

/// A requirement as uv must get it, which knows of no extras. Locks record this text, so it is
/// changed as little as will do.
fn for_uv(
    line: &str,
    mut requirement: Requirement,
    extras: &[ExtraName],
    markers: &MarkerEnvironment,
) -> Option<String> {
    if !requirement.marker.evaluate_extras(extras) {
        return None;
    }
    let tests =
        extras.iter().flat_map(|it| [format!("extra == '{it}'"), format!("extra == \"{it}\"")]);
    let settled =
        tests.fold(line.to_owned(), |text, it| text.replace(&it, "python_version >= '3'"));

    let holds = requirement.marker.evaluate(markers, extras);
    if specifier::requirement(&settled).is_ok_and(|it| it.marker.evaluate(markers, &[]) == holds) {
        return Some(settled);
    }
    requirement.marker = MarkerTree::TRUE;
    holds.then(|| requirement.to_string())
}

/// By its bytes, so that a fresh checkout finds the same build.
fn contents(tree: &Tree) -> Result<Digest> {
    let mut listed = Vec::new();
    for (path, entry) in tree.iter() {
        let bytes =
            entry.content().map(|it| it.bytes().map(|bytes| Digest::of(&*bytes))).transpose()?;
        listed.push((path, entry.attributes.mode, entry.target(), bytes));
    }
    Ok(Digest::of_json(&listed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::python::target::markers;
    use crate::support::platform::Arch;

    fn needed(lines: &[&str], extra: &str) -> Vec<String> {
        let metadata: String = lines.iter().map(|it| format!("Requires-Dist: {it}\n")).collect();
        let markers = markers("3.12.4", Arch::Amd64).unwrap();
        let package = Distribution::described_by(&format!("Name: own\n{metadata}"));
        requirements(&package, vec![extra.parse().unwrap()], &markers).unwrap()
    }

    #[test]
    fn an_extra_may_name_others_in_any_spelling() {
        let lines = [
            "own[Foo_Bar]; extra=='all'",
            "own[other]; extra == 'all' and os_name == 'nt'",
            "idna>=3; 'foo.bar' == extra",
            "six; extra == 'other'",
        ];
        let from_elsewhere = |line: &String| !line.starts_with("own");
        assert_eq!(
            Vec::from_iter(needed(&lines, "ALL").into_iter().filter(from_elsewhere)),
            ["idna>=3"]
        );
    }

    #[test]
    fn requirements_keep_the_spelling_that_locks_have() {
        let lines = ["Six (>=1)", "a ; os_name == 'nt'", "b; extra == \"x\"", "c; extra == 'y'"];
        assert_eq!(
            needed(&lines, "x"),
            ["Six (>=1)", "a ; os_name == 'nt'", "b; python_version >= '3'"]
        );
    }
}
