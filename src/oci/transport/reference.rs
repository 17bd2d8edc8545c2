//! Image references, as skopeo spells them.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::layout::is_layout;
use crate::oci::image::Name;
use crate::support::error::{Error, Result, error};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageRef {
    Scratch,
    Registry(Name),
    Layout {
        path: PathBuf,
        tag: Option<String>,
    },
    OciArchive {
        path: PathBuf,
        tag: Option<String>,
    },
    DockerArchive {
        path: PathBuf,
        tag: Option<String>,
    },
    /// A name or an image ID.
    Daemon(String),
    Rootfs(PathBuf),
}

impl ImageRef {
    /// Parses a reference whose relative paths start at `directory`.
    pub fn parse_in(text: &str, directory: &Path) -> Result<Self> {
        let located = |rest: &str| match rest.split_once(':') {
            Some((path, tag)) if !directory.join(rest).exists() => {
                (directory.join(path), Some(tag.to_owned()).filter(|tag| !tag.is_empty()))
            }
            _ => (directory.join(rest), None),
        };

        let (transport, rest) = text.split_once(':').unwrap_or(("", text));
        let (path, tag) = located(rest);
        Ok(match transport {
            _ if text == "scratch" => Self::Scratch,
            "oci" | "oci-archive" | "docker-archive" | "docker-daemon" | "rootfs"
                if rest.is_empty() || rest.starts_with(':') =>
            {
                return Err(error!(Usage, "{text:?} names nothing after its transport"));
            }
            "oci" => Self::Layout { path, tag },
            "oci-archive" => Self::OciArchive { path, tag },
            "docker-archive" => Self::DockerArchive { path, tag },
            "docker-daemon" => Self::Daemon(rest.to_owned()),
            "rootfs" => Self::Rootfs(directory.join(rest)),
            "docker" if rest.starts_with("//") => Self::Registry(rest[2..].parse()?),
            _ => return Self::by_content(text, located(text)),
        })
    }

    /// Parses where to write. A path with no transport is a layout, or an archive if it ends in
    /// `.tar`.
    pub fn parse_output(text: &str) -> Result<Self> {
        let path = text.split(':').next().unwrap_or(text);
        if path.ends_with(".tar") {
            format!("docker-archive:{text}").parse()
        } else if looks_like_path(text) || is_layout(Path::new(path)) {
            format!("oci:{text}").parse()
        } else {
            match text.parse()? {
                // Such a name is that of one of Docker Hub's official images.
                Self::Registry(_) if !text.contains('/') => Err(error!(
                    Usage,
                    "write oci:{text} for a directory, or REGISTRY/{text} to push"
                )),
                reference => Ok(reference),
            }
        }
    }

    /// A directory that is no layout must be spelled as a path: `alpine:3` is in a registry even
    /// if there is a folder called `alpine`.
    fn by_content(text: &str, (path, tag): (PathBuf, Option<String>)) -> Result<Self> {
        let is_root = ["bin", "etc", "usr"].iter().any(|name| path.join(name).exists());
        if is_layout(&path) {
            Ok(Self::Layout { path, tag })
        } else if path.is_file() && path.extension().is_some_and(|end| end == "toml") {
            Err(error!(Usage, "{text} is a recipe; `ohpack build` makes an image of it"))
        } else if path.is_file() {
            Ok(Self::DockerArchive { path, tag })
        } else if path.is_dir() && tag.is_none() && (looks_like_path(text) || is_root) {
            Ok(Self::Rootfs(path))
        } else if looks_like_path(text) || path.extension().is_some_and(|end| end == "tar") {
            Err(error!(NotFound, "there is no image at {}", path.display()))
        } else {
            text.parse().map(Self::Registry)
        }
    }
}

fn looks_like_path(text: &str) -> bool {
    text.starts_with(['/', '.'])
}

impl FromStr for ImageRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_in(text, Path::new(""))
    }
}

impl Display for ImageRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (transport, path, tag) = match self {
            Self::Scratch => return formatter.write_str("scratch"),
            Self::Registry(name) => return name.fmt(formatter),
            Self::Daemon(name) => return write!(formatter, "docker-daemon:{name}"),
            Self::Rootfs(path) => ("rootfs", path, &None),
            Self::Layout { path, tag } => ("oci", path, tag),
            Self::OciArchive { path, tag } => ("oci-archive", path, tag),
            Self::DockerArchive { path, tag } => ("docker-archive", path, tag),
        };
        write!(formatter, "{transport}:{}", path.display())?;
        tag.as_ref().map_or(Ok(()), |tag| write!(formatter, ":{tag}"))
    }
}
