//! The flags that say where a built image goes.

use crate::oci::image::{Artifact, Name};
use crate::oci::transport::{ImageRef, Transports};
use crate::support::error::{Result, error};

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the image here: oci:DIR, oci-archive:FILE, docker-archive:FILE, or a registry's NAME
    #[arg(short, long = "output", value_name = "REF", value_parser = ImageRef::parse_output)]
    outputs: Vec<ImageRef>,
    /// A name for the image, in archives and for --push and --load
    #[arg(short, long = "tag", value_name = "NAME")]
    tags: Vec<Name>,
    /// Push the image under each --tag
    #[arg(long, requires = "tags")]
    push: bool,
    /// Load the image into Docker, under each --tag or else the recipe's name
    #[arg(long)]
    load: bool,
}

impl Outputs {
    pub fn is_nowhere(&self) -> bool {
        self.outputs.is_empty() && !self.push && !self.load
    }

    /// Returns the references under which the image can now be found.
    pub fn write(
        &self,
        artifact: &Artifact,
        recipe_name: &str,
        transports: &Transports,
    ) -> Result<Vec<String>> {
        let mut written = Vec::new();
        let pushes = self.tags.iter().filter(|_| self.push).cloned().map(ImageRef::Registry);
        for to in self.outputs.iter().cloned().chain(pushes) {
            transports.write(artifact, &to, &self.tags)?;
            written.push(to.to_string());
        }

        if self.load {
            let names =
                if self.tags.is_empty() { &vec![default_name(recipe_name)?] } else { &self.tags };
            transports.load(artifact, names)?;
            written.extend(names.iter().map(|name| format!("docker-daemon:{name}")));
        }
        Ok(written)
    }
}

fn default_name(recipe_name: &str) -> Result<Name> {
    recipe_name.parse().map_err(|_| {
        error!(Usage, "the recipe's name {recipe_name:?} cannot name an image")
            .help("give it one with --tag")
    })
}
