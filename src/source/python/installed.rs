//! What uv installed: rid of all that tells of the host, and moved to where the toolbox's Python looks.

use std::collections::HashMap;
use std::path::Path;

use super::distribution::{self, Distribution, is_description};
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::source::environment::Environment;
use crate::source::interpreter::Interpreter;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Node, Origin, Scan, Tree, recorded_path};

/// These hold the host's paths and times, or a URL that may have had credentials.
const TRACES: [&str; 4] = ["direct_url.json", "uv_cache.json", "uv_build.json", "REQUESTED"];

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

/// Adds a pack to an environment, and gives its packages. `is_asked` says whose scripts become commands.
pub fn place(
    pack: &Pack,
    python: &Interpreter,
    pins: &[Pin],
    is_asked: &dyn Fn(&str) -> bool,
    environment: &mut Environment,
) -> Result<Vec<Distribution>> {
    let entries = pack.entries(&Origin::named("[python]"));
    let (distributions, mut owners) = (Distribution::among(&entries)?, HashMap::new());
    for distribution in &distributions {
        let origin = distribution.origin(pins);
        owners.extend(distribution.files()?.into_iter().map(|path| (path, origin.clone())));
    }

    for (path, mut entry) in entries.into_iter().filter(|(_, entry)| !entry.is_directory()) {
        let to = moved(&path, python);
        entry.origin = owners.get(&path).unwrap_or(&entry.origin).clone();
        if to.parent() == python.scripts {
            entry = with_our_python(entry, python)?;
            environment.commands.extend(
                entry.origin.package().is_some_and(|it| is_asked(&it.name)).then(|| to.clone()),
            );
        } else if let Some(record) = entry.content().filter(|_| is_description(&path, "RECORD")) {
            let record = moved_record(&distribution::text(record)?, &path, python);
            entry.node = Node::File(record.into());
        }
        // Of two packages with one path, the later wins.
        environment.tree.replace(to, entry)?;
    }
    Ok(distributions)
}

/// uv arranges packages as in a virtual environment of the Python that it ran, which need not be ours.
fn moved(path: &ImagePath, python: &Interpreter) -> ImagePath {
    let library = path.components().nth(1).filter(|it| it.starts_with(b"python"));
    let site = ImagePath::new("lib").join(library.unwrap_or_default()).join("site-packages");
    let places = [(site, &python.site), (ImagePath::new("bin"), &python.scripts)];
    let found = places.iter().find_map(|(from, to)| Some(to.join(path.strip_prefix(from)?)));
    found.unwrap_or_else(|| python.root.join(path.relative()))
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
