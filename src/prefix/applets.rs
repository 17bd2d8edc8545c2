//! The commands that are built into the toolbox's shell.
//!
//! The shell runs these before it looks at `PATH`. That suits wrappers, which must need nothing from
//! the base; but `bin/sh` has to find a bundled command of the same name.

use memchr::memmem;

use super::assembly::Assembly;
use super::layout::Layout;
use super::rules::Rules;
use crate::error::Result;
use crate::path::ImagePath;
use crate::toolbox::{Change, Note, Reason};
use crate::tree::{Entry, Node, Patch};

/// The sorted names start so, each ends in NUL, and an empty one follows the last.
const TABLE_START: &[u8] = b"[\0[[\0";

/// Links `bin/sh`, and each of the recipe's `applets`, unless a package has the name. In
/// front of the base's `PATH` they would hide its fuller commands, so only those that a file names
/// by their path are linked there.
pub fn add(layout: &Layout, rules: &Rules, is_first: bool, assembly: &mut Assembly) -> Result<()> {
    let reason = Reason::Companion { by: layout.shell() };
    if let Some((entry, changes)) = yielding_shell(layout, assembly)? {
        assembly.place(layout.bin().join("sh"), entry, Note { reason: reason.clone(), changes })?;
    }
    let mut names: Vec<&str> = rules.applets.iter().map(String::as_str).collect();
    names.retain(|name| !is_first || assembly.named_applets.contains(name.as_bytes()));
    for name in names.into_iter().chain(["sh"]) {
        assembly.offer_link(layout.bin().join(name), &layout.shell(), reason.clone())?;
    }
    Ok(())
}

/// Where a bundled file is to find the command `name`, if it is one of the recipe's `applets`.
pub fn place_of(
    name: &[u8],
    layout: &Layout,
    rules: &Rules,
    assembly: &mut Assembly,
) -> Option<ImagePath> {
    rules.applets.iter().find(|applet| applet.as_bytes() == name)?;
    assembly.named_applets.insert(name.to_vec());
    Some(layout.bin().join(name))
}

/// A copy of the shell without the applets that would hide a bundled command, if there are any.
fn yielding_shell(layout: &Layout, assembly: &Assembly) -> Result<Option<(Entry, Vec<Change>)>> {
    let whole = &assembly.whole;
    let is_free = !whole.contains(&layout.bin().join("sh"));
    let Some((shell, entry)) = whole.follow(&layout.shell()).filter(|_| is_free) else {
        return Ok(None);
    };
    let Some(content) = entry.content() else { return Ok(None) };
    let bytes = content.bytes()?;
    let Some(mut end) = memmem::find(&bytes, TABLE_START) else { return Ok(None) };

    let (mut patches, mut changes) = (Vec::new(), Vec::new());
    for name in bytes[end..].split(|&byte| byte == 0).take_while(|name| !name.is_empty()) {
        end += name.len() + 1;
        let command = layout.bin().join(name);
        if whole.follow(&command).is_some_and(|(real, _)| real != shell) {
            // No command is spelled so, and the name keeps its place in the order.
            patches.push(Patch::new(end - 2, [1]));
            let from = name.escape_ascii().to_string();
            changes.push(Change { what: "applet".into(), from, to: "looked for on PATH".into() });
        }
    }
    let node = Node::File(content.clone().patched(patches));
    Ok((!changes.is_empty()).then(|| (Entry { node, ..entry.clone() }, changes)))
}
