//! The recipes, tool definitions and wrapper scripts that are embedded in the binary.

use std::collections::HashMap;
use std::sync::LazyLock;

use include_dir::{Dir, File, include_dir};

use super::{Document, SourceFile};
use crate::support::error::{Result, error};
use crate::support::text;

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
static WRAPPERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/wrappers");

/// Each package of a build is looked up, and `Dir` would compare its name with every path.
static BY_PATH: LazyLock<HashMap<&str, &File>> = LazyLock::new(|| {
    let (mut folders, mut files) = (vec![&RECIPES], HashMap::new());
    while let Some(folder) = folders.pop() {
        files.extend(folder.files().filter_map(|it| Some((it.path().to_str()?, it))));
        folders.extend(folder.dirs());
    }
    files
});

/// How the name of a built-in file starts.
pub const MARK: &str = "built-in ";

/// By its path under `recipes/`, without `.toml`.
pub fn recipe(path: &str) -> Option<SourceFile> {
    let text = BY_PATH.get(&*format!("{path}.toml"))?.contents_utf8()?.to_owned();
    Some(SourceFile { name: format!("{MARK}{path}.toml"), text, directory: None })
}

/// What a package of this name brings with it: a tool, or corrections that are of no use alone.
pub fn of_package(name: &str) -> Option<SourceFile> {
    tool(name).or_else(|| recipe(&format!("packages/{name}")))
}

fn tool(name: &str) -> Option<SourceFile> {
    recipe(&format!("tools/{name}"))
}

/// A tool or an agent. Agents lie apart, since Debian has unrelated packages of their names.
pub fn require_tool(name: &str) -> Result<SourceFile> {
    tool(name).or_else(|| recipe(&format!("agents/{name}"))).ok_or_else(|| {
        let otherwise =
            "`ohpack tools` lists them, and any package can go in `packages` under [apt]";
        let help = match text::nearest(name, tool_names()) {
            Some(nearest) => format!("did you mean `{nearest}`? {otherwise}"),
            None => otherwise.to_owned(),
        };
        error!(Recipe, "there is no tool called `{name}`").help(help)
    })
}

#[derive(serde::Serialize)]
pub struct Tool {
    pub name: &'static str,
    pub description: String,
}

pub fn tools() -> Result<Vec<Tool>> {
    let describe = |name| {
        let document: Document = require_tool(name)?.parse()?;
        Ok(Tool { name, description: document.description.unwrap_or_default() })
    };
    tool_names().into_iter().map(describe).collect()
}

fn tool_names() -> Vec<&'static str> {
    [names("agents"), names("tools")].concat()
}

/// A whole sandbox, which `run` and `serve` know by name and a recipe can include like a tool.
pub fn template(name: &str) -> Option<SourceFile> {
    recipe(&format!("templates/{name}"))
}

/// The names of the recipes in one folder of `recipes/`, sorted.
pub fn names(folder: &str) -> Vec<&'static str> {
    let files = RECIPES.get_dir(folder).into_iter().flat_map(Dir::files);
    let mut names: Vec<&str> =
        files.filter_map(|file| file.path().file_name()?.to_str()?.strip_suffix(".toml")).collect();
    names.sort_unstable();
    names
}

pub fn wrapper(name: &str) -> Option<&'static str> {
    WRAPPERS.get_file(name)?.contents_utf8()
}
