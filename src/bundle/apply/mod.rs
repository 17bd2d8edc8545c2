//! Step 4: carrying out the moves of one file, and placing it. Nothing is decided here.

mod binary;
mod edits;
mod jar;
mod script;

use std::collections::BTreeMap;

pub use binary::loader_edits;

use super::assembly::Assembly;
use super::decide::{Decision, To};
use super::layout::Layout;
use super::patch::{self, Patch};
use super::rules::Rules;
use super::scan::{Format, Reference, Site};
use super::select::{Selected, Target};
use crate::support::error::{Context, Result};
use crate::support::record::{Change, Note, Reason};
use crate::support::tree::{Content, Entry, Node};
use edits::Edits;

/// `decisions` are in the order of the file's references.
pub fn apply(
    file: &Selected,
    decisions: &[Decision],
    layout: &Layout,
    rules: &Rules,
    assembly: &mut Assembly,
) -> Result<()> {
    let mut edits = Edits::new(file.links.clone());
    for why in &file.unresolved {
        edits.record(Change::UNRESOLVED, why, "left as it is");
    }

    let mut entry = file.entry.clone();
    match &file.entry.node {
        Node::Directory => entry = Entry::directory(&entry.origin),
        Node::Symlink(old) => match link_target(file, decisions, old) {
            Some(target) => entry.node = Node::Symlink(target),
            None => return Ok(()),
        },
        Node::File(content) => {
            let moves = std::iter::zip(&file.references, decisions);
            let moves = moves.filter_map(|((it, _), decision)| Some((it, decision.destination()?)));
            let moved = moved(file, content, moves, layout, &mut edits).context(|| &file.path)?;
            entry.node = Node::File(moved);
            // Nothing in a toolbox gains privileges.
            entry.attributes.mode &= 0o777;
            entry.attributes.xattrs.clear();
        }
    }

    ask_for_links(file, decisions, layout, rules, assembly);
    edits.links.into_iter().try_for_each(|link| assembly.link(link))?;
    for (place, content, mode) in edits.files {
        let reason = Reason::Companion { by: file.place.clone().into() };
        assembly.add(place, Entry::file(content, mode, &entry.origin), reason.into())?;
    }
    let note = Note { reason: file.reason.clone(), changes: edits.changes };
    assembly.add(file.place.clone(), entry, note)
}

/// `None` for a link such as `/lib`, which leads to itself once `/usr` is gone.
fn link_target(link: &Selected, decisions: &[Decision], old: &[u8]) -> Option<Vec<u8>> {
    match (link.references.first(), decisions.first().and_then(Decision::destination)) {
        (_, Some(To::Path { place, .. })) => {
            (link.place != *place).then(|| link.place.link_to(place))
        }
        (Some((absolute, _)), _) => Some(absolute.text.clone()),
        (None, _) => Some(old.to_vec()),
    }
}

fn moved<'m>(
    file: &Selected,
    content: &Content,
    moves: impl Iterator<Item = (&'m Reference, &'m To)>,
    layout: &Layout,
    edits: &mut Edits,
) -> Result<Content> {
    let (mut new_strings, mut first_line) = (BTreeMap::new(), None);
    for (reference, to) in moves {
        match (&reference.site, to) {
            (Site::Shebang(line), to) => first_line = Some((line, to)),
            (Site::Text { .. } | Site::Ldd, To::Path { length, place }) => {
                let old = &reference.text[..*length];
                edits.record("written path", old.escape_ascii(), place);
                edits.splices.push(Patch::new(reference.offset, old, place.in_image().as_bytes()));
            }
            (_, To::PrivateLoader) => binary::private_loader(file, content, layout, edits)?,
            (_, To::NewString(new) | To::Command(Some(new))) => {
                binary::in_place(reference, to, edits);
                new_strings.insert(&new.old, new);
            }
            _ => binary::in_place(reference, to, edits),
        }
    }
    binary::new_strings(new_strings.into_values(), edits)?;

    if let Some((line, to)) = first_line {
        script::first_line(line, to, edits)?;
    }
    let mut content = patch::overwrite(content, std::mem::take(&mut edits.overwrites))?;
    if !edits.splices.is_empty() {
        let splices = std::mem::take(&mut edits.splices);
        content = match &file.format {
            Format::Jar(manifest) => {
                jar::with_manifest(&content, &patch::splice(manifest.as_bytes(), splices)?)?
            }
            _ => patch::splice(&content.bytes()?, splices)?.into(),
        };
    }

    if let Some((line, To::Launcher { interpreter, shell })) = first_line {
        return script::launcher(&file.place, content, line, interpreter, shell, edits);
    }
    Ok(content)
}

/// Those that are made last, unless something else has taken their place by then.
fn ask_for_links(
    file: &Selected,
    decisions: &[Decision],
    layout: &Layout,
    rules: &Rules,
    assembly: &mut Assembly,
) {
    for ((reference, target), decision) in std::iter::zip(&file.references, decisions) {
        match (target, decision.destination()) {
            (Target::Applet { place, .. }, Some(_)) => {
                assembly.named_applets.insert(place.name().to_vec());
            }
            (Target::Command { is_packaged: false, .. }, Some(_)) => {
                assembly.named_applets.insert(reference.path().name().to_vec());
            }
            // Whatever name the program adds to this directory, the machine's files stay the base's.
            (Target::Joined { .. }, Some(_)) => {
                let directory = reference.path();
                for path in rules.machine_files.iter().filter(|it| it.starts_with(&directory)) {
                    let reason = Reason::Named {
                        by: file.place.clone().into(),
                        path: directory.to_string(),
                    };
                    assembly
                        .links_to_base
                        .entry(layout.place(path))
                        .or_insert((path.clone(), reason));
                }
            }
            _ => {}
        }
    }
}
