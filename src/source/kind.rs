//! What holds for a kind of source, whichever table of whichever recipe asks for it.

use std::process::Command;

use serde::Serialize;

use super::environment::Environment;
use super::fetcher::Fetcher;
use super::pinned::{Provided, Source};
use super::settings::Settings;
use crate::recipe::Recipe;
use crate::support::error::{ErrorKind, Result};
use crate::support::program;
use crate::support::tree::{Ecosystem, Package};

/// A source whose packages go into the prefix whole.
pub type EnvironmentSource = dyn Source<Output = Vec<Environment>>;
pub type EnvironmentSources = Vec<Box<EnvironmentSource>>;

/// The definition that offers the libraries which others' native code assumes.
pub const NATIVE_LIBRARIES: &str = "native-libraries";

pub struct Kind {
    pub ecosystem: Ecosystem,
    /// How the SBOM names a package of that ecosystem.
    pub purl: fn(&Package) -> Purl,
    /// The built-in definitions that its tables stand on.
    pub tools: fn(&Recipe) -> Vec<&'static str>,
    /// A source for each of its tables that is installed as an environment.
    pub environments: fn(Fetcher, &Recipe, &Provided) -> Result<EnvironmentSources>,
    pub readiness: fn(&Settings) -> Vec<Readiness>,
}

impl Kind {
    /// One that needs nothing, and has no environments.
    pub const fn new(ecosystem: Ecosystem, purl: fn(&Package) -> Purl) -> Self {
        Self {
            ecosystem,
            purl,
            tools: |_| Vec::new(),
            environments: |_, _, _| Ok(Vec::new()),
            readiness: |_| Vec::new(),
        }
    }
}

/// The parts of a package URL but its version, not yet encoded.
pub struct Purl {
    /// The type, any namespace, and the name.
    pub path: Vec<String>,
    pub qualifiers: Vec<(&'static str, String)>,
}

impl Purl {
    pub fn new(kind: &str, name: &str) -> Self {
        Self { path: vec![kind.into(), name.into()], qualifiers: Vec::new() }
    }

    pub fn within(mut self, namespace: &str) -> Self {
        self.path.insert(1, namespace.into());
        self
    }

    pub fn with(mut self, key: &'static str, value: Option<String>) -> Self {
        self.qualifiers.extend(value.map(|value| (key, value)));
        self
    }
}

/// Whether this host can use one kind of source.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Readiness {
    /// As `conda` or `apt trixie`.
    pub name: String,
    /// What was found, or what is wrong, in a few words.
    pub status: String,
    /// The command that makes it usable. `None` if it is.
    pub fix: Option<String>,
}

impl Readiness {
    /// For a source that needs only `program`, which the command `install` installs.
    pub fn of_program(name: &str, program: &str, install: &str) -> Self {
        let (status, fix) = match program::output(Command::new(program).arg("--version"), install) {
            Ok(said) => {
                let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
                let version = said.split_whitespace().find(is_version).unwrap_or("is installed");
                (format!("{program} {version}"), None)
            }
            Err(fault) if fault.kind() == ErrorKind::MissingProgram => {
                (format!("{program} is not installed"), Some(install.into()))
            }
            Err(_) => (format!("{program} does not start"), Some(install.into())),
        };
        Self { name: name.into(), status, fix }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_is_missing_or_broken_comes_with_its_fix() {
        let of = |program| Readiness::of_program("kind", program, "get it");
        assert_eq!(of("no-such-program").status, "no-such-program is not installed");
        assert_eq!(of("false").status, "false does not start");
        assert_eq!([of("false").fix, of("true").fix], [Some("get it".into()), None]);
    }
}
