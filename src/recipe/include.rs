//! Gathering the definitions that a recipe includes, by name or through a package that it asks for.

use std::collections::HashSet;
use std::path::Path;

use super::{Fragment, Source, builtin};
use crate::support::error::Result;

/// Each fragment comes once, and after all that it includes.
#[derive(Default)]
pub struct Included {
    pub fragments: Vec<Fragment>,
    seen: HashSet<String>,
}

impl Included {
    pub fn add(&mut self, fragment: Fragment) -> Result<()> {
        let canonical = Path::new(&fragment.source.name).canonicalize();
        let identity =
            canonical.map_or(fragment.source.name.clone(), |it| it.display().to_string());
        if !self.seen.insert(identity) {
            return Ok(());
        }

        for (index, tool) in fragment.document.tools.iter().enumerate() {
            let (name, source) =
                find(&fragment, tool).map_err(fragment.blame(format!("tools.{index}")))?;
            self.add(Fragment::parse(&name, source)?)?;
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

    /// Adds the built-in definition of this name, if there is one.
    pub fn add_tool(&mut self, name: &str) -> Result<()> {
        builtin::tool(name).map_or(Ok(()), |source| self.add(Fragment::parse(name, source)?))
    }
}

/// The name in `jq=1.7`, `python >=3.12`, `conda-forge::git` or `httpx[http2]`.
pub fn package_name(spec: &str) -> &str {
    let spec = spec.rsplit("::").next().unwrap_or(spec).trim();
    spec.split(|c: char| !c.is_ascii_alphanumeric() && !"+._-".contains(c)).next().unwrap_or(spec)
}

fn find(from: &Fragment, tool: &str) -> Result<(String, Source)> {
    if tool.contains('/') || tool.ends_with(".toml") {
        let path = from.path(tool);
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        return Ok((name, Source::read(&path)?));
    }
    let source = builtin::template(tool).map_or_else(|| builtin::require_tool(tool), Ok)?;
    Ok((tool.to_owned(), source))
}
