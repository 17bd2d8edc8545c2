//! A recipe's Python requirements, gathered from its lists and files and sorted by kind.

use std::path::{Path, PathBuf};

use crate::error::{Result, error};
use crate::program::without_credentials;
use crate::recipe::Recipe;
use crate::text;

const MAX_NESTING: usize = 16;

#[derive(Default)]
pub struct Requirements {
    /// Packages of an index or at a URL.
    pub wanted: Vec<String>,
    /// Each starts with [`CONSTRAINT`].
    pub constraints: Vec<String>,
    pub locals: Vec<LocalPath>,
    /// Lines such as `--index-url`, which say where to look and so never reach a lock.
    pub options: Vec<String>,
    /// The URLs that came with credentials, which `wanted` is without.
    pub secret_urls: Vec<String>,
}

pub struct LocalPath {
    pub path: PathBuf,
    pub extras: Vec<String>,
}

pub const CONSTRAINT: &str = "constraint ";

impl Requirements {
    pub fn of(recipe: &Recipe) -> Result<Self> {
        let mut all = Self::default();
        for fragment in &recipe.fragments {
            let python = &fragment.document.python;
            if let Some(file) = &python.requirements {
                all.read(&fragment.path(file), false, 0)
                    .map_err(fragment.blame("python.requirements"))?;
            }
            for (index, line) in python.packages.iter().enumerate() {
                all.add(line.trim(), fragment.directory())
                    .map_err(fragment.blame(format!("python.packages.{index}")))?;
            }
        }
        Ok(all)
    }

    fn read(&mut self, file: &Path, constrains: bool, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(error!(Recipe, "{} includes itself", file.display()));
        }
        let directory = file.parent().unwrap_or(Path::new(""));
        for line in text::read(file)?.replace("\\\n", " ").lines() {
            let line = format!(" {line}");
            let line = line
                .split(" #")
                .next()
                .unwrap_or_default()
                .split("\t#")
                .next()
                .unwrap_or_default()
                .trim();
            let (flag, value) = line
                .split_once([' ', '='])
                .map_or((line, ""), |(flag, value)| (flag, value.trim()));
            match flag {
                "" => {}
                "-r" | "--requirement" => {
                    self.read(&directory.join(value), constrains, depth + 1)?
                }
                "-c" | "--constraint" => self.read(&directory.join(value), true, depth + 1)?,
                "-e" | "--editable" => self.add(value, directory)?,
                "-f" | "--find-links" if !value.contains("://") => {
                    self.options.push(format!(
                        "{flag} {}",
                        fs_err::canonicalize(directory.join(value))?.display()
                    ));
                }
                _ if flag.starts_with('-') => self.options.push(line.to_owned()),
                _ if constrains => self.constraints.push(format!("{CONSTRAINT}{line}")),
                _ => self.add(line, directory)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, line: &str, directory: &Path) -> Result<()> {
        if !line.starts_with(['.', '/']) {
            let urls = line.split([' ', ';']).filter(|word| without_credentials(word) != *word);
            self.secret_urls.extend(urls.map(str::to_owned));
            self.wanted.push(without_credentials(line));
            return Ok(());
        }

        let (path, extras) =
            line.strip_suffix(']').and_then(|it| it.rsplit_once('[')).unwrap_or((line, ""));
        let path = directory.join(path).canonicalize().map_err(|fault| {
            error!(NotFound, "{path} cannot be read: {fault}")
                .help("a path is relative to the file that names it")
        })?;
        let extras =
            extras.split(',').map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect();
        self.locals.push(LocalPath { path, extras });
        Ok(())
    }
}
