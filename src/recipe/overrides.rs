//! `--set KEY=VALUE`: changing one value of a recipe from the command line.

use toml_edit::{DocumentMut, Item, Value};

use super::{Document, Source};
use crate::support::error::{ErrorKind, Result, error};

/// Applies one override to a source that parses.
pub fn apply(source: &Source, assignment: &str) -> Result<Source> {
    let Some((key, text)) = assignment.split_once('=') else {
        return Err(error!(Usage, "--set takes KEY=VALUE, such as apt.suite=bookworm"));
    };
    let attempt = |value: Value| {
        let changed = Source { text: assign(&source.text, key, value)?, ..source.clone() };
        changed.parse::<Document>().map(|_| changed)
    };

    // A ref such as 1234 is text, and a uid a number: the key's type decides.
    let typed = |as_text| text.parse().map_err(|_| as_text).and_then(attempt);
    let changed = attempt(text.into()).or_else(typed);
    changed.map_err(|fault| fault.with_kind(ErrorKind::Usage).context(format_args!("--set {key}")))
}

fn assign(text: &str, key: &str, value: Value) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|fault| error!(Recipe, "{fault}"))?;
    let steps =
        toml_edit::Key::parse(key).map_err(|_| error!(Usage, "that is not a dotted key"))?;

    let mut item = document.as_item_mut();
    for step in &steps {
        item = descend(item, step.get())?;
    }
    *item = Item::Value(value);
    Ok(document.to_string())
}

/// An entry of an array is chosen by its `name`, or by its position from 0.
fn descend<'a>(item: &'a mut Item, step: &str) -> Result<&'a mut Item> {
    let is_absent_list = item.is_none() && step.parse::<usize>().is_ok();
    let found = if item.is_array_of_tables() || item.is_array() || is_absent_list {
        let mut entries = (0..).map_while(|index| item.get(index));
        let named = entries.position(|it| it.get("name").and_then(Item::as_str) == Some(step));
        named.or(step.parse().ok()).and_then(|index| item.get_mut(index))
    } else {
        item.get_mut(step)
    };
    found.ok_or_else(|| {
        error!(Usage, "the recipe has no entry `{step}` there")
            .help("choose an entry by its `name`, or by its position from 0, as in git.0.ref")
    })
}
