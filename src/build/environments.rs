//! The packages that go into the prefix whole, and the bytecode of every module there.

use super::plan::Plan;
use crate::bundle::{Part, Rules};
use crate::source::{Environment, Fetcher, Interpreter, python};
use crate::support::error::Result;
use crate::support::progress;
use crate::support::record::Note;
use crate::support::tree::{Entry, Origin};

pub fn install(plan: &Plan, fetcher: Fetcher, rules: &Rules) -> Result<Vec<Environment>> {
    let mut environments: Vec<Environment> = Vec::new();
    for pinned in &plan.environments {
        let mut own = pinned.tree(fetcher)?;
        environments.iter_mut().try_for_each(|it| pinned.source.displace(&mut own, it))?;
        environments.extend(own);
    }
    if let Some(interpreter) = &plan.interpreter {
        python::isolate_toolbox_commands(&plan.recipe, interpreter, &mut environments)?;
    }

    // A wrapper takes the name of a package's command, and one that is left out needs no launcher.
    let wrappers = || plan.recipe.all(|it| &it.wrapper).filter(|it| it.to.is_none());
    for environment in &mut environments {
        environment.commands.retain(|path| !wrappers().any(|it| it.name.as_bytes() == path.name()));
        environment.commands.retain(|path| !rules.exclude.covers(path));
    }

    let activations: Vec<_> = environments.iter().filter_map(|it| it.activation.clone()).collect();
    for activation in &activations {
        environments.iter_mut().try_for_each(|it| it.activate(activation, &plan.layout.shell()))?;
    }
    Ok(environments)
}

/// Each `.pyc` goes in the part that holds its source. What was copied as it is stays as it is.
pub fn add_bytecode(plan: &Plan, fetcher: Fetcher, parts: &mut [Part]) -> Result<()> {
    let mut interpreters: Vec<&Interpreter> =
        plan.interpreter.iter().chain(&plan.app_interpreters).collect();
    interpreters.sort_by_key(|it| &it.root);
    interpreters.dedup_by_key(|it| &it.root);
    if plan.recipe.value(|it| &it.python.compile) == Some(false) {
        return Ok(());
    }
    if fetcher.settings.skips_linux_programs && !interpreters.is_empty() {
        progress::note(
            "Python's modules are not compiled, which takes a Linux host: they start more slowly, \
             and the digest is not that of a build on Linux",
        );
        return Ok(());
    }
    let rules = Rules::of(&plan.recipe)?;
    interpreters.into_iter().try_for_each(|it| add_bytecode_of(it, plan, fetcher, &rules, parts))
}

fn add_bytecode_of(
    interpreter: &Interpreter,
    plan: &Plan,
    fetcher: Fetcher,
    rules: &Rules,
    parts: &mut [Part],
) -> Result<()> {
    for part in parts.iter_mut().filter(|part| !super::verbatim::NAMES.contains(&&*part.name)) {
        for (source, path, content) in
            python::compile(fetcher, &plan.recipe, interpreter, &part.tree)?
        {
            if rules.exclude.covers(&path) {
                continue;
            }
            let origin =
                part.tree.get(&source).map_or(Origin::named("bytecode"), |it| it.origin.clone());
            part.tree.replace(path.clone(), Entry::file(content, 0o644, &origin))?;

            let Some(reason) = part.notes.get(&source).map(|note| note.reason.clone()) else {
                continue;
            };
            part.notes.entry(path.parent()).or_insert_with(|| reason.clone().into());
            part.notes.insert(path, Note::from(reason));
        }
    }
    Ok(())
}
