//! What installing a package would do that we do not, as far as reading can tell.

use std::collections::BTreeSet;

use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Tree};

/// Commands whose last argument is the file that they make.
const WRITERS: [&str; 4] = ["cp", "ln", "install", "touch"];

#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    /// By name or by path, as the script has them.
    pub runs: BTreeSet<String>,
    pub writes: BTreeSet<ImagePath>,
    /// Those that it makes under `/var` and `/run`.
    pub directories: BTreeSet<ImagePath>,
    /// The directories in which another package's file sets off its trigger.
    pub watches: Vec<ImagePath>,
}

impl Effects {
    /// One command of the install script.
    pub fn note(&mut self, command: &str, arguments: &[String]) {
        if command.contains(char::is_alphabetic) {
            self.runs.insert(command.to_owned());
        }

        let is_option = |name: &str| arguments.iter().any(|it| it == name);
        if command == "mkdir" || (command == "install" && is_option("-d")) {
            self.directories.extend(arguments.iter().filter_map(|it| path(it)).filter(is_state));
        } else if WRITERS.contains(&command) {
            self.writes.extend(arguments.last().and_then(|it| path(it)));
        }

        let apart = arguments.windows(2).filter(|it| it[0] == ">").map(|it| it[1].as_str());
        let joined = arguments.iter().filter_map(|it| it.strip_prefix('>'));
        self.writes.extend(apart.chain(joined).filter_map(path));
    }

    /// `triggers` is the control file of that name.
    pub fn with_triggers(self, triggers: &str) -> Self {
        let interests = triggers.lines().filter(|it| it.trim_start().starts_with("interest"));
        let watches = interests.filter_map(|it| path(it.split_whitespace().nth(1)?)).collect();
        Self { watches, ..self }
    }
}

/// The directories for state that a package ships, and those that its `tmpfiles.d` has made at boot.
pub fn shipped_state(paths: &[ImagePath], tree: &Tree) -> Vec<ImagePath> {
    let is_directory = |it: &&ImagePath| tree.get(it).is_some_and(Entry::is_directory);
    let mut found: Vec<_> =
        paths.iter().filter(|it| is_state(it)).filter(is_directory).cloned().collect();

    let tables = paths.iter().filter(|it| it.as_bytes().starts_with(b"/usr/lib/tmpfiles.d/"));
    for table in tables.filter_map(|it| tree.get(it)?.content()?.bytes().ok()) {
        let text = String::from_utf8_lossy(&table);
        let made = text.lines().filter(|line| line.starts_with(['d', 'D']));
        found.extend(made.filter_map(|it| path(it.split_whitespace().nth(1)?)).filter(is_state));
    }
    found
}

/// `None` for a word that only a shell, or systemd, could work out.
fn path(word: &str) -> Option<ImagePath> {
    let is_plain = word.starts_with('/') && !word.contains(['$', '`', '*', '%']);
    is_plain.then(|| ImagePath::new(word))
}

/// A package's own, and not one such as `/var/log`.
fn is_state(path: &ImagePath) -> bool {
    match path.components().next() {
        Some(b"run") => path.components().count() > 1,
        Some(b"var") => path.components().count() > 2,
        _ => false,
    }
}
