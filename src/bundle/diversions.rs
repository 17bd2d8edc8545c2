//! `[[diversion]]`: scripts that stand in for packaged programs, as if the packages had shipped them.

use super::layout::{self, Layout};
use super::wrappers;
use crate::recipe::document::Diversion;
use crate::recipe::{Fragment, Recipe};
use crate::source::apt::Installed;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Node, find_any};

/// The variable that tells the script where the program went.
const REAL: &str = "oh_real";

pub fn add_all(recipe: &Recipe, layout: &Layout, installed: &mut Installed) -> Result<()> {
    for fragment in &recipe.fragments {
        for (index, diversion) in fragment.document.diversion.iter().enumerate() {
            add(diversion, fragment, layout, installed)
                .map_err(fragment.blame(format!("diversion.{index}")))?;
        }
    }
    Ok(())
}

fn add(
    diversion: &Diversion,
    fragment: &Fragment,
    layout: &Layout,
    installed: &mut Installed,
) -> Result<()> {
    let body = wrappers::body(&diversion.script, fragment, layout)?;
    let found = find_any(&installed.tree, &diversion.file)?.into_iter();
    for (path, program) in found.filter(|(_, it)| it.content().is_some() && it.is_executable()) {
        let mut text = body.clone();
        if body.contains(REAL) {
            let real = aside(&path, installed);
            let place = wrappers::quote(&layout.place(&real).to_string());
            text = format!("{REAL}={place}\n{body}");
            installed.tree.insert(real.clone(), program.clone())?;
            installed.diverted.push((path.clone(), real));
        }
        let node = Node::File(wrappers::with_prelude(&text, layout).into());
        installed.tree.replace(path, Entry { node, ..program })?;
    }
    Ok(())
}

/// A second diversion of one program goes around the first.
fn aside(path: &ImagePath, installed: &Installed) -> ImagePath {
    let real = layout::aside(path);
    if installed.tree.contains(&real) { aside(&real, installed) } else { real }
}
