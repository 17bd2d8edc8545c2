//! A recipe as it is written: for any architecture, with its placeholders still in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::fragment::Fragment;
use super::include::Included;
use super::resolved::Recipe;
use super::source_file::SourceFile;
use super::{overrides, validate};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;

pub const DEFAULT_FILE: &str = "ohpack.toml";
const DEFAULT_PREFIX: &str = "/openhands";

/// Its tables cannot be read until it is [resolved](Self::resolve).
#[derive(Clone, Debug)]
pub struct WrittenRecipe {
    pub name: String,
    /// `None` for a recipe that has no file.
    pub lock_file: Option<PathBuf>,
    prefix: ImagePath,
    fragments: Vec<Fragment>,
}

impl WrittenRecipe {
    /// Reads a recipe, or the `ohpack.toml` of a directory, and applies `KEY=VALUE` overrides.
    pub fn load(path: &Path, overrides: &[String]) -> Result<Self> {
        let path = if path.is_dir() { path.join(DEFAULT_FILE) } else { path.to_owned() };
        if !path.exists() {
            return Err(error!(NotFound, "there is no recipe at {}", path.display())
                .help("`ohpack init` writes one"));
        }

        let fragments = overrides::apply(SourceFile::read(&path)?, overrides)?;
        let recipe = Self::new(&path.file_stem().unwrap_or_default().to_string_lossy(), fragments)?;
        Ok(Self { lock_file: Some(path.with_extension("lock")), ..recipe })
    }

    /// `name` serves if the recipe gives none.
    pub fn from_source(name: &str, source: SourceFile) -> Result<Self> {
        Self::new(name, Included::gather(source, &[])?)
    }

    fn new(name: &str, fragments: Vec<Fragment>) -> Result<Self> {
        let given = fragments.iter().rev().find_map(|it| Some((it, it.document.prefix.as_ref()?)));
        let prefix = match given {
            Some((fragment, text)) => validate::prefix(text).map_err(fragment.blame("prefix"))?,
            None => ImagePath::new(DEFAULT_PREFIX),
        };
        let name =
            fragments.last().and_then(|own| own.document.name.clone()).unwrap_or(name.into());

        let recipe = Self { name, lock_file: None, prefix, fragments };
        recipe.resolve(Arch::host())?;
        Ok(recipe)
    }

    pub fn resolve(&self, arch: Arch) -> Result<Recipe> {
        Recipe::new(&self.name, &self.prefix, arch, &self.fragments)
    }

    /// The file that includes the others.
    pub fn own_file(&self) -> &Fragment {
        self.fragments.last().expect("a recipe has its own file")
    }

    /// Those of `[image]`, for what describes all architectures at once.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.fragments.iter().flat_map(|it| it.document.image.labels.clone()).collect()
    }
}
