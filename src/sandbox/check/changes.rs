//! The paths of a base that are no longer as the base had them.

use super::fit::Stack;
use super::{Status, Verdict, problem, worst};
use crate::build::toolbox::Role;
use crate::oci::layer::{Kind, MergedEntry, OPAQUE_WHITEOUT};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::WHITEOUT;

pub fn to_base(stack: &Stack) -> Result<Verdict> {
    let (mut damaged, mut replaced, mut later, mut appended) = (vec![], vec![], vec![], vec![]);

    // Whatever the base had in the prefix is meant to go.
    let paths = stack.base.iter().filter(|(path, _)| !path.starts_with(&stack.label.spec.prefix));
    for (path, before) in paths {
        let Some(layer) = changed_by(stack, path, before) else { continue };
        let role = stack.label.layer(&stack.image.layers[layer].diff_id).map(|ours| ours.role);
        let list = match role {
            None => &mut later,
            Some(Role::Outside) => &mut replaced,
            Some(Role::Fit) if was_appended_to(stack, path, before)? => &mut appended,
            Some(Role::Fit | Role::Prefix) => &mut damaged,
        };
        list.push(path.to_string());
    }

    let problems = [
        problem(Status::Fail, "the toolbox changed", &damaged),
        problem(Status::Warn, "the recipe's files replaced", &replaced),
        problem(Status::Warn, "layers above the toolbox changed", &later),
        problem(Status::Pass, "rows were added to", &appended),
    ];
    Ok(worst(problems, format!("{} paths", stack.base.iter().count())))
}

/// The layer that changed or removed a path. Nothing is said of what a removed directory held.
fn changed_by(stack: &Stack, path: &ImagePath, before: &MergedEntry) -> Option<usize> {
    let Some(now) = stack.whole.get(path) else {
        let parent = stack.whole.get(&path.parent());
        let parent_remains = parent.is_some_and(|parent| parent.kind == Kind::Directory);
        return (parent_remains || path.parent().is_root()).then(|| remover(stack, path));
    };

    let same_contents = now.kind != Kind::File || now.source == before.source;
    (!same_contents || !same_metadata(before, now)).then_some(now.layer)
}

fn remover(stack: &Stack, path: &ImagePath) -> usize {
    let whiteout = path.parent().join([WHITEOUT, path.name()].concat());
    let hides = |marker: &ImagePath| {
        *marker == whiteout
            || (marker.name() == OPAQUE_WHITEOUT && path.starts_with(&marker.parent()))
    };
    let top = stack.listings.len() - 1;
    let removes = |layer: &usize| stack.listings[*layer].entries.iter().any(|it| hides(&it.path));
    (stack.base_layers..=top).find(removes).unwrap_or(top)
}

fn was_appended_to(stack: &Stack, path: &ImagePath, before: &MergedEntry) -> Result<bool> {
    let is_same_file = |now| before.kind == Kind::File && same_metadata(before, now);
    if !stack.whole.get(path).is_some_and(is_same_file) {
        return Ok(false);
    }
    let old = stack.file(&stack.base, path)?.unwrap_or_default();
    Ok(stack.file(&stack.whole, path)?.is_some_and(|new| new.starts_with(&old)))
}

fn same_metadata(before: &MergedEntry, now: &MergedEntry) -> bool {
    let (old, new) = (&before.attributes, &now.attributes);
    before.kind == now.kind && (old.mode, old.uid, old.gid) == (new.mode, new.uid, new.gid)
}
