//! What uv installed: rid of all that tells of the host, and moved to where the toolbox's Python looks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::source::environment::Environment;
use crate::source::interpreter::Interpreter;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Ecosystem, Entry, Node, Origin, Package, Scan, Tree};

/// These hold the host's paths and times, or a URL that may have had credentials.
const TRACES: [&str; 4] = ["direct_url.json", "uv_cache.json", "uv_build.json", "REQUESTED"];

/// A name as PEP 503 compares it.
pub fn distribution_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

pub fn read(root: &Path) -> Result<Tree> {
    let in_metadata =
        |path: &Path| path.parent().and_then(Path::extension).is_some_and(|it| it == "dist-info");
    let skip = |path: &Path| {
        path == Path::new(".lock")
            || path.ends_with("__pycache__")
            || (in_metadata(path) && TRACES.iter().any(|it| path.ends_with(it)))
    };
    Scan { origin: &Origin::named("uv"), verbatim: false, skip: &skip }
        .read(root, &ImagePath::root())
}

/// The `METADATA` of the one package in a pack.
pub fn metadata(pack: &Pack) -> Result<String> {
    Ok(metadata_in(pack)?.pop().unwrap_or_default())
}

pub fn metadata_in(pack: &Pack) -> Result<Vec<String>> {
    all_metadata(pack.entries(&Origin::named("uv")).iter().map(|(path, entry)| (path, entry)))
}

/// The `METADATA` of each package.
pub fn all_metadata<'a>(
    entries: impl Iterator<Item = (&'a ImagePath, &'a Entry)>,
) -> Result<Vec<String>> {
    let found = entries
        .filter(|(path, _)| path.name() == b"METADATA" && is_metadata_directory(&path.parent()));
    found.map(|(_, entry)| text(entry)).collect()
}

pub fn fields<'a>(metadata: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let headers = metadata.lines().take_while(|line| !line.is_empty());
    headers.filter_map(move |line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// Adds a pack to an environment. `is_asked` says whose scripts become commands.
pub fn place(
    pack: &Pack,
    python: &Interpreter,
    pins: &[Pin],
    is_asked: &dyn Fn(&str) -> bool,
    environment: &mut Environment,
) -> Result<()> {
    let entries = pack.entries(&Origin::named("[python]"));
    let owners = owners(&entries, pins)?;

    for (path, mut entry) in entries.into_iter().filter(|(_, entry)| !entry.is_directory()) {
        let to = moved(&path, python);
        entry.origin = owners.get(&path).unwrap_or(&entry.origin).clone();
        if to.parent() == python.scripts {
            entry = with_our_python(entry, python)?;
            environment.commands.extend(
                entry.origin.package().is_some_and(|it| is_asked(&it.name)).then(|| to.clone()),
            );
        } else if path.name() == b"RECORD" && is_metadata_directory(&path.parent()) {
            entry.node = Node::File(moved_record(&text(&entry)?, &path, python).into());
        }
        // Of two packages with one path, the later wins.
        environment.tree.replace(to, entry)?;
    }
    Ok(())
}

/// uv arranges packages as in a virtual environment of the Python that it ran, which need not be ours.
fn moved(path: &ImagePath, python: &Interpreter) -> ImagePath {
    let library = path.components().nth(1).filter(|it| it.starts_with(b"python"));
    let site = ImagePath::new("lib").join(library.unwrap_or_default()).join("site-packages");
    let places = [(site, &python.site), (ImagePath::new("bin"), &python.scripts)];
    let found = places.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from)?)));
    found.unwrap_or_else(|| python.root.join(path.relative()))
}

/// Which package each file is of, by the `RECORD`s.
pub fn owners(
    entries: &[(ImagePath, Entry)],
    pins: &[Pin],
) -> Result<HashMap<ImagePath, Arc<Origin>>> {
    let read = |path: &ImagePath| {
        entries
            .binary_search_by(|it| it.0.cmp(path))
            .map_or(Ok(String::new()), |at| text(&entries[at].1))
    };
    let mut owners = HashMap::new();
    for (directory, _) in entries.iter().filter(|(path, _)| is_metadata_directory(path)) {
        let metadata = read(&directory.join("METADATA"))?;
        let field =
            |name| fields(&metadata, name).next().filter(|it| !it.is_empty() && it.len() < 100);
        let name = distribution_name(field("Name").unwrap_or_default());

        let pin = pins.iter().find(|pin| pin.name == name);
        let origin: Arc<Origin> = Package {
            license: field("License-Expression").or(field("License")).map(str::to_owned),
            digest: pin.filter(|pin| pin.digests.len() == 1).map(|pin| pin.digests[0]),
            source: pin.and_then(|pin| pin.path.clone()),
            ..Package::new(Ecosystem::Pypi, name, field("Version").unwrap_or_default())
        }
        .into();
        for line in read(&directory.join("RECORD"))?.lines() {
            owners.insert(directory.parent().join(recorded_path(line)), origin.clone());
        }
    }
    Ok(owners)
}

/// Each package's name, and the paths that its `RECORD` lists.
pub fn records(tree: &Tree) -> Result<Vec<(String, Vec<ImagePath>)>> {
    let read = |path: ImagePath| tree.get(&path).map_or(Ok(String::new()), text);
    let mut records = Vec::new();
    for (directory, _) in tree.iter().filter(|(path, _)| is_metadata_directory(path)) {
        let (metadata, site) = (read(directory.join("METADATA"))?, directory.parent());
        let name = distribution_name(fields(&metadata, "Name").next().unwrap_or_default());
        let record = read(directory.join("RECORD"))?;
        records.push((name, record.lines().map(|it| site.join(recorded_path(it))).collect()));
    }
    Ok(records)
}

/// Lets pip uninstall the package. A script's hash is dropped: its first line has changed.
fn moved_record(record: &str, path: &ImagePath, python: &Interpreter) -> String {
    let kept = record.lines().filter(|line| {
        !TRACES.iter().any(|it| recorded_path(line).ends_with(&format!(".dist-info/{it}")))
    });
    let line = |line: &str| match recorded_path(line) {
        outside if outside.starts_with("..") => {
            let to = moved(&path.parent().parent().join(outside), python);
            format!("\"{}\",,\n", String::from_utf8_lossy(&python.site.join("RECORD").link_to(&to)))
        }
        _ => format!("{line}\n"),
    };
    kept.map(line).collect()
}

fn recorded_path(line: &str) -> &str {
    line.rsplitn(3, ',').last().unwrap_or_default().trim_matches('"')
}

/// uv names the host's Python, and through `/bin/sh` if that path is long or has spaces.
fn with_our_python(mut script: Entry, python: &Interpreter) -> Result<Entry> {
    let Some(bytes) = script.content().map(|it| it.bytes()).transpose()? else { return Ok(script) };
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let header = match lines.next().unwrap_or_default() {
        _ if bytes.starts_with(b"#!/bin/sh\n'''exec' ") => 3,
        first if first.starts_with(b"#!") && memchr::memmem::find(first, b"python").is_some() => 1,
        _ => return Ok(script),
    };
    let body: Vec<&[u8]> = lines.skip(header - 1).collect();
    script.node = Node::File(
        [format!("#!{}\n", python.program()).into_bytes(), body.concat()].concat().into(),
    );
    Ok(script)
}

/// Directly in `site-packages`, and not vendored inside another package.
fn is_metadata_directory(path: &ImagePath) -> bool {
    path.name().ends_with(b".dist-info") && path.parent().name() == b"site-packages"
}

fn text(entry: &Entry) -> Result<String> {
    let bytes = entry.content().map(|content| content.head(u64::MAX)).transpose()?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}
