//! The links through which exported commands are found. `toolbox::exports` puts them on `PATH`.

use super::toolbox::exports::{MISSING, OWN};
use crate::bundle::{Assembly, Layout, Link};
use crate::recipe::Recipe;
use crate::support::error::{Result, error};
use crate::support::record::Reason;
use crate::support::text;

pub fn link(recipe: &Recipe, layout: &Layout, assembly: &mut Assembly) -> Result<()> {
    for fragment in &recipe.fragments {
        let document = &fragment.document;
        for (key, folder, names) in [
            ("export", OWN, &document.export),
            ("export_missing", MISSING, &document.export_missing),
        ] {
            for (index, name) in names.iter().enumerate() {
                require_command(name, layout, assembly)
                    .map_err(fragment.blame(format!("{key}.{index}")))?;
                let (path, target) =
                    (layout.top().join(folder).join(name), layout.bin().join(name));
                let reason = Reason::requested(fragment.line(format_args!("{key} {name}")));
                assembly.offer_link(Link { path, target, reason })?;
            }
        }
    }
    Ok(())
}

fn require_command(name: &str, layout: &Layout, assembly: &Assembly) -> Result<()> {
    let bin = layout.bin();
    if assembly
        .whole
        .follow(bin.join(name).in_image())
        .is_some_and(|(_, entry)| entry.is_executable())
    {
        return Ok(());
    }

    let names = assembly
        .whole
        .under(bin.in_image())
        .filter_map(|(path, _)| str::from_utf8(path.name()).ok());
    Err(error!(Recipe, "{bin} has no command {name}").help(match text::nearest(name, names) {
        Some(nearest) => format!("did you mean `{nearest}`? Otherwise add the package that has it"),
        None => "add the tool or package that has it, or list it under `commands`".to_owned(),
    }))
}
