//! Recipes: what is asked for.
//!
//! A recipe is a list of fragments, its own file last. Their lists add up, and of two values for
//! one key the later wins.

pub mod builtin;
pub mod document;
mod fragment;
mod include;
pub mod lock;
mod overrides;
mod settings;
mod slip;
mod source;
pub mod starter;
mod validate;

use std::path::{Path, PathBuf};

pub use document::Document;
pub use fragment::{Fragment, expand};
pub use include::package_name;
pub use settings::{Account, Check, Fit, FitTime, ImageSettings, PathPlace};
pub use source::Source;
pub use validate::MAX_PREFIX;

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use include::Included;

pub const DEFAULT_FILE: &str = "ohpack.toml";
const DEFAULT_PREFIX: &str = "/openhands";

/// The definition that holds the C library, the loader and the wrappers' shell.
pub const RUNTIME: &str = "runtime";

#[derive(Clone, Debug)]
pub struct Recipe {
    pub name: String,
    pub prefix: ImagePath,
    /// `None` for a recipe that has no file.
    pub lock_file: Option<PathBuf>,
    pub fragments: Vec<Fragment>,
}

impl Recipe {
    /// Reads a recipe, or the `ohpack.toml` of a directory, and applies `KEY=VALUE` overrides.
    pub fn load(path: &Path, overrides: &[String]) -> Result<Self> {
        let path = if path.is_dir() { path.join(DEFAULT_FILE) } else { path.to_owned() };
        if !path.exists() {
            return Err(error!(NotFound, "there is no recipe at {}", path.display())
                .help("`ohpack init` writes one"));
        }

        let mut source = Source::read(&path)?;
        Fragment::parse(Fragment::TOP, source.clone())?;
        for assignment in overrides {
            source = overrides::apply(&source, assignment)?;
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let recipe = Self::from_source(&stem, source)?;
        Ok(Self { lock_file: Some(path.with_extension("lock")), ..recipe })
    }

    /// `name` serves if the recipe gives none.
    pub fn from_source(name: &str, source: Source) -> Result<Self> {
        let top = Fragment::parse(Fragment::TOP, source)?;
        let name = top.document.name.clone().unwrap_or(name.to_owned());
        let mut included = Included::default();
        included.add(top)?;

        let prefix = ImagePath::new(DEFAULT_PREFIX);
        let mut recipe = Self { name, prefix, lock_file: None, fragments: included.fragments };
        if let Some((fragment, prefix)) = recipe.last(|document| document.prefix.as_ref()) {
            recipe.prefix = validate::prefix(prefix).map_err(fragment.blame("prefix"))?;
        }
        recipe.for_arch(Arch::host())?;
        Ok(recipe)
    }

    /// With placeholders filled in.
    pub fn for_arch(&self, arch: Arch) -> Result<Self> {
        let expanded = self.fragments.iter().map(|fragment| fragment.expanded(&self.prefix, arch));
        Ok(Self { fragments: expanded.collect::<Result<_>>()?, ..self.clone() })
    }

    /// With built-in definitions in front of its own fragments.
    pub fn with_tools(&self, names: &[&str]) -> Result<Self> {
        let mut included = Included::default();
        names.iter().try_for_each(|name| included.add_tool(name))?;

        let mut fragments = included.fragments;
        let added: Vec<String> = fragments.iter().map(|it| it.source.name.clone()).collect();
        fragments
            .extend(self.fragments.iter().filter(|it| !added.contains(&it.source.name)).cloned());
        Ok(Self { fragments, ..self.clone() })
    }

    /// With the corrections that built-in definitions hold for these packages, which are here as
    /// dependencies and may never be reached. A definition that asks for packages is a tool, and is
    /// passed over.
    pub fn with_corrections<'a>(
        &self,
        packages: impl Iterator<Item = &'a str>,
        arch: Arch,
    ) -> Result<Self> {
        let mut recipe = self.clone();
        for name in packages {
            let mut included = Included::default();
            included.add_tool(name)?;
            let is_tool = |it: &Fragment| {
                !it.document.apt.packages.is_empty() || !it.document.apt.available.is_empty()
            };
            if included.fragments.iter().any(is_tool) {
                continue;
            }

            for fragment in included.fragments {
                if !recipe.fragments.iter().any(|it| it.source.name == fragment.source.name) {
                    let mut fragment = fragment.expanded(&self.prefix, arch)?;
                    let Document { bundle, patch, index, .. } = fragment.document;
                    fragment.document = Document { bundle, patch, index, ..Document::default() };
                    recipe.fragments.insert(recipe.fragments.len() - 1, fragment);
                }
            }
        }
        Ok(recipe)
    }

    /// The value that wins, and the fragment that gave it.
    pub fn last<'a, T>(
        &'a self,
        key: impl Fn(&'a Document) -> Option<T>,
    ) -> Option<(&'a Fragment, T)> {
        self.fragments.iter().rev().find_map(|fragment| Some((fragment, key(&fragment.document)?)))
    }

    pub fn value<T: Clone>(&self, key: impl Fn(&Document) -> &Option<T>) -> Option<T> {
        self.last(|document| key(document).clone()).map(|(_, value)| value)
    }

    /// The items of one list, from every fragment.
    pub fn all<'a, T: 'a>(
        &'a self,
        key: impl Fn(&'a Document) -> &'a Vec<T>,
    ) -> impl Iterator<Item = &'a T> {
        self.fragments.iter().flat_map(move |fragment| key(&fragment.document))
    }

    pub fn image(&self) -> ImageSettings {
        let all = || self.fragments.iter().map(|fragment| &fragment.document.image);
        ImageSettings {
            entrypoint: self.value(|document| &document.image.entrypoint),
            cmd: self.value(|document| &document.image.cmd),
            env: all().flat_map(|image| image.env.clone()).collect(),
            user: self.value(|document| &document.image.user),
            workdir: self.value(|document| &document.image.workdir),
            labels: all().flat_map(|image| image.labels.clone()).collect(),
            ports: all().flat_map(|image| image.ports.clone()).collect(),
            path: self.value(|document| &document.image.path),
        }
    }

    pub fn fit(&self) -> Fit {
        let ensure: std::collections::BTreeSet<&String> = self.all(|it| &it.ensure).collect();
        Fit {
            when: self.value(|document| &document.fit).unwrap_or_default(),
            user: self.value(|document| &document.user),
            workspace: self.value(|document| &document.workspace),
            ensure: ensure.into_iter().cloned().collect(),
        }
    }
}
