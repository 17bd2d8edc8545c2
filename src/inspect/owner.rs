//! Which package of the base owns a file, by the lists that package managers keep in the image.

use std::collections::HashMap;

use serde_json::Value;

use super::ScannedImage;
use super::installed::{Database, Installed};
use super::scan::MAX_DOCUMENT;
use crate::oci::layer::{Kind, MergedEntry, Position};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::recorded_path;

#[derive(Clone, Copy)]
enum FileList {
    Dpkg,
    Apk,
    Wheel,
    Conda,
}

enum Claim {
    /// By ecosystem and name, where only one version can be installed.
    Named(&'static str, String),
    /// Each environment may have a version of its own.
    Exact(Installed),
}

impl FileList {
    fn at(path: &ImagePath) -> Option<Self> {
        let (name, parent) = (path.name(), path.parent());
        match parent.name() {
            _ if parent.as_bytes() == b"/var/lib/dpkg/info" => {
                name.ends_with(b".list").then_some(Self::Dpkg)
            }
            b"conda-meta" => name.ends_with(b".json").then_some(Self::Conda),
            folder if folder.ends_with(b".dist-info") => (name == b"RECORD").then_some(Self::Wheel),
            _ => (Database::at(path) == Some(Database::Apk)).then_some(Self::Apk),
        }
    }

    /// The package in `text` that holds a file for which `is_it`.
    fn claimant(
        self,
        list: &ImagePath,
        text: &str,
        is_it: impl Fn(ImagePath) -> bool,
    ) -> Option<Claim> {
        let root = list.parent().parent();
        let named_by = |path| Installed::named_by(&path).map(Claim::Exact);
        match self {
            Self::Dpkg => {
                let stem = str::from_utf8(list.name()).ok()?.strip_suffix(".list")?;
                let name = stem.split(':').next()?.to_owned();
                text.lines().map(ImagePath::new).any(is_it).then_some(Claim::Named("deb", name))
            }
            Self::Apk => {
                let owner = text.split("\n\n").find(|package| apk_files(package).any(&is_it))?;
                Some(Claim::Named("apk", Database::Apk.package(owner)?.name))
            }
            Self::Wheel => {
                let claim = named_by(list.parent().join("METADATA"))?;
                text.lines().any(|line| is_it(root.join(recorded_path(line)))).then_some(claim)
            }
            Self::Conda => {
                let package: Value = serde_json::from_str(text).ok()?;
                let mut names = package["files"].as_array()?.iter().filter_map(Value::as_str);
                names.any(|file| is_it(root.join(file))).then_some(named_by(list.clone())?)
            }
        }
    }
}

/// `F:` opens a directory, and each `R:` is a file in it.
fn apk_files(package: &str) -> impl Iterator<Item = ImagePath> {
    let mut directory = ImagePath::root();
    package.lines().filter_map(move |line| {
        if let Some(name) = line.strip_prefix("F:") {
            directory = ImagePath::new(name);
        }
        line.strip_prefix("R:").map(|name| directory.join(name))
    })
}

impl ScannedImage {
    /// Many packages list one directory, so a directory has no owner.
    pub fn owner(&self, path: &ImagePath, entry: &MergedEntry) -> Result<Option<Installed>> {
        if entry.kind == Kind::Directory {
            return Ok(None);
        }
        let is_it = |listed: ImagePath| {
            listed.name() == path.name()
                && self.merged.locate_entry(&listed).is_some_and(|(real, _)| real == *path)
        };

        let lists = self.file_lists();
        let claims =
            self.image.read_each(lists.keys().copied(), self.limits, |source, contents| {
                let (list, format) = lists[&source];
                let mut bytes = Vec::new();
                contents.read_to_end(&mut bytes)?;
                Ok(format.claimant(list, &String::from_utf8_lossy(&bytes), is_it))
            })?;

        Ok(claims.into_iter().flatten().last().and_then(|claim| match claim {
            Claim::Exact(package) => Some(package),
            Claim::Named(ecosystem, name) => {
                let mut installed = self.packages().installed.into_iter();
                installed.find(|it| !it.toolbox && it.ecosystem == ecosystem && it.name == name)
            }
        }))
    }

    fn file_lists(&self) -> HashMap<Position, (&ImagePath, FileList)> {
        let files = self.merged.iter().filter(|(_, it)| (1..=MAX_DOCUMENT).contains(&it.size));
        files.filter_map(|(path, it)| Some((it.source?, (path, FileList::at(path)?)))).collect()
    }
}
