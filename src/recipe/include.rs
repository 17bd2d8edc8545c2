//! Gathering the definitions that a recipe includes, by name or through a package that it asks for.

use std::collections::HashSet;
use std::path::Path;

use super::{Fragment, SourceFile, builtin};
use crate::support::error::Result;

/// Each fragment comes once, and after all that it includes.
#[derive(Default)]
pub struct Included<'a> {
    fragments: Vec<Fragment>,
    seen: HashSet<String>,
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
        let canonical = Path::new(&fragment.source.name).canonicalize();
        let identity =
            canonical.map_or(fragment.source.name.clone(), |it| it.display().to_string());
        if !self.seen.insert(identity) {
            return Ok(());
        }

        for (index, tool) in fragment.document.tools.iter().enumerate() {
            let (name, source) =
                find(&fragment, tool).map_err(fragment.blame(format!("tools.{index}")))?;
            self.add(&name, source)?;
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

    fn add_tool(&mut self, name: &str) -> Result<()> {
        builtin::tool(name).map_or(Ok(()), |source| self.add(name, source))
    }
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
    let source = builtin::template(tool).map_or_else(|| builtin::require_tool(tool), Ok)?;
    Ok((tool.to_owned(), source))
}
