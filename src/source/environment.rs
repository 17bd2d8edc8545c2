//! Packages that are installed at their place in the prefix, and go in whole.

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::text;
use crate::support::tree::Tree;

pub struct Environment {
    /// Of its layer.
    pub name: String,
    /// The recipe's table that asks for it.
    pub table: String,
    pub tree: Tree,
    /// The programs of the packages that were asked for by name.
    pub commands: Vec<ImagePath>,
}

impl Environment {
    pub fn new(name: impl Into<String>, table: impl Into<String>) -> Self {
        Self { name: name.into(), table: table.into(), tree: Tree::default(), commands: Vec::new() }
    }

    /// Makes commands of files that the recipe names. An archive may have lost their modes.
    pub fn add_commands(&mut self, directory: &ImagePath, names: &[String]) -> Result<()> {
        for path in names.iter().map(|name| directory.join(name)) {
            let found = self.tree.follow(&path).filter(|(_, entry)| entry.content().is_some());
            let (real, entry) = found.ok_or_else(|| self.no_command(directory, &path))?;
            let mut entry = entry.clone();
            entry.attributes.mode = 0o755;
            self.tree.replace(real, entry)?;
            self.commands.push(path);
        }
        Ok(())
    }

    fn no_command(&self, directory: &ImagePath, path: &ImagePath) -> crate::support::error::Error {
        let programs = self.tree.under(directory).filter(|(it, entry)| {
            !entry.is_directory() && (entry.is_executable() || it.name() == path.name())
        });
        let below = |it: &ImagePath| {
            it.strip_prefix(directory).unwrap_or_default().escape_ascii().to_string()
        };
        let there = text::list_first(8, programs.map(|(it, _)| below(it)));
        error!(Recipe, "{} has no command {}", self.table, below(path))
            .help(format!("its programs are: {}", if there.is_empty() { "none" } else { &there }))
    }
}
