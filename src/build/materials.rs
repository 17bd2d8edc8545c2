//! What the bundler takes from: the packages' files, as the recipe and its definitions correct them.

use super::plan::Plan;
use super::{environments, exclusions};
use crate::bundle::triggers::{self, Triggered};
use crate::bundle::{Assembly, Layout, Rules, diversions, indexes, text_patches};
use crate::recipe::Recipe;
use crate::source::apt::{self, Installed};
use crate::source::{Environment, Fetcher};
use crate::support::error::Result;
use crate::support::tree::Tree;

pub struct Materials {
    pub installed: Installed,
    pub triggered: Triggered,
    pub environments: Vec<Environment>,
    pub warnings: Vec<String>,
}

/// `assembly` is told of each patch, in case its file is placed.
pub fn prepare(plan: &Plan, fetcher: Fetcher, assembly: &mut Assembly) -> Result<Materials> {
    let (recipe, layout) = (&plan.recipe, &plan.layout);
    let mut installed = apt::install(fetcher, recipe, &plan.apt)?;
    indexes::add_all(recipe, &mut installed)?;
    let triggered = triggers::run_all(recipe, layout, fetcher.store(), &mut installed)?;
    let rules = Rules::of(recipe)?;
    let mut environments = environments::install(plan, fetcher, &rules)?;
    let trees = environments.iter_mut().map(|it| &mut it.tree).chain([&mut installed.tree]);
    apply_patches(recipe, layout, &mut trees.collect::<Vec<_>>(), assembly)?;
    diversions::add_all(recipe, layout, &mut installed)?;

    let mut trees = vec![&installed.tree];
    trees.extend(environments.iter().map(|it| &it.tree));
    // A program's own sysroot or image is never listed whole.
    let unmatched =
        if plan.programs.is_empty() { exclusions::unmatched(recipe, &trees)? } else { Vec::new() };
    for Environment { tree, commands, .. } in &mut environments {
        exclusions::drop_emptied_packages(tree, &rules)?;
        commands.retain(|command| tree.contains(command));
    }

    let of_sources = environments.iter().flat_map(|it| it.warnings.iter().cloned());
    let warnings = of_sources.chain(unmatched).collect();
    Ok(Materials { installed, triggered, environments, warnings })
}

fn apply_patches(
    recipe: &Recipe,
    layout: &Layout,
    trees: &mut [&mut Tree],
    assembly: &mut Assembly,
) -> Result<()> {
    for fragment in &recipe.fragments {
        for (index, patch) in fragment.document.patch.iter().enumerate() {
            for (path, change) in text_patches::apply(patch, trees)
                .map_err(fragment.blame(format!("patch.{index}")))?
            {
                assembly.edited.entry(layout.place(&path).into()).or_default().push(change);
            }
        }
    }
    Ok(())
}
