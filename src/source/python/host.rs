//! The toolbox's Python, in the host's architecture, unpacked in the cache so that it can be run.
//!
//! Bytecode and pure wheels are the same on every architecture, so no emulator is needed.

use std::path::PathBuf;

use super::interpreter::{Interpreter, Vendor};
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::{Compression, Extraction, LayerWriter};
use crate::recipe::Recipe;
use crate::recipe::lock::{Pin, Pins, Policy};
use crate::source::{Fetcher, apt, conda};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::{Entry, Node, Origin, Tree};

const LAUNCHER: &str = "usr/bin/python-on-host";

/// The path of its executable.
pub fn program(fetcher: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<PathBuf> {
    let store = fetcher.store();
    let state = store.state_of_this_boot("python-1", &Digest::of_json(&python.identity()))?;
    let root = state.path.join("root");
    if !root.exists() {
        let writer = LayerWriter { store: store.clone(), compression: Compression::Zstd, mtime: 0 };
        let layer = Layer::from(&writer.write(
            "of Python for the host",
            &files(fetcher, recipe, python)?,
            None,
        )?);
        let image = Image::assemble(
            Config::empty(&Arch::host().platform()),
            vec![layer],
            Annotations::new(),
        );
        image.complete(Extraction::begin(image.merged(store)?.iter(), &root)?)?;
    }
    Ok(root.join(if python.vendor == Vendor::Conda { "bin/python3" } else { LAUNCHER }))
}

fn files(fetcher: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<Tree> {
    let unlocked = Pins::open(None, Policy::Ignore, fetcher.offline, fetcher.store())?;
    let on_host = Fetcher { arch: Arch::host(), pins: &unlocked, ..fetcher };
    let Pin { name, version, .. } = &python.pin;

    let pins = match python.vendor {
        _ if fetcher.arch == on_host.arch => python.pins.clone(),
        Vendor::Conda => conda::resolve_specs(on_host, recipe, vec![format!("{name}=={version}")])?,
        Vendor::Debian => apt::resolve_names(on_host, recipe, vec![name.clone()])?,
    };
    match python.vendor {
        Vendor::Conda => conda::dependency_tree(on_host, recipe, &pins, name),
        Vendor::Debian => debian(&apt::install(on_host, recipe, &pins)?, name),
    }
}

/// The suite's C library may be newer than the host's, so a launcher starts it on the suite's own.
fn debian(installed: &apt::Installed, name: &str) -> Result<Tree> {
    let deb = installed.package(name).ok_or_else(|| error!(Source, "the suite has no {name}"))?;
    let mut tree = Tree::default();
    for path in installed.dependency_tree(deb).into_iter().flat_map(|deb| &deb.paths) {
        let Some(mut entry) = installed.tree.get(path).cloned() else { continue };
        if let Node::Symlink(target) = &entry.node {
            entry.node = Node::Symlink(path.link_to(&path.link_destination(target)));
        }
        tree.insert(path.clone(), entry)?;
    }

    let libraries = ImagePath::new("/usr/lib").join(Arch::host().triple());
    let loader = tree.under(&libraries).find(|(path, _)| path.name().starts_with(b"ld-linux"));
    let (loader, _) = loader.ok_or_else(|| error!(Source, "{name} comes with no loader"))?;

    // A virtual environment is found from the name that Python was started by.
    let bytes = tree
        .follow(loader)
        .and_then(|(_, entry)| entry.content())
        .map(|it| it.bytes())
        .transpose()?;
    let can_rename = bytes.is_some_and(|bytes| memchr::memmem::find(&bytes, b"--argv0").is_some());
    let rename = if can_rename { "--argv0 \"$0\"" } else { "" };
    let launcher = format!(
        "#!/bin/sh\nroot=$(readlink -f \"$0\")\nroot=${{root%/{LAUNCHER}}}\n\
         exec \"$root{loader}\" --library-path \"$root{libraries}\" {rename} \"$root/usr/bin/{name}\" \"$@\"\n"
    );
    tree.insert(ImagePath::new(LAUNCHER), Entry::file(launcher, 0o755, &Origin::named("ohpack")))?;
    Ok(tree)
}
