//! An installed Python package, as its `.dist-info` folder describes it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{
    Content, Ecosystem, Entry, Origin, Package, Tree, distribution_name, recorded_path,
};

/// Longer than any licence's name. Some packages put the whole text in that field.
const LONGEST_NAME: usize = 100;

#[derive(Default)]
pub struct Distribution {
    /// The headers of its `METADATA`.
    headers: String,
    /// Its `RECORD`, and the folder from which that one's paths start.
    record: Option<(ImagePath, Content)>,
}

impl Distribution {
    pub fn in_tree(tree: &Tree) -> Result<Vec<Self>> {
        Self::all(tree.iter())
    }

    pub fn among(entries: &[(ImagePath, Entry)]) -> Result<Vec<Self>> {
        Self::all(entries.iter().map(|(path, entry)| (path, entry)))
    }

    /// The one package in a pack.
    pub fn of_pack(pack: &Pack) -> Result<Self> {
        Ok(Self::among(&pack.entries(&Origin::named("uv")))?.pop().unwrap_or_default())
    }

    fn all<'a>(entries: impl Iterator<Item = (&'a ImagePath, &'a Entry)>) -> Result<Vec<Self>> {
        let (mut described, mut records) = (Vec::new(), HashMap::new());
        for (path, content) in entries.filter_map(|(path, it)| Some((path, it.content()?))) {
            if is_description(path, "METADATA") {
                described.push((path.parent(), content));
            } else if is_description(path, "RECORD") {
                records.insert(path.parent(), content.clone());
            }
        }

        let read = |(folder, metadata): (ImagePath, &Content)| {
            let record = records.remove(&folder).map(|it| (folder.parent(), it));
            Ok(Self { record, ..Self::described_by(&text(metadata)?) })
        };
        described.into_iter().map(read).collect()
    }

    pub fn described_by(metadata: &str) -> Self {
        let headers: Vec<&str> = metadata.lines().take_while(|line| !line.is_empty()).collect();
        Self { headers: headers.join("\n"), record: None }
    }

    pub fn fields<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.headers.lines();
        lines.filter_map(move |line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    /// Empty if it has none.
    pub fn field<'a>(&'a self, name: &'a str) -> &'a str {
        self.fields(name).next().unwrap_or_default()
    }

    pub fn name(&self) -> String {
        distribution_name(self.field("Name"))
    }

    pub fn requirements(&self) -> impl Iterator<Item = &str> {
        self.fields("Requires-Dist")
    }

    /// The paths that its `RECORD` lists.
    pub fn files(&self) -> Result<Vec<ImagePath>> {
        let Some((site, record)) = &self.record else { return Ok(Vec::new()) };
        Ok(text(record)?.lines().map(|line| site.join(recorded_path(line))).collect())
    }

    pub fn origin(&self, pins: &[Pin]) -> Arc<Origin> {
        let short =
            |name| Some(self.field(name)).filter(|it| (1..LONGEST_NAME).contains(&it.len()));
        let name = self.name();
        let pin = pins.iter().find(|pin| pin.name == name);
        let package = Package {
            license: short("License-Expression").or(short("License")).map(str::to_owned),
            digest: pin.filter(|pin| pin.digests.len() == 1).map(|pin| pin.digests[0]),
            source: pin.and_then(|pin| pin.path.clone()),
            ..Package::new(Ecosystem::Pypi, name, short("Version").unwrap_or_default())
        };
        package.into()
    }
}

/// Whether it is a package's file of that name, and not that of one vendored inside another.
pub fn is_description(path: &ImagePath, name: &str) -> bool {
    let mut names = path.components().rev();
    names.next() == Some(name.as_bytes())
        && names.next().is_some_and(|it| it.ends_with(b".dist-info"))
        && names.next() == Some(b"site-packages")
}

pub fn text(content: &Content) -> Result<String> {
    Ok(String::from_utf8_lossy(&content.head(u64::MAX)?).into_owned())
}
