//! The variables that activating an environment sets, for that environment's commands alone.
//!
//! Its scripts are shell programs, so the toolbox's own shell reads them when a command starts.
//! Nothing is run on the host, and the result holds for any target.

use serde_json::{Map, Value};

use crate::recipe::builtin;
use crate::source::environment::{Activation, Environment};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::text;
use crate::support::tree::{Entry, Origin, Tree};

/// Below the environment. The wrappers `oh-python` and `micromamba` read it too.
const SCRIPT: &str = "etc/conda/ohpack.sh";

/// In `conda-meta/state`, this takes back a package's variable.
const UNSET: &str = "***unset***";

pub fn add(root: &ImagePath, prefix: &ImagePath, environment: &mut Environment) -> Result<()> {
    let mut lines = Vec::new();
    for (name, value) in variables(root, &environment.tree)? {
        let value = value.as_str().map_or(value.to_string(), str::to_owned);
        match shlex::try_quote(&value) {
            _ if value == UNSET => {}
            Ok(value) if is_exportable(&name) => lines.push(format!("export {name}={value}")),
            _ => environment
                .warnings
                .push(format!("conda: {name:?} is not set, since no shell can export it")),
        }
    }
    for (path, _) in files(&environment.tree, &root.join("etc/conda/activate.d"), ".sh") {
        let path = path.to_string();
        lines.extend(shlex::try_quote(&path).map(|path| format!("oh_activate {path}")));
    }
    if lines.is_empty() {
        return Ok(());
    }

    let functions = builtin::wrapper("conda-activate.sh").unwrap_or_default();
    let text = format!("oh_root={root} oh_prefix={prefix}\n{functions}\n{}\n", lines.join("\n"));
    let script = root.join(SCRIPT);
    environment.tree.insert(script.clone(), Entry::file(text, 0o644, &Origin::named("[conda]")))?;
    environment.activation = Some(Activation { commands: root.join("bin"), script });
    Ok(())
}

/// Of two files that set one, the later wins.
fn variables(root: &ImagePath, tree: &Tree) -> Result<Map<String, Value>> {
    let read = |path: &ImagePath, entry: &Entry| {
        let bytes = entry.content().map(|it| it.head(u64::MAX)).transpose()?.unwrap_or_default();
        let parsed = serde_json::from_str::<Map<String, Value>>(&text::decode(&bytes)?);
        parsed
            .map_err(|fault| error!(Source, "{path} is malformed").caused_by(fault))
            .context(|| &entry.origin)
    };

    let mut all = Map::new();
    for (path, entry) in files(tree, &root.join("etc/conda/env_vars.d"), "") {
        all.extend(read(path, entry)?);
    }
    if let Some((path, entry)) = tree.follow(&root.join("conda-meta/state"))
        && let Some(Value::Object(own)) = read(&path, entry)?.remove("env_vars")
    {
        all.extend(own);
    }
    Ok(all)
}

fn files<'t>(tree: &'t Tree, folder: &ImagePath, ending: &str) -> Vec<(&'t ImagePath, &'t Entry)> {
    let named = tree.under(folder).map(|(path, _)| path);
    let named = named.filter(|it| it.parent() == *folder && it.name().ends_with(ending.as_bytes()));
    let followed = named.filter_map(|path| Some((path, tree.follow(path)?.1)));
    followed.filter(|(_, entry)| entry.content().is_some()).collect()
}

fn is_exportable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
