//! The recipes, tool definitions and wrapper scripts that are embedded in the binary.

use include_dir::{Dir, include_dir};

use super::Source;

static RECIPES: Dir = include_dir!("$CARGO_MANIFEST_DIR/recipes");
static WRAPPERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/wrappers");

/// By its path under `recipes/`, without `.toml`.
pub fn recipe(path: &str) -> Option<Source> {
    let text = RECIPES.get_file(format!("{path}.toml"))?.contents_utf8()?.to_owned();
    Some(Source { name: format!("built-in {path}.toml"), text, directory: None })
}

pub fn tool(name: &str) -> Option<Source> {
    recipe(&format!("tools/{name}"))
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
