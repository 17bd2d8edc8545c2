//! A Python package of the user's own: built from a copy, so that its directory stays clean.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::installed::{self, distribution_name};
use super::requirements::LocalPath;
use super::uv::Uv;
use crate::digest::Digest;
use crate::error::{Context, Result, error};
use crate::layer::Pack;
use crate::path::ImagePath;
use crate::progress::Task;
use crate::tree::{Origin, Scan, Tree};

/// Left by working on a package, and no part of it.
const LITTER: [&str; 7] =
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
            LITTER.iter().any(|it| path.ends_with(it))
                || path == Path::new("build")
                || path.extension().is_some_and(|it| it == "egg-info")
                || store.is_at(&local.path.join(path))
        };
        let scan = Scan { origin: &Origin::named("the package"), verbatim: false, skip: &skip };
        let source = scan.read(&local.path, &ImagePath::new(name.as_bytes()))?;

        let key =
            Digest::of_json(&("local-1", uv.python.target(), uv.fetcher.arch, contents(&source)?));
        let pack = match Pack::cached(store, &key) {
            Some(pack) => pack,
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
        let requires = installed::fields(&metadata, "Requires-Dist")
            .filter_map(|it| with_extras(it, &local.extras))
            .collect();
        Ok(Self { name, requires, key, pack })
    }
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
