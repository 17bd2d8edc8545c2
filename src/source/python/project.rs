//! A uv project, installed as its `uv.lock` says: those versions, from those indexes.

use std::path::{Path, PathBuf};

use pep508_rs::MarkerTree;
use toml::{Table, Value};

use super::specifier::LocalPath;
use super::uv::{self, Uv};
use super::{installed, pylock};
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::{progress, text};

const LOCK: &str = "uv.lock";

/// The part of a project's lock that holds for the target, less the packages on this host.
pub struct UvLock {
    pub pins: Vec<Pin>,
    pylock: String,
    project: PathBuf,
}

impl UvLock {
    /// Also gives the local packages, the project's own first.
    pub fn read(project: &Path, uv: &Uv) -> Result<(Self, Vec<LocalPath>)> {
        let project = fs_err::canonicalize(project)?;
        let root = workspace_root(&project).ok_or_else(|| {
            error!(NotFound, "{} has no {LOCK}", project.display()).help("run `uv lock` there")
        })?;

        let flags =
            ["export", "--locked", "--no-default-groups", "--no-editable", "--format=pylock.toml"];
        let exported = uv::run(uv.command_in(&project, &flags)?.current_dir(&project), uv.fetcher);
        let exported = exported.map_err(|fault| match fault.kind() {
            ErrorKind::Source => {
                fault.help("run `uv lock`, or choose an interpreter with `python`")
            }
            _ => fault,
        })?;
        let mut lock: Table = toml::from_str(&exported)
            .map_err(|fault| error!(Source, "uv's answer cannot be read").caused_by(fault))?;

        let all = lock.remove("packages").and_then(|it| it.as_array().cloned()).unwrap_or_default();
        let (mut packages, mut locals) = (Vec::new(), Vec::new());
        for mut package in all.into_iter().filter(|package| applies(package, uv)) {
            anchor_paths(&mut package, root);
            match package.get("directory").and_then(|it| it.get("path")?.as_str()) {
                Some(path) => {
                    locals.push(LocalPath { path: fs_err::canonicalize(path)?, extras: Vec::new() })
                }
                None => packages.push(package),
            }
        }
        locals.sort_by_key(|local| local.path != project);

        lock.insert("packages".into(), packages.into());
        let pylock = lock.to_string();
        Ok((Self { pins: pylock::pins(&pylock)?, pylock, project }, locals))
    }

    /// In the project's directory, where uv finds the credentials of its indexes.
    pub fn install(&self, uv: &Uv, key: &Digest) -> Result<Pack> {
        let work = uv.fetcher.store().scratch()?;
        let (file, root) = (work.join("pylock.toml"), work.join("root"));
        fs_err::write(&file, &self.pylock)?;
        fs_err::create_dir(&root)?;

        let mut command = uv.command_in(&self.project, &["pip", "install"])?;
        command.current_dir(&self.project).arg("--prefix").arg(&root).arg("-r").arg(file);
        uv::run(&mut command, uv.fetcher)?;
        Pack::from_tree(uv.fetcher.store(), key, &installed::read(&root)?)
    }
}

/// For a path in `packages`, which is installed as pip would install it.
pub fn warn_of_ignored_settings(package: &Path) {
    let settings = text::read(&package.join("pyproject.toml")).unwrap_or_default();
    let settings = toml::from_str::<Table>(&settings).unwrap_or_default();
    let has_sources = settings.get("tool").and_then(|it| it.get("uv")?.get("sources")).is_some();

    let ignored = [(LOCK, workspace_root(package).is_some()), ("[tool.uv.sources]", has_sources)];
    let ignored: Vec<&str> = ignored.into_iter().filter_map(|(it, is)| is.then_some(it)).collect();
    if !ignored.is_empty() {
        progress::warn(format_args!(
            "`packages` ignores the {} of {}: its dependencies are resolved afresh, from the default \
             index. A [[python_app]] with `project` honours both",
            ignored.join(" and "),
            package.display()
        ));
    }
}

fn workspace_root(project: &Path) -> Option<&Path> {
    project.ancestors().find(|directory| directory.join(LOCK).is_file())
}

fn applies(package: &Value, uv: &Uv) -> bool {
    let marker = package.get("marker").and_then(Value::as_str);
    let marker = marker.and_then(|text| text.parse::<MarkerTree>().ok());
    marker.is_none_or(|marker| marker.evaluate(&uv.target.markers, &[]))
}

/// Paths start at the lock, and the file that we give uv lies elsewhere.
fn anchor_paths(value: &mut Value, root: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| anchor_paths(item, root)),
        Value::Table(table) => {
            if let Some(Value::String(path)) = table.get_mut("path") {
                *path = root.join(&*path).display().to_string();
            }
            table.iter_mut().for_each(|(_, inner)| anchor_paths(inner, root));
        }
        _ => {}
    }
}
