//! Linking one conda package into an environment, with rattler's linker on a tree in place of the
//! host's file system.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rattler::install::link::copy_and_replace_placeholders;
use rattler::install::{PythonInfo, python_entry_point_template};
use rattler_conda_types::Subdir;
use rattler_conda_types::package::{
    FileMode, Files, HasPrefix, LinkJson, NoArchLinks, PackageFile, PathType, PathsJson,
    PrefixPlaceholder,
};
use serde_json::Value;

use crate::oci::layer::Pack;
use crate::recipe;
use crate::recipe::lock::Pin;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Content, Ecosystem, Entry, Node, Origin, Package, Patch, Tree};

/// How finely a binary's changes are recorded.
const PATCH_SIZE: usize = 1024;

pub struct Unlinked {
    pub origin: Arc<Origin>,
    files: Tree,
    index: Value,
}

impl Unlinked {
    pub fn read(pin: &Pin, pack: &Pack, channel: &str) -> Result<Self> {
        let mut files = Tree::default();
        for (path, entry) in pack.entries(&Origin::named(&pin.name)) {
            // Bytecode is compiled anew, so that it is checked by hash and not by time.
            if !path.components().any(|name| name == b"__pycache__") {
                files.insert(path, entry)?;
            }
        }

        let index = files.get(&ImagePath::new("info/index.json")).and_then(Entry::content);
        let index = index.ok_or_else(|| error!(Source, "it has no info/index.json"))?;
        let index: Value = serde_json::from_slice(&index.bytes()?)
            .map_err(|fault| error!(Source, "its info/index.json is malformed").caused_by(fault))?;
        let text = |key| index[key].as_str().map(str::to_owned);
        let package = Package {
            namespace: Some(channel.into()),
            arch: text("subdir"),
            license: text("license"),
            digest: Some(pin.digest()?),
            ..Package::new(Ecosystem::Conda, &pin.name, &pin.version)
        };
        Ok(Self { origin: package.into(), files, index })
    }

    pub fn name(&self) -> &str {
        self.index["name"].as_str().unwrap_or_default()
    }

    fn is_noarch_python(&self) -> bool {
        self.index["noarch"] == "python"
    }

    fn dependencies(&self) -> impl Iterator<Item = &str> {
        let listed = self.index["depends"].as_array().into_iter().flatten();
        listed.filter_map(Value::as_str).map(recipe::package_name)
    }

    /// Adds the package to `tree` under `root`, and returns its commands.
    pub fn link(
        &self,
        root: &ImagePath,
        python: Option<&PythonInfo>,
        tree: &mut Tree,
    ) -> Result<Vec<ImagePath>> {
        let python = python.filter(|_| self.is_noarch_python());
        let mut linked = Vec::new();
        for file in self.paths()?.paths {
            let path = &file.relative_path;
            let Some(mut entry) = self.files.get(&in_image(path)).cloned() else { continue };
            if let (Some(placeholder), Some(content)) = (&file.prefix_placeholder, entry.content())
            {
                entry.node =
                    Node::File(relocated(content, placeholder, root).context(|| path.display())?);
            }
            let place = python.map_or(path.into(), |it| it.get_python_noarch_target_path(path));
            linked.push((in_image(&place), entry));
        }
        linked
            .extend(python.map(|it| self.entry_points(root, it)).transpose()?.unwrap_or_default());
        linked.extend(self.licences_and_record());

        let mut commands = Vec::new();
        for (path, entry) in linked {
            let path = root.join(path.relative());
            let is_command = path.parent() == root.join("bin") && !path.name().starts_with(b".");
            commands.extend(is_command.then(|| path.clone()));
            // As in conda, of two packages with one path the later wins.
            let path = path.resolve_parent(|link| tree.read_link(link)).unwrap_or(path);
            tree.replace(path, Entry { origin: self.origin.clone(), ..entry })?;
        }
        Ok(commands)
    }

