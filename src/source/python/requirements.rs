//! A recipe's Python requirements, gathered from its lists and files and sorted by kind.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pep508_rs::MarkerEnvironment;

use super::options::{self, PipOption};
use super::specifier::{LocalPath, Specifier};
use crate::recipe::{Fragment, Recipe, SourceFile};
use crate::source::settings;
use crate::support::error::{Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

#[derive(Default)]
pub struct Requirements {
    /// Packages of an index or at a URL, as they are written.
    pub wanted: Vec<String>,
    pub constraints: Vec<String>,
    /// Those whose marker holds.
    pub locals: Vec<LocalPath>,
    /// Lines such as `--index-url`, which say where to look and so never reach a lock.
    pub options: Vec<String>,
    /// The URLs that came with credentials, which `wanted` is without.
    pub secret_urls: Vec<String>,
}

struct Reader<'a> {
    markers: &'a MarkerEnvironment,
    variables: &'a BTreeMap<String, String>,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
    found: Requirements,
}

impl Requirements {
    pub fn of(
        recipe: &Recipe,
        markers: &MarkerEnvironment,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut reader = Reader { markers, variables, open: Vec::new(), found: Self::default() };
        for fragment in &recipe.fragments {
            let python = &fragment.document.python;
            if let Some(file) = &python.requirements {
                let file = reader.open(&fragment.path(file));
                reader.read(&file.map_err(fragment.blame("python.requirements"))?, false)?;
            }
            reader.add_list(&python.packages, fragment, "python.packages")?;
        }
        Ok(reader.found)
    }

    /// Of the one list at the dotted `key`.
    pub fn of_list(
        lines: &[String],
        (fragment, key): (&Fragment, &str),
        markers: &MarkerEnvironment,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut reader = Reader { markers, variables, open: Vec::new(), found: Self::default() };
        reader.add_list(lines, fragment, key).map(|()| reader.found)
    }

    pub fn names_index(&self) -> bool {
        self.options.iter().any(|it| it.starts_with("-i") || it.starts_with("--index-url"))
    }

    pub fn of_locals(locals: Vec<LocalPath>) -> Self {
        Self { locals, ..Self::default() }
    }
}

impl Reader<'_> {
    fn add_list(&mut self, lines: &[String], fragment: &Fragment, key: &str) -> Result<()> {
        for (index, line) in lines.iter().enumerate() {
            let added = self.add(line.trim(), fragment.directory(), false);
            added.map_err(fragment.blame(format!("{key}.{index}")))?;
        }
        Ok(())
    }

    fn open(&mut self, path: &Path) -> Result<SourceFile> {
        let (name, text) = (path.display().to_string(), text::read(path)?);
        let real = fs_err::canonicalize(path)?;
        if self.open.contains(&real) {
            return Err(error!(Recipe, "{name} includes itself"));
        }
        self.open.push(real);
        Ok(SourceFile { name, text, directory: path.parent().map(Path::to_owned) })
    }

    /// Reads the file that was opened last. An error points at its own line, however deep.
    fn read(&mut self, file: &SourceFile, constrains: bool) -> Result<()> {
        let directory = file.directory.as_deref().unwrap_or(Path::new(""));
        for (span, line) in logical_lines(&file.text) {
            let here = |fault| file.error_in(Some(span.clone()), fault);
            if !line.starts_with('-') {
                self.add(&line, directory, constrains).map_err(here)?;
                continue;
            }

            for option in options::parse(&line).map_err(here)? {
                if let "--requirement" | "--constraint" = option.name {
                    let inner = self.open(&directory.join(self.expand(&option.value)));
                    self.read(&inner.map_err(here)?, constrains || option.name == "--constraint")?;
                } else {
                    self.add_option(option, directory).map_err(here)?;
                }
            }
        }
        self.open.pop();
        Ok(())
    }

    fn add_option(&mut self, mut option: PipOption, directory: &Path) -> Result<()> {
        if option.name == "--editable" {
            return self.add(&option.value, directory, false);
        }
        let value = self.expand(&option.value);
        if option.name == "--find-links" && !value.contains("://") {
            option.value = fs_err::canonicalize(directory.join(value))?.display().to_string();
        }
        self.found.options.push(option.to_string());
        Ok(())
    }

    fn add(&mut self, line: &str, directory: &Path, constrains: bool) -> Result<()> {
        let expanded = self.expand(line);
        // In a URL a variable may stand for a token, so it is left for uv to fill in.
        let line = if expanded.contains("://") { line } else { &expanded };
        let Specifier { local, marker } = Specifier::parse(&expanded, directory)?;

        match local {
            _ if constrains => self.found.constraints.push(line.into()),
            Some(LocalPath { path, .. }) if !marker.evaluate(self.markers, &[]) => {
                tracing::debug!("{} is left out: its marker does not hold", path.display());
            }
            Some(LocalPath { path, extras }) => {
                let real = directory.join(&path).canonicalize().map_err(|fault| {
                    error!(NotFound, "{} cannot be read", path.display())
                        .caused_by(fault)
                        .help("a path is relative to the file that names it")
                })?;
                self.found.locals.push(LocalPath { path: real, extras });
            }
            None => {
                let urls = line.split([' ', ';']).filter(|it| without_credentials(it) != *it);
                let urls: Vec<String> = urls.map(|url| self.expand(url)).collect();
                self.found.secret_urls.extend(urls);
                self.found.wanted.push(without_credentials(line));
            }
        }
        Ok(())
    }

    fn expand(&self, text: &str) -> String {
        settings::expand(text, self.variables)
    }
}

