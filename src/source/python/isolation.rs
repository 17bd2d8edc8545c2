//! Keeping a base's settings for its own Python away from the commands of ours.
//!
//! A command's `#!` line gets `-sE`, with which Python reads no `PYTHON` variable and no user's site.
//! The environment is not touched, so whatever the command starts finds it as it was.

use std::collections::BTreeSet;

use crate::recipe::Recipe;
use crate::source::environment::Environment;
use crate::source::interpreter::Interpreter;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::tree::{Entry, Node, Tree};

pub const FLAGS: &str = "-sE";

/// Longer than any line that the kernel would take.
const LONGEST_LINE: u64 = 512;

/// The variables that recipes often set, each with the flag that does the same.
const AS_FLAGS: [(&str, char); 2] = [("PYTHONUNBUFFERED", 'u'), ("PYTHONDONTWRITEBYTECODE", 'B')];

/// For `[python]` and `[conda]`, unless the recipe has its own use for those variables.
pub fn isolate_toolbox_commands(
    recipe: &Recipe,
    python: &Interpreter,
    environments: &mut [Environment],
) -> Result<()> {
    let of_wrappers = recipe.all(|it| &it.wrapper).flat_map(|it| it.env.keys().cloned());
    let variables = recipe.image().env.into_keys().chain(of_wrappers);
    let (mut flags, mut needed) = (BTreeSet::new(), None);
    for name in variables.filter(|name| name.starts_with("PYTHON")) {
        match AS_FLAGS.iter().find(|it| it.0 == name) {
            Some((_, flag)) => drop(flags.insert(*flag)),
            None => needed = Some(name),
        }
    }

    if recipe.all(|it| &it.wrapper).any(|it| it.name == "pip") {
        let pip = recipe.prefix.join("bin/pip");
        environments
            .iter_mut()
            .try_for_each(|it| link_versioned_pip(&mut it.tree, python, &pip))?;
    }
    match (recipe.value(|it| &it.python.isolated), needed) {
        (Some(false), _) => Ok(()),
        (None, Some(name)) => {
            progress::note(format_args!(
                "the recipe sets {name}, so Python's commands read a base's PYTHON variables too; \
                 `isolated` under [python] decides"
            ));
            Ok(())
        }
        _ => {
            let more = String::from_iter(flags);
            environments.iter_mut().try_for_each(|it| isolate_commands(&mut it.tree, python, &more))
        }
    }
}

/// The wrapper `pip` keeps a task from using ours, and so must stand for `pip3.N` too.
fn link_versioned_pip(tree: &mut Tree, python: &Interpreter, pip: &ImagePath) -> Result<()> {
    let path = python.scripts.join(format!("pip{}", python.minor()));
    let Some(entry) = tree.get(&path) else { return Ok(()) };
    let link = Entry::symlink(path.link_to(pip), &entry.origin);
    tree.replace(path, link)
}

/// `more` are further flags, without their dash.
pub fn isolate_commands(tree: &mut Tree, python: &Interpreter, more: &str) -> Result<()> {
    let start = format!("#!{}", python.root.join("bin/python"));
    let mut isolated = Vec::new();
    for (path, entry) in tree.under(&python.scripts) {
        let Some(content) = entry.content() else { continue };
        let head = content.head(LONGEST_LINE)?;
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if !line.starts_with(start.as_bytes()) || line.iter().any(u8::is_ascii_whitespace) {
            continue;
        }

        // pip installs into the user's site where it may not write to ours.
        let is_pip = entry.origin.package().is_some_and(|it| it.name == "pip");
        let flags = if is_pip { "-E" } else { FLAGS };
        let script =
            [line, b" ", flags.as_bytes(), more.as_bytes(), &content.bytes()?[line.len()..]]
                .concat();
        isolated.push((path.clone(), Entry { node: Node::File(script.into()), ..entry.clone() }));
    }
    isolated.into_iter().try_for_each(|(path, entry)| tree.replace(path, entry))
}
