//! Debian's Python, as the interpreter of a toolbox.

use super::installed::Installed;
use crate::recipe::lock::Pin;
use crate::source::interpreter::{self, HostCopy, Interpreter};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::{Entry, Node, Origin, Tree};

/// The package, and the definition that moves it into the prefix.
pub const PACKAGE: &str = "python3";
pub const LAUNCHER: &str = "usr/bin/python-on-host";

pub fn describe(prefix: &ImagePath, pins: &[Pin], host_copy: HostCopy) -> Option<Interpreter> {
    let pin = pins.iter().find(|pin| pin.name == PACKAGE)?.clone();
    let minor = interpreter::minor(&pin.version);
    Some(Interpreter {
        root: prefix.clone(),
        site: prefix.join(format!("local/lib/python{minor}/dist-packages")),
        scripts: prefix.join("local/bin"),
        pin,
        pins: pins.to_vec(),
        host_copy,
    })
}

/// The suite's C library may be newer than the host's, so a launcher starts it on the suite's own.
pub fn with_launcher(installed: &Installed) -> Result<Tree> {
    let deb =
        installed.package(PACKAGE).ok_or_else(|| error!(Source, "the suite has no {PACKAGE}"))?;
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
    let (loader, _) = loader.ok_or_else(|| error!(Source, "{PACKAGE} comes with no loader"))?;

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
         exec \"$root{loader}\" --library-path \"$root{libraries}\" {rename} \"$root/usr/bin/{PACKAGE}\" \"$@\"\n"
    );
    tree.insert(ImagePath::new(LAUNCHER), Entry::file(launcher, 0o755, &Origin::named("ohpack")))?;
    Ok(tree)
}
