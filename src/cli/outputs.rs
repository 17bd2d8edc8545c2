//! The flags that say where a built image goes.

use std::fmt::{self, Display};
use std::path::PathBuf;

use crate::build::delivery::Prefix;
use crate::oci::image::{Artifact, Name};
use crate::oci::layer::LayerWriter;
use crate::oci::transport::{ImageRef, Transports};
use crate::support::error::{Context, Result, error};

#[derive(clap::Args)]
pub struct Outputs {
    /// Write the image to oci:DIR, oci-archive:FILE, docker-archive:FILE or a registry's NAME; or
    /// only the prefix's contents, to dir:DIR, tar:FILE or squashfs:FILE
    #[arg(short, long = "output", value_name = "REF", value_parser = Output::parse)]
    outputs: Vec<Output>,
    /// A name for the image, in archives and for --push and --load
    #[arg(short, long = "tag", value_name = "NAME")]
    tags: Vec<Name>,
    /// Push the image under each --tag
    #[arg(long, requires = "tags")]
    push: bool,
    /// Load the image into Docker, under each --tag or else the recipe's name
    #[arg(long)]
    load: bool,
    /// Make an image whose root is the prefix, for an image volume
    #[arg(long, conflicts_with = "base")]
    prefix_at_root: bool,
}

#[derive(Clone)]
enum Output {
    Image(ImageRef),
    Prefix(Format, PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Directory,
    Tar,
    Squashfs,
}

const FORMATS: [(&str, Format); 3] =
    [("dir:", Format::Directory), ("tar:", Format::Tar), ("squashfs:", Format::Squashfs)];

impl Output {
    fn parse(text: &str) -> Result<Self> {
        match FORMATS.iter().find_map(|(name, format)| Some((*format, text.strip_prefix(name)?))) {
            Some((_, "")) => Err(error!(Usage, "{text:?} names nothing after its format")),
            Some((format, path)) => Ok(Self::Prefix(format, path.into())),
            None => ImageRef::parse_output(text).map(Self::Image),
        }
    }
}

impl Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Image(reference) => reference.fmt(formatter),
            Self::Prefix(format, path) => {
                let name = FORMATS.iter().find(|it| it.1 == *format).map_or("", |it| it.0);
                write!(formatter, "{name}{}", path.display())
            }
        }
    }
}

impl Outputs {
    pub fn is_nowhere(&self) -> bool {
        self.outputs.is_empty() && !self.push && !self.load
    }

    /// Asked before the work.
    pub fn check_platforms(&self, count: usize) -> Result<()> {
        match self.outputs.iter().find(|it| matches!(it, Output::Prefix(..))) {
            Some(output) if count > 1 => Err(error!(Usage, "{output} holds one platform")
                .help("build for one --platform at a time")),
            _ => Ok(()),
        }
    }

    /// What is to be written of a build.
    pub fn shape(&self, built: Artifact, writer: &LayerWriter) -> Result<Artifact> {
        if !self.prefix_at_root {
            return Ok(built);
        }
        let at_root =
            built.images.iter().map(|it| Prefix::of_image(it, &writer.store)?.to_image(writer));
        at_root.collect::<Result<_>>().map(Artifact::new)
    }

    /// Returns the references under which the image can now be found.
    pub fn write(
        &self,
        artifact: &Artifact,
        recipe_name: &str,
        transports: &Transports,
        writer: &LayerWriter,
    ) -> Result<Vec<String>> {
        let mut written = Vec::new();
        let pushes = self.tags.iter().filter(|_| self.push).cloned().map(ImageRef::Registry);
        for to in self.outputs.iter().cloned().chain(pushes.map(Output::Image)) {
            match &to {
                Output::Image(reference) => transports.write(artifact, reference, &self.tags)?,
                Output::Prefix(format, path) => {
                    let prefix = Prefix::of_image(&artifact.images[0], &writer.store)?;
                    let outcome = match format {
                        Format::Directory => prefix.write_directory(path, &writer.store),
                        Format::Tar => prefix.write_tar(path, writer),
                        Format::Squashfs => prefix.write_squashfs(path, writer),
                    };
                    outcome.context(|| &to)?;
                }
            }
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
