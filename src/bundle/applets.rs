//! The commands that are built into the toolbox's shell.
//!
//! The shell runs these before it looks at `PATH`. That suits wrappers, which must need nothing from
//! the base; but `bin/sh` has to find a bundled command of the same name.

use memchr::memmem;

use super::assembly::{Assembly, Link};
use super::layout::Layout;
use super::patch::{self, Patch};
use super::rules::Rules;
use crate::support::error::Result;
use crate::support::record::{Change, Note, Reason};
use crate::support::tree::{Entry, Node};

/// The sorted names start so, each ends in NUL, and an empty one follows the last.
const TABLE_START: &[u8] = b"[\0[[\0";

/// Links `bin/sh`, and each of the recipe's `applets`, unless a package has the name. In
/// front of the base's `PATH` they would hide its fuller commands, so only those that a file names
/// by their path are linked there.
pub fn add(layout: &Layout, rules: &Rules, is_first: bool, assembly: &mut Assembly) -> Result<()> {
    let reason = Reason::Companion { by: layout.shell() };
    if let Some((entry, changes)) = shell_without_clashes(layout, assembly)? {
        assembly.add(layout.bin().join("sh"), entry, Note { reason: reason.clone(), changes })?;
    }
    let mut names: Vec<&str> = rules.applets.iter().map(String::as_str).collect();
    names.retain(|name| !is_first || assembly.named_applets.contains(name.as_bytes()));
    for name in names.into_iter().chain(["sh"]) {
        let (path, target) = (layout.bin().join(name), layout.place(&layout.shell()));
        assembly.offer_link(Link { path, target, reason: reason.clone() })?;
    }
    Ok(())
}

/// A copy of the shell without the applets that would hide a bundled command, if there are any.
fn shell_without_clashes(
    layout: &Layout,
    assembly: &Assembly,
) -> Result<Option<(Entry, Vec<Change>)>> {
    let whole = &assembly.whole;
    let is_free = !assembly.has(&layout.bin().join("sh"));
    let Some((shell, entry)) = whole.follow(&layout.shell()).filter(|_| is_free) else {
        return Ok(None);
    };
    let Some(content) = entry.content() else { return Ok(None) };
    let bytes = content.bytes()?;
    let Some(mut offset) = memmem::find(&bytes, TABLE_START) else { return Ok(None) };

    let (mut patches, mut changes) = (Vec::new(), Vec::new());
    let names: Vec<&[u8]> =
        bytes[offset..].split(|&byte| byte == 0).take_while(|it| !it.is_empty()).collect();
    let mut previous = Vec::new();
    for (index, &name) in names.iter().enumerate() {
        let hides =
            whole.follow(layout.bin().join(name).in_image()).is_some_and(|(real, _)| real != shell);
        let other =
            hides.then(|| misspelt(name, &previous, names.get(index + 1).copied())).flatten();
        previous = other.clone().unwrap_or(name.to_vec());
        if let Some(other) = other {
            patches.push(Patch::new(offset, name, other));
            let from = name.escape_ascii().to_string();
            changes.push(Change { what: "applet".into(), from, to: "looked for on PATH".into() });
        }
        offset += name.len() + 1;
    }
    let node = Node::File(patch::overwrite(content, patches)?);
    Ok((!changes.is_empty()).then(|| (Entry { node, ..entry.clone() }, changes)))
}

/// `name` with another last byte, if one leaves it between its neighbours: the shell's search
/// relies on their order. Bytes that no command has are tried first.
fn misspelt(name: &[u8], previous: &[u8], next: Option<&[u8]>) -> Option<Vec<u8>> {
    let stem = name.split_last()?.1;
    let mut spellings =
        [0x01, 0x7f].into_iter().chain(b'0'..=b'z').map(|last| [stem, &[last]].concat());
    spellings.find(|it| it != name && previous < &it[..] && next.is_none_or(|next| &it[..] < next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_name_keeps_its_place_in_the_order() {
        assert_eq!(misspelt(b"sed", b"rpm", Some(b"seq")).unwrap(), b"se\x01");
        assert_eq!(misspelt(b"tr", b"touch", Some(b"traceroute")).unwrap(), b"tp");
        assert_eq!(misspelt(b"su", b"stty", Some(b"sulogin")), None);
    }
}
