//! The template that names each result after its base.

use std::path::Path;
use std::str::FromStr;

use crate::oci::image::Name;
use crate::oci::transport::ImageRef;
use crate::support::error::{Error, Result, error};

#[derive(Clone, Debug)]
pub struct Template(String);

impl Template {
    pub fn target(&self, base: &ImageRef) -> Result<ImageRef> {
        ImageRef::parse_output(&self.fill(&Parts::of(base)))
    }

    pub fn is_in_registry(&self) -> bool {
        matches!(self.target(&ImageRef::Scratch), Ok(ImageRef::Registry(_)))
    }

    fn fill(&self, Parts { host, repo, tag }: &Parts) -> String {
        let name = repo.rsplit('/').next().unwrap_or(repo);
        let values = [("{host}", &**host), ("{repo}", repo), ("{name}", name), ("{tag}", tag)];
        values.iter().fold(self.0.clone(), |text, (key, value)| text.replace(key, value))
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let template = Self(text.to_owned());
        let sample = template.fill(&Parts::local(Path::new("base"), None));
        if sample.contains(['{', '}']) {
            return Err(error!(
                Usage,
                "the placeholders are {{repo}}, {{name}}, {{tag}} and {{host}}"
            ));
        }
        if text.starts_with('/') {
            return Err(error!(
                Usage,
                "the registry's name is missing before the /; for a directory, write oci:{text}"
            ));
        }
        match ImageRef::parse_output(&sample)? {
            ImageRef::Registry(Name { digest: Some(_), .. }) => {
                Err(error!(Usage, "a result is named by a tag: its digest is not known beforehand"))
            }
            ImageRef::Scratch | ImageRef::Rootfs(_) => {
                Err(error!(Usage, "an image cannot be written there"))
            }
            _ => Ok(template),
        }
    }
}

struct Parts {
    host: String,
    repo: String,
    tag: String,
}

impl Parts {
    fn of(base: &ImageRef) -> Self {
        let named = |text: &str| text.parse().ok().map(|name| Self::named(&name));
        match base {
            ImageRef::Registry(name) => Self::named(name),
            ImageRef::Daemon(name) => named(name).unwrap_or(Self::local(Path::new(name), None)),
            ImageRef::Scratch => Self::local(Path::new("scratch"), None),
            ImageRef::Rootfs(path) => Self::local(path, None),
            ImageRef::Layout { path, tag }
            | ImageRef::OciArchive { path, tag }
            | ImageRef::DockerArchive { path, tag } => {
                let whole_name = tag.as_deref().filter(|tag| !Name::is_valid_tag(tag));
                whole_name.and_then(named).unwrap_or(Self::local(path, tag.as_deref()))
            }
        }
    }

    fn named(Name { repository, tag, digest }: &Name) -> Self {
        let of_digest = || digest.map(|digest| format!("sha256-{}", digest.short()));
        Self {
            host: slug(&repository.registry),
            repo: repository.short_path().to_owned(),
            tag: tag.clone().or_else(of_digest).unwrap_or_default(),
        }
    }

    /// An image in a file or directory goes by that file's name.
    fn local(path: &Path, tag: Option<&str>) -> Self {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let tag = tag.unwrap_or("latest");
        Self {
            host: "local".into(),
            repo: slug(file.split(".tar").next().unwrap_or_default()),
            tag: if Name::is_valid_tag(tag) { tag.to_owned() } else { slug(tag) },
        }
    }
}

/// Fit for a part of a repository's path.
fn slug(text: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
    let words: Vec<&str> = text.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_base_fills_the_template() {
        let template: Template = "r.test/{host}/{repo}:{name}-{tag}".parse().unwrap();
        let by_digest = format!("a.test/x@sha256:{}", "ab".repeat(32));
        for (base, target) in [
            ("a.test:5000/team/app:1.0", "r.test/a.test-5000/team/app:app-1.0"),
            (&by_digest, "r.test/a.test/x:x-sha256-abababababab"),
            ("oci:some/My Layout:V2", "r.test/local/my-layout:my-layout-V2"),
            ("docker-archive:saved.tar.gz", "r.test/local/saved:saved-latest"),
            ("docker-archive:all.tar:a.test/x:3", "r.test/a.test/x:x-3"),
        ] {
            assert_eq!(template.target(&base.parse().unwrap()).unwrap().to_string(), target);
        }
    }
}
