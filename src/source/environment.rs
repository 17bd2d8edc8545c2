//! Packages that are installed at their place in the prefix, and go in whole.

use std::collections::{BTreeMap, BTreeSet};

use crate::recipe::builtin;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::text;
use crate::support::tree::{Entry, Origin, Tree};

#[derive(Default)]
pub struct Environment {
    /// Of its layer.
    pub name: String,
    /// The recipe's table that asks for it.
    pub table: String,
    pub tree: Tree,
    /// The programs of the packages that were asked for by name.
    pub commands: Vec<ImagePath>,
    /// The packages of which the recipe names a version.
    pub pinned: BTreeSet<String>,
    /// By package, the requirements that lead to it from the recipe.
    pub chains: BTreeMap<String, String>,
    pub activation: Option<Activation>,
    pub warnings: Vec<String>,
}

/// A shell script whose variables the commands in one folder need, whichever source put them there.
#[derive(Clone)]
pub struct Activation {
    pub script: ImagePath,
    pub commands: ImagePath,
}

impl Environment {
    pub fn new(name: impl Into<String>, table: impl Into<String>) -> Self {
        Self { name: name.into(), table: table.into(), ..Self::default() }
    }

    /// Why this entry of its tree is in the prefix.
    pub fn reason_for(&self, entry: Option<&Entry>) -> Reason {
        let chain = entry.and_then(|it| self.chains.get(&it.origin.package()?.name));
        let chain = chain.map(|it| format!(": {it}")).unwrap_or_default();
        Reason::requested(format!("the recipe: {}{chain}", self.table))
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

    /// Puts a launcher in the place of each of its commands that needs `activation`.
    pub fn activate(&mut self, activation: &Activation, shell: &ImagePath) -> Result<()> {
        let Activation { script, commands: folder } = activation;
        let launchers = folder.parent().join([folder.name(), b".activated"].concat());
        let (prelude, origin) = (builtin::wrapper("prelude.sh"), Origin::named(&self.table));

        for command in self.commands.iter_mut().filter(|it| it.parent() == *folder) {
            let real = command.to_string();
            let Some(real) = shlex::try_quote(&real).ok().filter(|_| self.tree.contains(command))
            else {
                continue;
            };
            let prelude = prelude.unwrap_or_default();
            let text = format!("#!{shell}\n{prelude}\n. {script}\noh_exec {real} \"$@\"\n");
            *command = launchers.join(command.name());
            self.tree.replace(command.clone(), Entry::file(text, 0o755, &origin))?;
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
