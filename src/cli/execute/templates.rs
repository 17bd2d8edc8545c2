//! Getting a template's image, by building it if it is a recipe.

use crate::cli::Context;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::image::Image;
use crate::sandbox::Template;
use crate::support::error::Result;
use crate::support::platform::Platform;

pub fn resolver(
    context: &Context,
    platform: Option<Platform>,
) -> Result<impl Fn(&Template) -> Result<Image> + Send + Sync + use<>> {
    let builder = RecipeArgs::default().builder(context)?;
    Ok(move |template: &Template| template.image(&builder, platform.as_ref()))
}
