//! `--set KEY=VALUE`: changing one value of a recipe from the command line.
//!
//! The recipe's own file is edited, since its values win. An entry that only an included file has
//! is edited there.

use toml_edit::{DocumentMut, Item, Key, Value};

use super::document::Document;
use super::fragment::Fragment;
use super::include::Included;
use super::source_file::SourceFile;
use crate::support::error::{ErrorKind, Result, error};

/// Lists and tables that do not add up: the last file that has one gives all of it.
const WHOLE_VALUES: [&[&str]; 4] =
    [&["user"], &["image", "cmd"], &["image", "entrypoint"], &["apt", "components"]];

/// The fragments of the recipe in `own`, with the overrides applied in their order.
pub fn apply(mut own: SourceFile, assignments: &[String]) -> Result<Vec<Fragment>> {
    Fragment::parse(Fragment::TOP, own.clone())?;
    let mut edited: Vec<SourceFile> = Vec::new();

    for assignment in assignments {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(error!(Usage, "--set takes KEY=VALUE, such as apt.suite=bookworm"));
        };
        let misused = |fault: crate::support::error::Error| {
            fault.with_kind(ErrorKind::Usage).context(format_args!("--set {key}"))
        };
        let steps = Key::parse(key).map_err(|_| misused(error!(Usage, "that is not a dotted key")));
        let steps: Vec<String> = steps?.iter().map(|step| step.get().to_owned()).collect();

        match set(&own, &steps, text) {
            Ok(changed) => own = changed,
            Err(fault) => {
                let fragments = Included::gather(own.clone(), &edited)?;
                let (file, steps) = find_included(&fragments, steps).ok_or(misused(fault))?;
                edited.push(set(file, &steps, text).map_err(misused)?);
            }
        }
    }
    Included::gather(own, &edited)
}

fn set(file: &SourceFile, steps: &[String], text: &str) -> Result<SourceFile> {
    let attempt = |value: Value| {
        let changed = SourceFile { text: assign(&file.text, steps, value)?, ..file.clone() };
        changed.parse::<Document>().map(|_| changed)
    };

    // A ref such as 1234 is text, and a uid a number: the key's type decides.
    let typed = |as_text| text.parse().map_err(|_| as_text).and_then(attempt);
    attempt(text.into()).or_else(typed)
}

fn assign(text: &str, steps: &[String], value: Value) -> Result<String> {
    let mut document: DocumentMut =
        text.parse().map_err(|fault| error!(Recipe, "").caused_by(fault))?;
    let mut item = document.as_item_mut();
    for step in steps {
        item = descend(item, step)?;
    }
    *item = Item::Value(value);
    Ok(document.to_string())
}

/// An entry of an array is chosen by its `name`, or by its position from 0.
fn descend<'a>(item: &'a mut Item, step: &str) -> Result<&'a mut Item> {
    let is_absent_list = item.is_none() && step.parse::<usize>().is_ok();
    let found = if is_list(item) || is_absent_list {
        named(item, step).or(step.parse().ok()).and_then(|index| item.get_mut(index))
    } else {
        item.get_mut(step)
    };
    found.ok_or_else(|| {
        error!(Usage, "the recipe has no entry `{step}` there")
            .help("choose an entry by its `name`, or by its position from 0, as in git.0.ref")
    })
}

/// The included file that has what `steps` names, and the steps to it in that file. Positions
/// run on from the recipe's own entries through the user's files, and never into a built-in one.
fn find_included(
    fragments: &[Fragment],
    mut steps: Vec<String>,
) -> Option<(&SourceFile, Vec<String>)> {
    let parse = |it: &Fragment| it.source.text.parse::<DocumentMut>().unwrap_or_default();
    let (own, included) = fragments.split_last()?;
    let is_included = |it: &&Fragment| !std::ptr::eq(*it, own);

    let leads_into = |key: &&&[&str]| steps.len() > key.len() && steps[..key.len()] == ***key;
    if let Some(key) = WHOLE_VALUES.iter().find(leads_into) {
        let has_it = |it: &&Fragment| {
            key.iter().try_fold(parse(it).as_item(), |item, step| item.get(step)).is_some()
        };
        let winner = fragments.iter().rev().find(has_it).filter(is_included)?;
        return Some((&winner.source, steps));
    }

    let mut entries_before = 0;
    for fragment in [own].into_iter().chain(included) {
        let document = parse(fragment);
        let Some((list, depth)) = first_list(document.as_item(), &steps) else { continue };
        let length = fragment.source.directory.as_ref().map_or(0, |_| entries(list).count());
        let position = steps[depth].parse::<usize>().ok().map(|it| it - entries_before);

        if let Some(index) = named(list, &steps[depth]).or(position.filter(|it| *it < length)) {
            steps[depth] = index.to_string();
            return is_included(&fragment).then_some((&fragment.source, steps));
        }
        entries_before += length;
    }
    None
}

/// The first list that `steps` lead into, and which step chooses its entry.
fn first_list<'a>(mut item: &'a Item, steps: &[String]) -> Option<(&'a Item, usize)> {
    for (depth, step) in steps.iter().enumerate() {
        if is_list(item) {
            return Some((item, depth));
        }
        item = item.get(step)?;
    }
    None
}

fn is_list(item: &Item) -> bool {
    item.is_array_of_tables() || item.is_array()
}

fn entries(list: &Item) -> impl Iterator<Item = &Item> {
    (0..).map_while(|index| list.get(index))
}

fn named(list: &Item, name: &str) -> Option<usize> {
    entries(list).position(|it| it.get("name").and_then(Item::as_str) == Some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A recipe that includes the built-in `tmux`, and a file with an account.
    fn with(assignment: &str) -> Result<Vec<Fragment>> {
        let directory = tempfile::tempdir().unwrap();
        let file = |name| directory.path().join(name);
        std::fs::write(file("own.toml"), "schema = 1\ntools = ['tmux', 'user.toml']").unwrap();
        std::fs::write(file("user.toml"), "user = { name = 'agent' }").unwrap();
        apply(SourceFile::read(&file("own.toml"))?, &[assignment.into()])
    }

    #[test]
    fn the_account_of_an_included_file_is_changed_there() {
        let user = with("user.uid=7").unwrap().into_iter().find_map(|it| it.document.user).unwrap();
        assert_eq!((&*user.name, user.uid), ("agent", Some(7)));
    }

    #[test]
    fn an_entry_of_a_built_in_definition_is_reached_by_name_and_not_by_position() {
        let fragments = with("wrapper.oh-tmux.env.A=b").unwrap();
        let mut wrappers = fragments.iter().flat_map(|it| &it.document.wrapper);
        assert_eq!(wrappers.find(|it| it.name == "oh-tmux").unwrap().env["A"], "b");
        assert!(with("wrapper.0.env.A=b").is_err());
    }
}
