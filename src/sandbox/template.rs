//! What a sandbox is made from: a recipe, built in or not, or an image.

use std::path::Path;

use crate::build::Builder;
use crate::oci::image::Image;
use crate::oci::transport::ImageRef;
use crate::recipe::{DEFAULT_FILE, WrittenRecipe, builtin};
use crate::support::error::{Result, error};
use crate::support::platform::Platform;
use crate::support::text;

pub enum Template {
    Recipe(WrittenRecipe),
    Image(ImageRef),
}

impl Template {
    pub fn built_in_names() -> Vec<&'static str> {
        builtin::names("templates")
    }

    /// For a command line, where a bare word such as `alpine` is an image in a registry.
    pub fn or_image(text: &str) -> Result<Self> {
        Self::recipe(text, Path::new("")).unwrap_or_else(|| text.parse().map(Self::Image))
    }

    /// Relative paths start at `directory`. A bare word is always a built-in template, so that a
    /// misspelt one does not fetch a stranger's image.
    pub fn parse(text: &str, directory: &Path) -> Result<Self> {
        if let Some(recipe) = Self::recipe(text, directory) {
            return recipe;
        }
        if directory.join(text).exists() || text.contains([':', '/', '@']) {
            return ImageRef::parse_in(text, directory).map(Self::Image);
        }

        let names = Self::built_in_names();
        let fix = match text::nearest(text, names.iter().copied()) {
            Some(nearest) => format!("did you mean {nearest}?"),
            None => format!("use {}, a recipe's path, or an image with its tag", text::list(names)),
        };
        Err(error!(NotFound, "there is no template called {text:?}").help(fix))
    }

    /// Without a platform, the host's.
    pub fn image(&self, builder: &Builder, platform: Option<&Platform>) -> Result<Image> {
        match self {
            Self::Image(reference) => builder.transports.image(reference, platform),
            Self::Recipe(recipe) => {
                let arch = platform.map(|platform| platform.to_string().parse()).transpose()?;
                Ok(builder.build(recipe, None, arch.as_slice())?.artifact.images.remove(0))
            }
        }
    }

    fn recipe(text: &str, directory: &Path) -> Option<Result<Self>> {
        let path = directory.join(text);
        let recipe = match builtin::template(text) {
            Some(source) => WrittenRecipe::from_source(text, source),
            None if text.ends_with(".toml") || path.join(DEFAULT_FILE).is_file() => {
                WrittenRecipe::load(&path, &[])
            }
            None => return None,
        };
        Some(recipe.map(Self::Recipe))
    }
}
