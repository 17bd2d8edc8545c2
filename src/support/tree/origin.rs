//! Where an entry came from.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Package(Package),
    /// A line of the recipe, or ohpack itself, in words that hold no path of the host.
    Named(String),
}

impl Origin {
    pub fn named(name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self::Named(name.into()))
    }

    pub fn package(&self) -> Option<&Package> {
        match self {
            Self::Package(package) => Some(package),
            Self::Named(_) => None,
        }
    }
}

impl Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Package(package) => write!(formatter, "{} {}", package.name, package.version),
            Self::Named(name) => formatter.write_str(name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Deb,
    Conda,
    Pypi,
    Git,
    Oci,
    Npm,
    Download,
}

/// A package as images record it. Its fields are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    /// For a repository its commit, and for an image its digest.
    pub version: String,
    pub ecosystem: Ecosystem,
    /// The distribution (`debian`, `ubuntu`) or the conda channel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arch: Option<String>,
    /// The source package, or the location of a repository or image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// Of the archive that was downloaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

impl Package {
    pub fn new(ecosystem: Ecosystem, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            ecosystem,
            namespace: None,
            arch: None,
            source: None,
            source_version: None,
            license: None,
            digest: None,
        }
    }
}

impl From<Package> for Arc<Origin> {
    fn from(package: Package) -> Self {
        Arc::new(Origin::Package(package))
    }
}

/// A Python package's name as PEP 503 compares it.
pub fn distribution_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The path in one line of a Python package's `RECORD`.
pub fn recorded_path(line: &str) -> &str {
    line.rsplitn(3, ',').last().unwrap_or_default().trim_matches('"')
}
