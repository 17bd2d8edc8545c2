//! The commands that a recipe writes itself: its wrappers, its links, and those of the shell.

use super::plan::Plan;
use super::spec;
use crate::build::toolbox::Spec;
use crate::bundle::{Assembly, Layout, Rules, applets, links, wrappers};
use crate::recipe::{Fragment, PathPlace};
use crate::support::error::Result;
use crate::support::record::Reason;
use crate::support::tree::{Entry, Origin};

/// Also adds the links, since one may lead to a wrapper and a wrapper may start one.
pub fn add_wrappers(plan: &Plan, assembly: &mut Assembly) -> Result<()> {
    let (fragments, layout) = (&plan.recipe.fragments, &plan.layout);
    assembly.begin("wrappers", true);
    let all = || {
        fragments
            .iter()
            .flat_map(|it| std::iter::repeat(it).zip(it.document.wrapper.iter().enumerate()))
    };

    for (fragment, (index, wrapper)) in all() {
        let line = fragment.line(format_args!("[[wrapper]] {}", wrapper.name));
        let placed = wrappers::script(wrapper, fragment, layout).and_then(|script| {
            let entry = Entry::file(script, 0o755, &Origin::named(&line));
            assembly.place(wrappers::path(wrapper, layout), entry, Reason::requested(line).into())
        });
        placed.map_err(fragment.blame(format!("wrapper.{index}")))?;
    }
    let mut unconditional = fragments.iter().filter(|it| it.document.when.is_none());
    unconditional.try_for_each(|fragment| add_links(fragment, layout, assembly))?;
    for (fragment, (index, wrapper)) in all() {
        wrappers::check_program(wrapper, &assembly.whole, layout)
            .map_err(fragment.blame(format!("wrapper.{index}.exec")))?;
    }
    Ok(())
}

pub fn add_links(fragment: &Fragment, layout: &Layout, assembly: &mut Assembly) -> Result<()> {
    for (index, link) in fragment.document.link.iter().enumerate() {
        let line = fragment.line(format_args!("[[link]] {}", link.path));
        let resolved = links::resolve(link, &assembly.whole, &layout.prefix);
        let placed = resolved.and_then(|(path, target)| {
            let entry = Entry::symlink(target, &Origin::named(&line));
            assembly.place(path, entry, Reason::requested(line).into())
        });
        placed.map_err(fragment.blame(format!("link.{index}")))?;
    }
    Ok(())
}

/// The shell's commands, and the settings that `oh-init` reads.
pub fn finish_shell(plan: &Plan, rules: &Rules, assembly: &mut Assembly) -> Result<()> {
    let layout = &plan.layout;
    if !assembly.whole.contains(&layout.shell()) {
        return Ok(());
    }

    let Spec { image, fit, shell, .. } = spec::describe(plan, &assembly.whole);
    applets::add(layout, rules, image.path == Some(PathPlace::First), assembly)?;

    let settings = wrappers::fit_settings(&fit, &shell);
    let settings = Entry::file(settings, 0o644, &Origin::named("the fit"));
    let reason = Reason::Companion { by: layout.shell() };
    assembly.place(layout.prefix.join(wrappers::FIT_SETTINGS), settings, reason.into())
}
