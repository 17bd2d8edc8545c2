//! What a finished prefix offers to each base that it goes on.

use super::plan::Plan;
use crate::build::toolbox::{self, ASSUMED_COMMANDS, CA_BUNDLE, Distribution, Spec};
use crate::recipe::RUNTIME;
use crate::source::apt;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::Tree;

pub fn describe(plan: &Plan, prefix: &Tree) -> Spec {
    let Plan { recipe, layout, .. } = plan;
    let has = |path: &ImagePath| prefix.follow(path).is_some();
    let can_lend = |path: &&str| has(&layout.shell()) && lacking(plan, prefix, path).is_none();
    let tools = recipe.fragments.iter().filter(|it| it.name != RUNTIME);
    Spec {
        name: recipe.name.clone(),
        prefix: layout.prefix.clone(),
        image: recipe.image(),
        fit: recipe.fit(),
        exports: recipe.exports(),
        checks: recipe.all(|document| &document.check).cloned().collect(),
        has_ca_bundle: has(&layout.prefix.join(CA_BUNDLE)),
        lent_commands: ASSUMED_COMMANDS.into_iter().filter(can_lend).map(str::to_owned).collect(),
        shell: Some(layout.bin().join("bash").into())
            .filter(has)
            .unwrap_or(layout.bin().join("sh").into()),
        expects: Vec::new(),
        unmoved: tools.flat_map(|it| it.document.bundle.unmoved.clone()).collect(),
        distribution: (!plan.apt.is_empty()).then(|| {
            let (name, suite) = apt::suite_of(recipe);
            Distribution::of_suite(name, &suite)
        }),
    }
}

/// Fails if the recipe's `ensure` names a path that nothing in the prefix can stand in for.
pub fn check_ensured(plan: &Plan, prefix: &Tree) -> Result<()> {
    for fragment in &plan.recipe.fragments {
        for (index, path) in fragment.document.ensure.iter().enumerate() {
            let Some(ours) = lacking(plan, prefix, path) else { continue };
            let fault = error!(Recipe, "{path} cannot be supplied: the prefix has no {ours}")
                .help("add the tool or package that has it");
            return Err(fragment.blame(format!("ensure.{index}"))(fault));
        }
    }
    Ok(())
}

/// The stand-in for a base's `path`, if it needs one and the prefix has none.
fn lacking(plan: &Plan, prefix: &Tree, path: &str) -> Option<ImagePath> {
    let ours = toolbox::stand_in(&plan.layout.prefix, path);
    ours.filter(|ours| prefix.follow(ours).is_none())
}
