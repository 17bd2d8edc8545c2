//! The lines of a recipe that messages suggest. Each is valid TOML at the top of one, unless it
//! says where it goes.

use std::fmt::Display;

pub fn include(path: &dyn Display) -> String {
    format!("bundle.include = [{}]", quoted(path))
}

pub fn unmoved(path: &dyn Display) -> String {
    format!("bundle.unmoved = [{}]", quoted(path))
}

pub fn optional(library: &dyn Display) -> String {
    format!("bundle.optional = [{}]", quoted(library))
}

pub fn optional_script(package: &dyn Display) -> String {
    format!("bundle.optional_scripts = [{}]", quoted(package))
}

pub fn ensure<'p>(paths: impl IntoIterator<Item = &'p String>) -> String {
    let paths: Vec<String> = paths.into_iter().map(|it| quoted(it)).collect();
    format!("ensure = [{}]", paths.join(", "))
}

pub fn link(path: &dyn Display, target: &dyn Display) -> String {
    format!("link = [{{ path = {}, target = {} }}]", quoted(path), quoted(target))
}

pub fn index(path: &dyn Display) -> String {
    format!("index = [{{ path = {}, text = \"...\" }}]", quoted(path))
}

pub fn available() -> String {
    "under [apt], available = [\"ITS-PACKAGE\"]".to_owned()
}

/// A JSON string is a TOML one.
fn quoted(text: &dyn Display) -> String {
    serde_json::Value::from(text.to_string()).to_string()
}
