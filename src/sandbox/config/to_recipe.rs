//! The recipe that says what a `sandbox_config` says.

use std::path::Path;

use toml_edit::{Array, value};

use super::SandboxConfig;
use crate::sandbox::template::Template;
use crate::support::error::Result;

impl SandboxConfig {
    /// The text of a recipe that is to be written to `file`.
    pub fn to_recipe(&self, file: &Path, suite: &str) -> Result<String> {
        let directory = file.parent().unwrap_or(Path::new(""));
        let (seconds, memory) = (self.timeout.as_secs_f64(), self.memory_mb);
        let mut text = format!(
            "# Limits are no part of an image. Give them when it runs:\n\
             #   ohpack run IMAGE --timeout {seconds} --memory {memory}\n\
             schema = 1\n{}\n",
            self.foundation(directory)?
        );

        let is_built_in = Template::built_in_names().contains(&self.template.as_str());
        if is_built_in {
            text += &format!("\n[apt]\nsuite = {}\n", value(suite));
        }
        if !self.dependencies.is_empty() {
            text += &format!("\n[python]\npackages = {}\n", Array::from_iter(&self.dependencies));
        }
        Ok(text)
    }

    /// The line that names the template. Its path is absolute if it would not lead there otherwise.
    fn foundation(&self, directory: &Path) -> Result<String> {
        let absolute = |directory: &Path| std::path::absolute(directory.join("."));
        let is_beside = absolute(directory)? == absolute(self.directory())?;
        let moved = Self { file: std::path::absolute(&self.file)?, ..self.clone() };

        moved.with_template(|template| match template {
            Template::Image(_) if is_beside => Ok(format!("base = {}", value(&self.template))),
            Template::Image(image) => Ok(format!("base = {}", value(image.to_string()))),
            Template::Recipe(recipe) => {
                let file = Some(recipe.own_file()).filter(|top| top.source.directory.is_some());
                let file = file.filter(|_| !(is_beside && self.template.ends_with(".toml")));
                let name = file.map_or(&self.template, |top| &top.source.name);
                Ok(format!("tools = {}", Array::from_iter([name])))
            }
        })
    }
}