/// The lines that say something, joined at backslashes and without comments, each with the span
/// of its first line in `text`.
fn logical_lines(text: &str) -> Vec<(Range<usize>, String)> {
    let mut lines: Vec<(Range<usize>, String)> = Vec::new();
    let (mut start, mut is_continued) = (0, false);
    for physical in text.split('\n') {
        let content = without_comment(physical);
        let joined = content.strip_suffix('\\').map(|it| format!("{it} "));
        let piece = joined.as_deref().unwrap_or(content);

        match lines.last_mut().filter(|_| is_continued) {
            Some((_, line)) => line.push_str(piece),
            None => lines.push((start..start + content.trim_end().len(), piece.into())),
        }
        (start, is_continued) = (start + physical.len() + 1, joined.is_some());
    }

    let trimmed = lines.into_iter().map(|(span, line)| (span, line.trim().to_owned()));
    trimmed.filter(|(_, line)| !line.is_empty()).collect()
}

/// A `#` in the middle of a word is part of a URL.
fn without_comment(line: &str) -> &str {
    let mut starts = line.match_indices('#').map(|(at, _)| &line[..at]);
    starts.find(|it| it.is_empty() || it.ends_with(char::is_whitespace)).unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::WrittenRecipe;
    use crate::source::python::target::markers;
    use crate::support::platform::Arch;

    /// The first file is the recipe's `requirements`.
    fn read(files: &[(&str, &str)]) -> Result<Requirements> {
        let directory = tempfile::tempdir().unwrap();
        let recipe = format!("schema = 1\npython.requirements = '{}'", files[0].0);
        for (name, text) in files.iter().chain(&[("ohpack.toml", &*recipe)]) {
            std::fs::write(directory.path().join(name), text).unwrap();
        }
        let recipe = WrittenRecipe::load(directory.path(), &[])?.resolve(Arch::Arm64)?;
        let variables = [("TOKEN", "secret"), ("SIX", "1.16")].map(|(a, b)| (a.into(), b.into()));
        Requirements::of(&recipe, &markers("3.12.4", Arch::Arm64)?, &variables.into())
    }

    #[test]
    fn a_local_package_counts_only_where_its_marker_holds_for_the_target() {
        let text = "./absent ; sys_platform == 'win32'\n\
            -e file:///absent ; python_version < '3.12'\n\
            absent @ file:///absent ; platform_machine == 'x86_64'\n\
            .[here] ; platform_machine == 'aarch64' and python_full_version == '3.12.4'";
        let found = read(&[("r.txt", text)]).unwrap();
        assert_eq!((found.locals.len(), found.wanted.len()), (1, 0));
        assert_eq!(found.locals[0].extras, ["here".parse().unwrap()]);
    }

    #[test]
    fn files_are_followed_and_lines_keep_the_spelling_that_a_lock_records() {
        let top = "# C:\\tools\\\nIdna >= 3 \\\n  --hash=sha256:00 # why\n-rmore.txt -cc.txt\n-r more.txt";
        let found =
            read(&[("r.txt", top), ("more.txt", "six==${SIX}"), ("c.txt", "six<2")]).unwrap();
        assert_eq!(found.wanted, ["Idna >= 3    --hash=sha256:00", "six==1.16", "six==1.16"]);
        assert_eq!(found.constraints, ["six<2"]);
    }

    #[test]
    fn variables_in_credentials_are_filled_in_and_kept_apart() {
        let found = read(&[("r.txt", "own @ https://me:${TOKEN}@git.test/${UNSET}")]).unwrap();
        assert_eq!(found.wanted, ["own @ https://git.test/${UNSET}"]);
        assert_eq!(found.secret_urls, ["https://me:secret@git.test/${UNSET}"]);
    }

    #[test]
    fn a_bad_line_is_reported_in_its_own_file_at_its_own_line() {
        for (line, cause) in [
            ("- six", "neither a requirement nor an option"),
            ("six=1", "not a requirement"),
            ("./absent", "cannot be read"),
            ("-r absent.txt", "absent.txt"),
            ("-r r.txt", "includes itself"),
        ] {
            let more = format!("# tools\n\nidna \\\n  ==3.7\n{line}\n");
            let error = read(&[("r.txt", "-r more.txt"), ("more.txt", &more)]).err().unwrap();
            let said = error.to_string();
            assert!(said.contains("/more.txt:5:1: ") && said.contains(cause), "{said}");
            assert_eq!(error.to_json()["details"]["line"], 5);
        }
    }
}
