//! conda's Python, as a copy that runs on any Linux host.

use super::{Conda, PYTHON, link};
use crate::recipe::Recipe;
use crate::source::apt;
use crate::source::fetcher::Fetcher;
use crate::source::interpreter::{self, Interpreter};
use crate::source::pinned::Pinned;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Origin, Tree};

pub const LAUNCHER: &str = "bin/python-on-host";
const PROGRAM: &str = "bin/python3";

/// Python and all that it depends on at the root of a tree, with the toolbox's C library.
pub fn python(host: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<Tree> {
    let build = if python.is_free_threaded() { " *t" } else { "" };
    let specs = vec![format!("{PYTHON} =={}{build}", python.pin.version)];
    let source = Box::new(Conda { specs, ..Conda::of(host, recipe, None) });
    let pinned = match recipe.arch == host.arch {
        true => Pinned { source, pins: python.pins.clone() },
        false => Pinned::resolve(source, host)?,
    };
    pinned.fill_cache(host)?;
    let packages = pinned.source.read(host, &pinned.pins)?;

    let mut tree = Tree::default();
    for package in link::with_dependencies(&packages, vec![PYTHON]) {
        package.link(&ImagePath::root(), None, &mut tree)?;
    }

    let c_library = apt::c_library(host, recipe, python.host_copy.c_library.as_ref())?;
    // Under a loader that hides its name, it would not find its virtual environment.
    if !interpreter::loader(&c_library, host.arch)?.can_rename {
        tree.insert(ImagePath::new(LAUNCHER), Entry::symlink("python3", &Origin::named("ohpack")))?;
        return Ok(tree);
    }
    tree.merge(c_library)?;
    interpreter::add_launcher(&mut tree, LAUNCHER, PROGRAM).map(|()| tree)
}
