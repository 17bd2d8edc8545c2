//! The flags of every command that builds a recipe.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Context, environment, source_settings};
use crate::build::Builder;
use crate::oci::layer::{Compression, LayerWriter};
use crate::oci::transport::Transports;
use crate::recipe::WrittenRecipe;
use crate::recipe::lock::Policy;
use crate::support::error::{Result, error};

#[derive(Default, clap::Args)]
pub struct RecipeArgs {
    /// Override a value of the recipe, such as apt.suite=bookworm or git.0.ref=v2
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Fail unless the recipe's lock pins everything
    #[arg(long)]
    locked: bool,
    /// How new layers are compressed
    #[arg(long, value_parser = compression(), default_value = "gzip")]
    compression: Compression,
}

fn compression() -> impl TypedValueParser<Value = Compression> {
    let named = |name: String| if name == "zstd" { Compression::Zstd } else { Compression::Gzip };
    PossibleValuesParser::new(["gzip", "zstd"]).map(named)
}

impl RecipeArgs {
    pub fn load(&self, path: &Path) -> Result<WrittenRecipe> {
        WrittenRecipe::load(path, &self.overrides)
    }

    /// For an argument that names a recipe or an image. `None` for an image.
    pub fn load_unless_image(&self, toolbox: &str) -> Result<Option<WrittenRecipe>> {
        let path = Path::new(toolbox);
        if toolbox.to_lowercase().ends_with(".toml")
            || path.join(crate::recipe::DEFAULT_FILE).is_file()
        {
            return self.load(path).map(Some);
        }
        if !self.overrides.is_empty() || self.locked {
            return Err(error!(Usage, "--set and --locked are for a recipe, and this is an image"));
        }
        Ok(None)
    }

    pub fn builder(&self, context: &Context) -> Result<Builder> {
        let policy = if self.locked { Policy::Require } else { Policy::Prefer };
        builder(context.transports()?, self.compression, policy, context.offline)
    }
}

pub fn builder(
    transports: Transports,
    compression: Compression,
    policy: Policy,
    offline: bool,
) -> Result<Builder> {
    let mtime = environment::source_date()?.unwrap_or(0);
    let writer = LayerWriter { store: transports.store.clone(), compression, mtime };
    Ok(Builder { transports, writer, settings: source_settings::read(), policy, offline })
}
