//! Gathering the definitions that a recipe includes, by name or through a package that it asks for.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Fragment, SourceFile, builtin, version};
use crate::support::error::{Result, error};

/// Each fragment comes once, and after all that it includes.
#[derive(Default)]
pub struct Included<'a> {
    fragments: Vec<Fragment>,
    seen: HashSet<String>,
    /// By file. A pin holds wherever else the file is included from then on.
    versions: HashMap<String, String>,
    edited: &'a [SourceFile],
}

impl<'a> Included<'a> {
    /// A recipe's own file and all that it includes. Each of `edited` stands in for the file of
    /// its name, and for the earlier ones.
    pub fn gather(own: SourceFile, edited: &'a [SourceFile]) -> Result<Vec<Fragment>> {
        let mut included = Self { edited, ..Self::default() };
        included.add(Fragment::TOP, own)?;
        Ok(included.fragments)
    }

    /// Built-in definitions and all that they include. A name that has none adds nothing.
    pub fn tools(names: &[&str]) -> Result<Vec<Fragment>> {
        let mut included = Self::default();
        names.iter().try_for_each(|name| included.add_tool(name))?;
        Ok(included.fragments)
    }

    fn add(&mut self, name: &str, source: SourceFile) -> Result<()> {
        let edited = self.edited.iter().rfind(|it| it.name == source.name);
        let fragment = Fragment::parse(name, edited.cloned().unwrap_or(source))?;
        if !self.seen.insert(identity(&fragment.source)) {
            return Ok(());
        }

        // All of a file's pins come first, since one of its tools may include another.
        let mut tools = Vec::new();
        for (index, tool) in fragment.document.tools.iter().enumerate() {
            let found = self.find_and_pin(&fragment, tool);
            tools.push(found.map_err(fragment.blame(format!("tools.{index}")))?);
        }
        for (index, (name, source)) in tools.into_iter().enumerate() {
            let version = self.versions.get(&identity(&source)).map(String::as_str);
            let source = version::fill_in(source, version);
            self.add(&name, source.map_err(fragment.blame(format!("tools.{index}")))?)?;
        }
        let apt = fragment.document.apt.packages.iter().map(|spec| package_name(spec).to_owned());
        let conda = fragment
            .document
            .conda
            .packages
            .iter()
            .map(|spec| format!("conda-{}", package_name(spec)));
        for name in apt.chain(conda) {
            self.add_tool(&name)?;
        }
        self.fragments.push(fragment);
        Ok(())
    }

    fn find_and_pin(&mut self, from: &Fragment, tool: &str) -> Result<(String, SourceFile)> {
        let (tool, version) = version::split(tool);
        let (name, source) = find(from, tool)?;
        let Some(version) = version else { return Ok((name, source)) };

        let file = identity(&source);
        match self.versions.insert(file.clone(), version.to_owned()) {
            Some(other) if other != version => {
                Err(error!(Recipe, "{name} is also pinned at {other}"))
            }
            None if self.seen.contains(&file) => {
                Err(error!(Recipe, "{name} is included earlier, unpinned")
                    .help("pin it in the recipe's own `tools`"))
            }
            _ => Ok((name, source)),
        }
    }

    fn add_tool(&mut self, name: &str) -> Result<()> {
        builtin::of_package(name).map_or(Ok(()), |source| self.add(name, source))
    }
}

fn identity(source: &SourceFile) -> String {
    Path::new(&source.name)
        .canonicalize()
        .map_or(source.name.clone(), |it| it.display().to_string())
}

/// The name in `jq=1.7`, `python >=3.12`, `conda-forge::git` or `httpx[http2]`.
pub fn package_name(spec: &str) -> &str {
    let spec = spec.rsplit("::").next().unwrap_or(spec).trim();
    spec.split(|c: char| !c.is_ascii_alphanumeric() && !"+._-".contains(c)).next().unwrap_or(spec)
}

fn find(from: &Fragment, tool: &str) -> Result<(String, SourceFile)> {
    if tool.contains('/') || tool.ends_with(".toml") {
        let path = from.path(tool);
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        return Ok((name, SourceFile::read(&path)?));
    }
    let corrections =
        builtin::of_package(tool).filter(|_| from.source.name.starts_with(builtin::MARK));
    let source =
        builtin::template(tool).or(corrections).map_or_else(|| builtin::require_tool(tool), Ok)?;
    Ok((tool.to_owned(), source))
}
