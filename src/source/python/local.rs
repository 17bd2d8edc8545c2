//! A Python package of the user's own: built from a copy, so that its directory stays clean.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::installed::{self, distribution_name};
use super::requirements::{LocalPath, extras_of};
use super::uv::Uv;
use crate::oci::layer::Pack;
use crate::oci::transport::is_layout;
use crate::recipe::package_name;
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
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
        let skip = |path: &Path| {
            LEFTOVERS.iter().any(|it| path.ends_with(it))
                || path == Path::new("build")
                || path.extension().is_some_and(|it| it == "egg-info")
                || store.is_at(&local.path.join(path))
                || is_layout(&local.path.join(path))
        };
        let scan = Scan { origin: &Origin::named("the package"), verbatim: false, skip: &skip };
        let mut source = scan.read(&local.path, &ImagePath::new(name.as_bytes()))?;
        copy_in_linked_files(&mut source, &local.path)?;

        let key = Digest::of_json(&(
            "local-1",
            uv.target.to_string(),
            uv.fetcher.arch,
            contents(&source)?,
        ));
        let pack = match Pack::cached(store, &key) {
            Some(pack) => {
                tracing::debug!("the cache has the build of {}", local.path.display());
                pack
            }
            None => {
                let task = Task::spinner(format_args!("building {}", name.display()));
                let copy = store.scratch()?;
                write(&source, copy.path())?;
                let url = url::Url::from_file_path(copy.join(name))
                    .map_err(|()| error!(Io, "the cache has no absolute path"))?;
                let pack = uv.install(&[url.into()], &key).context(|| local.path.display())?;
                task.finish("done");
                pack
            }
        };

        let metadata = installed::metadata(&pack)?;
        let name =
            distribution_name(installed::fields(&metadata, "Name").next().unwrap_or_default());
        let requires = requirements(&metadata, &name, local.extras.clone());
        Ok(Self { name, requires, key, pack })
    }
}

/// A link that leaves the package, as to a repository's README, would lead nowhere in the copy.
fn copy_in_linked_files(source: &mut Tree, package: &Path) -> Result<()> {
    let links = source.iter().filter(|(_, entry)| entry.target().is_some());
    for (path, origin) in
        links.map(|(path, it)| (path.clone(), it.origin.clone())).collect::<Vec<_>>()
    {
        let link = package.with_file_name(std::ffi::OsStr::from_bytes(path.relative()));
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

/// What the package `name` needs with these extras, which may ask for more of its own.
fn requirements(metadata: &str, name: &str, mut extras: Vec<String>) -> Vec<String> {
    let all = installed::fields(metadata, "Requires-Dist");
    let needed: Vec<String> = all.filter_map(|it| with_extras(it, &extras)).collect();

    let own = needed.iter().filter(|it| distribution_name(package_name(it)) == name);
    let more: Vec<String> =
        own.flat_map(|it| extras_of(it)).filter(|it| !extras.contains(it)).collect();
    if more.is_empty() {
        return needed;
    }
    extras.extend(more);
    requirements(metadata, name, extras)
}

/// A requirement that belongs to an extra holds only if that extra is asked for.
fn with_extras(requirement: &str, extras: &[String]) -> Option<String> {
    let markers = extras
        .iter()
        .flat_map(|extra| [format!("extra == '{extra}'"), format!("extra == \"{extra}\"")]);
    let settled = markers.fold(requirement.to_owned(), |text, marker| {
        text.replace(&marker, "python_version >= '3'")
    });
    (settled != requirement || !requirement.contains("extra ==")).then_some(settled)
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

/// A scanned tree has nothing below a symlink, so no write can leave `directory`.
fn write(tree: &Tree, directory: &Path) -> Result<()> {
    for (path, entry) in tree.iter() {
        let to = directory.join(std::ffi::OsStr::from_bytes(path.relative()));
        match (entry.content(), entry.target()) {
            (Some(content), _) => {
                content.copy_to(&mut fs_err::File::create(&to)?)?;
                fs_err::set_permissions(
                    &to,
                    std::fs::Permissions::from_mode(entry.attributes.mode),
                )?;
            }
            (_, Some(target)) => {
                fs_err::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(target), to)?
            }
            _ => fs_err::create_dir(to)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extra_may_name_others_in_any_spelling() {
        let metadata = "Requires-Dist: own[Foo_Bar]; extra == 'all'\n\
            Requires-Dist: idna; extra == 'foo-bar'\nRequires-Dist: six; extra == 'other'\n";
        let needed = requirements(metadata, "own", extras_of("./own[ALL]"));
        assert_eq!(needed.iter().map(|it| package_name(it)).collect::<Vec<_>>(), ["own", "idna"]);
    }
}
