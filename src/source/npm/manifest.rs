//! What we use of a `package.json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::text;
use crate::support::tree::Entry;

/// Most fields have had several shapes over the years, so they are read when they are needed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub name: String,
    license: Value,
    bin: Value,
    scripts: Value,
    #[serde(flatten)]
    pub platforms: Platforms,
}

/// Each is a name or a list of them, in which `!name` rules one out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Platforms {
    os: Value,
    cpu: Value,
    libc: Value,
}

impl Manifest {
    pub fn among(entries: &[(ImagePath, Entry)]) -> Result<Self> {
        let found = entries.iter().find(|(path, _)| *path == ImagePath::new("package.json"));
        let content = found.and_then(|(_, entry)| entry.content());
        let content = content.ok_or_else(|| error!(Source, "it has no package.json"))?;
        serde_json::from_str(&text::decode(&content.bytes()?)?)
            .map_err(|fault| error!(Source, "its package.json is malformed").caused_by(fault))
    }

    pub fn license(&self) -> Option<String> {
        self.license.as_str().or(self.license["type"].as_str()).map(str::to_owned)
    }

    pub fn has_install_script(&self) -> bool {
        ["preinstall", "install", "postinstall"].iter().any(|name| self.scripts[name].is_string())
    }

    /// Each one's name and file. As npm does, this keeps both inside their folders.
    pub fn commands(&self) -> BTreeMap<Vec<u8>, ImagePath> {
        let pairs = match &self.bin {
            Value::Object(files) => files.iter().collect(),
            file => vec![(&self.name, file)],
        };
        let command = |(name, file): (&String, &Value)| {
            let name = Some(ImagePath::new(name)).filter(|name| !name.is_root())?;
            Some((name.name().to_vec(), ImagePath::new(file.as_str()?)))
        };
        pairs.into_iter().filter_map(command).collect()
    }
}

impl Platforms {
    pub fn include(&self, arch: Arch) -> bool {
        allows(&self.os, "linux") && allows(&self.cpu, cpu(arch)) && allows(&self.libc, "glibc")
    }
}

/// As Node.js names it.
pub fn cpu(arch: Arch) -> &'static str {
    match arch {
        Arch::Amd64 => "x64",
        Arch::Arm64 => "arm64",
    }
}

fn allows(field: &Value, ours: &str) -> bool {
    let listed = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
    let (refused, named): (Vec<&str>, Vec<&str>) =
        listed.iter().filter_map(Value::as_str).partition(|name| name.starts_with('!'));
    !refused.iter().any(|name| name[1..] == *ours)
        && (named.is_empty() || named.contains(&ours) || named.contains(&"any"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_for_the_platforms_that_it_names_and_does_not_rule_out() {
        for (json, is_for_arm64) in [
            ("{}", true),
            (r#"{"os": "linux", "cpu": ["x64", "arm64"]}"#, true),
            (r#"{"os": ["!win32"], "cpu": ["any"]}"#, true),
            (r#"{"cpu": ["!arm64"]}"#, false),
            (r#"{"os": ["linux"], "libc": ["musl"]}"#, false),
        ] {
            let manifest: Manifest = serde_json::from_str(json).unwrap();
            assert_eq!(manifest.platforms.include(Arch::Arm64), is_for_arm64, "{json}");
        }
    }

    #[test]
    fn a_command_cannot_lie_outside_its_folder() {
        let manifest: Manifest = serde_json::from_str(r#"{"bin": {"../../sh": "../x"}}"#).unwrap();
        assert_eq!(manifest.commands(), [(b"sh".to_vec(), ImagePath::new("/x"))].into());
    }
}
