//! Debian's Python, as the interpreter of a toolbox.

use super::installed::Installed;
use crate::recipe::lock::Pin;
use crate::source::interpreter::{self, HostCopy, Interpreter};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Node, Tree};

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

pub fn with_launcher(installed: &Installed) -> Result<Tree> {
    let mut tree = movable(installed, PACKAGE)?;
    interpreter::add_launcher(&mut tree, LAUNCHER, &format!("usr/bin/{PACKAGE}")).map(|()| tree)
}

/// A package and those that it depends on, with links that hold in any directory.
pub fn movable(installed: &Installed, name: &str) -> Result<Tree> {
    let deb = installed.package(name).ok_or_else(|| error!(Source, "the suite has no {name}"))?;
    let mut tree = Tree::default();
    for path in installed.dependency_tree(deb).into_iter().flat_map(|deb| &deb.paths) {
        let Some(mut entry) = installed.tree.get(path).cloned() else { continue };
        if let Node::Symlink(target) = &entry.node {
            entry.node = Node::Symlink(path.link_to(&path.link_destination(target)));
        }
        tree.insert(path.clone(), entry)?;
    }
    Ok(tree)
}
