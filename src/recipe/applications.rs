//! The tables that bring one application each. These comments become the JSON Schema's too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::platform::Arch;

/// A Python application in an environment of its own, as `uv tool install` makes one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PythonApp {
    /// Its environment is `@PREFIX@/venvs/NAME`.
    pub name: String,
    /// As under `[python]`. The first is the application, and the rest go with it.
    #[serde(default)]
    pub packages: Vec<String>,
    /// A uv project to build from its `uv.lock`, in place of `packages`.
    pub project: Option<String>,
    /// Such as `3.12`. The toolbox's own Python if left out.
    pub python: Option<String>,
    /// The application's own commands if left out.
    pub commands: Option<Vec<String>>,
}

/// The files of one wheel, without Python or dependencies: for a native program published as one.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wheel {
    /// A requirement, such as `ruff==0.14.0`.
    pub package: String,
    /// The folder for what would go in `site-packages`. The wheel's scripts go in its `bin`.
    pub to: String,
    /// Paths below `to`, to link into `@PREFIX@/bin`.
    #[serde(default)]
    pub commands: Vec<String>,
}

/// npm's packages, in `@PREFIX@/npm/node_modules`. None of their scripts is run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Npm {
    /// `NAME`, `NAME@VERSION`, or the URL of a tarball.
    pub packages: Vec<String>,
    /// `false` leaves Node.js out, for packages whose commands are native programs.
    pub node: Option<bool>,
}

/// A file, tar or zip from the web. Its ELF files are bundled like any other.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    /// For the lock and the SBOM. The last part of `to` if left out.
    pub name: Option<String>,
    /// For the SBOM. The file's digest if left out.
    pub version: Option<String>,
    pub url: ByArch,
    /// `ohpack lock` pins it if it is left out.
    pub sha256: Option<ByArch>,
    /// The folder for an archive's contents. For a plain file its path, or its folder if there
    /// are `commands` or a trailing slash.
    pub to: String,
    /// Paths below `to`, to link into `@PREFIX@/bin`.
    #[serde(default)]
    pub commands: Vec<String>,
    /// Whether it is an archive. If left out, it is if it has `strip`, or a tar's or a zip's name.
    pub unpack: Option<bool>,
    /// How many leading folders to drop from each name in an archive.
    #[serde(default)]
    pub strip: usize,
}

/// One text, or one each for `amd64` and `arm64`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or one each for `amd64` and `arm64`")]
pub enum ByArch {
    Same(String),
    Each(#[schemars(with = "BTreeMap<String, String>")] BTreeMap<Arch, String>),
}

impl ByArch {
    pub fn get(&self, arch: Arch) -> Option<&str> {
        match self {
            Self::Same(text) => Some(text),
            Self::Each(texts) => texts.get(&arch).map(String::as_str),
        }
    }
}

impl Download {
    pub fn name(&self) -> &str {
        let last = self.to.trim_end_matches('/').rsplit('/').next();
        self.name.as_deref().or(last).unwrap_or_default()
    }
}
