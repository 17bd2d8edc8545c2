//! Conda's and Python's packages in the prefix, and the bytecode of every module there.

use super::plan::Plan;
use crate::bundle::Part;
use crate::source::{Environment, Fetcher, python};
use crate::support::error::Result;
use crate::support::record::Note;
use crate::support::tree::{Entry, Origin};

pub fn install(plan: &Plan, fetcher: Fetcher) -> Result<Vec<Environment>> {
    let mut environments: Vec<Environment> = Vec::new();
    for pinned in &plan.environments {
        environments.iter_mut().for_each(|earlier| pinned.source.displace(&pinned.pins, earlier));
        environments.extend(pinned.tree(fetcher)?);
    }
    Ok(environments)
}

/// Each `.pyc` goes in the part that holds its source. What was copied as it is stays as it is.
pub fn add_bytecode(plan: &Plan, fetcher: Fetcher, parts: &mut [Part]) -> Result<()> {
    let wanted = plan.recipe.value(|it| &it.python.compile).unwrap_or(true);
    let Some(interpreter) = plan.interpreter.as_ref().filter(|_| wanted) else { return Ok(()) };

    for part in parts.iter_mut().filter(|part| !super::verbatim::NAMES.contains(&&*part.name)) {
        for (source, path, content) in
            python::compile(fetcher, &plan.recipe, interpreter, &part.tree)?
        {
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
