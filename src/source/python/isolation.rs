//! Keeping a base's settings for its own Python away from the commands of ours.
//!
//! A command's `#!` line gets `-sE`, with which Python reads no `PYTHON` variable and no user's site.
//! The environment is not touched, so whatever the command starts finds it as it was.

use crate::recipe::Recipe;
use crate::source::environment::Environment;
use crate::source::interpreter::Interpreter;
use crate::support::error::Result;
use crate::support::tree::{Entry, Node, Tree};

pub const FLAGS: &str = "-sE";

/// Longer than any line that the kernel would take.
const LONGEST_LINE: u64 = 512;

/// For `[python]` and `[conda]`, unless the recipe has its own use for those variables.
pub fn isolate_toolbox_commands(
    recipe: &Recipe,
    python: &Interpreter,
    environments: &mut [Environment],
) -> Result<()> {
    let of_wrappers = recipe.all(|it| &it.wrapper).flat_map(|it| it.env.keys().cloned());
    let mut variables = recipe.image().env.into_keys().chain(of_wrappers);
    let by_default = !variables.any(|name| name.starts_with("PYTHON"));

    if recipe.value(|it| &it.python.isolated).unwrap_or(by_default) {
        environments.iter_mut().try_for_each(|it| isolate_commands(&mut it.tree, python))?;
    }
    Ok(())
}

pub fn isolate_commands(tree: &mut Tree, python: &Interpreter) -> Result<()> {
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
        let script = [line, b" ", flags.as_bytes(), &content.bytes()?[line.len()..]].concat();
        isolated.push((path.clone(), Entry { node: Node::File(script.into()), ..entry.clone() }));
    }
    isolated.into_iter().try_for_each(|(path, entry)| tree.replace(path, entry))
}
