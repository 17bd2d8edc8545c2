//! A recipe's Python requirements, gathered from its lists and files and sorted by kind.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::installed::distribution_name;
use crate::recipe::Recipe;
use crate::support::error::{Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

const MAX_NESTING: usize = 16;

#[derive(Default)]
pub struct Requirements {
    /// Packages of an index or at a URL.
    pub wanted: Vec<String>,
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

impl Requirements {
    pub fn of(recipe: &Recipe, variables: &BTreeMap<String, String>) -> Result<Self> {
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
        all.secret_urls.iter_mut().for_each(|url| *url = with_variables(url, variables));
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
                _ if constrains => self.constraints.push(line.to_owned()),
                _ => self.add(line, directory)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, line: &str, directory: &Path) -> Result<()> {
        let Some(path) = local_path(line, directory) else {
            let urls = line.split([' ', ';']).filter(|word| without_credentials(word) != *word);
            self.secret_urls.extend(urls.map(str::to_owned));
            self.wanted.push(without_credentials(line));
            return Ok(());
        };

        let path = directory.join(&path).canonicalize().map_err(|fault| {
            error!(NotFound, "{} cannot be read: {fault}", path.display())
                .help("a path is relative to the file that names it")
        })?;
        self.locals.push(LocalPath { path, extras: extras_of(line) });
        Ok(())
    }
}

/// The place on this host that a line names, as a path or as a `file:` URL.
fn local_path(line: &str, directory: &Path) -> Option<PathBuf> {
    if let Some(start) = line.find("file://").filter(|&at| !line[..at].ends_with('+')) {
        return url::Url::parse(line[start..].split([' ', ';']).next()?).ok()?.to_file_path().ok();
    }
    let path = line.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map_or(line, |it| it.0);
    let is_path =
        path.starts_with(['.', '/']) || (path.contains('/') && directory.join(path).exists());
    is_path.then(|| path.into())
}

/// The names in a requirement's brackets, as metadata spells them.
pub fn extras_of(requirement: &str) -> Vec<String> {
    let listed = requirement.rsplit_once('[').and_then(|(_, rest)| rest.split_once(']'));
    let names = listed.into_iter().flat_map(|(names, _)| names.split(','));
    names.map(|name| distribution_name(name.trim())).filter(|name| !name.is_empty()).collect()
}

/// pip's way to keep a token out of a file is `${NAME}`.
fn with_variables(url: &str, variables: &BTreeMap<String, String>) -> String {
    let names = url.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.fold(url.to_owned(), |url, name| match variables.get(name) {
        Some(value) => url.replace(&format!("${{{name}}}"), value),
        None => url,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_requirements() {
        let local = |line| local_path(line, Path::new(env!("CARGO_MANIFEST_DIR")));
        assert_eq!(local("own[a] @ file:///a%20b"), Some("/a b".into()));
        assert_eq!(local("src/source[a]"), Some("src/source".into()));
        assert_eq!([local("src"), local("own @ git+file:///a")], [None, None]);
    }

    #[test]
    fn variables_in_credentials_are_filled_in() {
        let variables = [("TOKEN".into(), "ohpack".into())].into();
        let url = with_variables("https://me:${TOKEN}@git.test/${UNSET}", &variables);
        assert_eq!(url, "https://me:ohpack@git.test/${UNSET}");
    }
}
