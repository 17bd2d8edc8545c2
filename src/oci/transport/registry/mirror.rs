//! Another registry that serves one registry's images.

use std::str::FromStr;

use crate::oci::image::{Name, Repository};
use crate::support::error::{Error, Result, error};

#[derive(Clone, Debug)]
pub struct Mirror {
    origin: String,
    registry: String,
    /// What the mirror puts before each path, with its slash.
    prefix: String,
}

impl Mirror {
    /// What this mirror calls `name`, if it mirrors that registry.
    pub fn name_for(&self, name: &Name) -> Option<Name> {
        let path = format!("{}{}", self.prefix, name.repository.path);
        let repository = Repository { registry: self.registry.clone(), path };
        (name.repository.registry == self.origin).then(|| Name { repository, ..name.clone() })
    }
}

/// `REGISTRY=HOST[/PATH]`. Without the first part it mirrors Docker Hub, as in Docker's settings.
impl FromStr for Mirror {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const SAMPLE: &str = "a/b";
        let below = |place: &str| {
            let place = place.trim().trim_start_matches("https://").trim_end_matches('/');
            let repository = format!("{place}/{SAMPLE}").parse::<Name>().ok()?.repository;
            let prefix = repository.path.strip_suffix(SAMPLE)?.to_owned();
            // A word that is no host would be read as a path on Docker Hub.
            (prefix.trim_end_matches('/') != place).then_some((repository.registry, prefix))
        };
        let (origin, mirror) = match text.split_once('=') {
            Some((origin, mirror)) => (below(origin).filter(|(_, path)| path.is_empty()), mirror),
            None => (Some((SAMPLE.parse::<Name>()?.repository.registry, String::new())), text),
        };
        let ((origin, _), (registry, prefix)) = origin.zip(below(mirror)).ok_or_else(|| {
            error!(Usage, "a mirror is [REGISTRY=]HOST[/PATH], with no login and no http://")
        })?;
        Ok(Self { origin, registry, prefix })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_serves_one_registry_and_by_default_docker_hub() {
        let mirrored = |mirror: &str, name: &str| {
            let mirror: Mirror = mirror.parse().unwrap();
            mirror.name_for(&name.parse().unwrap()).map(|name| name.to_string())
        };
        assert_eq!(mirrored("https://m.test/", "alpine:3").unwrap(), "m.test/library/alpine:3");
        assert_eq!(mirrored("r.test=m.test/up", "r.test/a:1").unwrap(), "m.test/up/a:1");
        assert_eq!(mirrored("m.test", "r.test/a:1"), None);
        for wrong in ["", "mirror", "r.test/a=m.test", "r.test=", "http://m.test", "a:b@m.test"] {
            assert!(wrong.parse::<Mirror>().is_err(), "{wrong}");
        }
    }
}