    /// Packages from before 2017 have two plain lists instead.
    fn paths(&self) -> Result<PathsJson> {
        if let Some(paths) = self.info::<PathsJson>()? {
            return Ok(paths);
        }
        let files = self.info::<Files>()?.ok_or_else(|| error!(Source, "it lists no files"))?;
        PathsJson::from_deprecated(files, self.info::<HasPrefix>()?, None, None, |_| {
            Ok(PathType::HardLink)
        })
    }

    fn entry_points(
        &self,
        root: &ImagePath,
        python: &PythonInfo,
    ) -> Result<Vec<(ImagePath, Entry)>> {
        let Some(LinkJson { noarch: NoArchLinks::Python(links), .. }) = self.info()? else {
            return Ok(Vec::new());
        };
        let scripts = links.entry_points.iter().map(|point| {
            let text = python_entry_point_template(&root.to_string(), false, point, python);
            (ImagePath::new("bin").join(&point.command), Entry::file(text, 0o755, &self.origin))
        });
        Ok(scripts.collect())
    }

    /// Its licences, and the record by which conda's tools know that it is installed.
    fn licences_and_record(&self) -> Vec<(ImagePath, Entry)> {
        let (name, licences) = (self.name(), ImagePath::new("/info/licenses"));
        let moved = self.files.under(&licences).filter_map(|(path, entry)| {
            let to = ImagePath::new("share/licenses").join(name);
            Some((to.join(path.strip_prefix(&licences)?), entry.clone()))
        });

        let text = |key| self.index[key].as_str().unwrap_or_default();
        let record = format!("conda-meta/{name}-{}-{}.json", text("version"), text("build"));
        let entry = Entry::file(self.index.to_string(), 0o644, &self.origin);
        moved.chain([(ImagePath::new(record), entry)]).collect()
    }

    /// A file of `info/`.
    fn info<F: PackageFile>(&self) -> Result<Option<F>> {
        let path = F::package_path();
        let Some(content) = self.files.get(&in_image(path)).and_then(Entry::content) else {
            return Ok(None);
        };
        let parsed = F::from_slice(&content.bytes()?).map(Some);
        parsed
            .map_err(|fault| error!(Source, "its {} is malformed", path.display()).caused_by(fault))
    }
}

/// The packages that are `wanted`, and all that they depend on but for Python's modules.
pub fn with_dependencies<'p>(all: &'p [Unlinked], wanted: Vec<&str>) -> Vec<&'p Unlinked> {
    let mut found: Vec<&Unlinked> = all.iter().filter(|it| wanted.contains(&it.name())).collect();
    let mut next = 0;
    while let Some(&package) = found.get(next) {
        next += 1;
        for name in package.dependencies() {
            let is_new = !found.iter().any(|it| it.name() == name);
            found.extend(
                all.iter().find(|it| is_new && it.name() == name && !it.is_noarch_python()),
            );
        }
    }
    found
}

/// A binary keeps its length, so it stays in the cache and only what differs is held in memory.
fn relocated(content: &Content, found: &PrefixPlaceholder, root: &ImagePath) -> Result<Content> {
    let (old, mut new) = (content.bytes()?, Vec::new());
    let (from, to) = (&found.placeholder, root.to_string());
    // Of the platform, only that it is a Unix matters.
    copy_and_replace_placeholders(&old, &mut new, from, &to, &Subdir::Linux64, found.file_mode)
        .map_err(|fault| error!(Source, "it cannot be moved to {root}").caused_by(fault))?;
    if found.file_mode == FileMode::Text {
        return Ok(new.into());
    }

    let pairs = old.chunks(PATCH_SIZE).zip(new.chunks(PATCH_SIZE)).enumerate();
    let changed = pairs.filter(|(_, (old, new))| old != new);
    Ok(content.clone().patched(changed.map(|(at, (_, new))| Patch::new(at * PATCH_SIZE, new))))
}

fn in_image(path: &Path) -> ImagePath {
    ImagePath::new(path.as_os_str().as_bytes())
}
