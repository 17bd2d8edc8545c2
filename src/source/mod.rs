//! Sources: each turns a table of the recipe into pins, and pins into a tree.
//!
//! A kind of source is a folder that implements [`Source`], and a line in [`KINDS`].

pub mod apt;
mod archive;
mod conda;
mod download;
mod environment;
mod fetcher;
pub mod files;
pub mod git;
pub mod image;
mod interpreter;
mod kind;
mod netrc;
mod npm;
mod on_disk;
mod pinned;
pub mod python;
pub mod settings;

use std::collections::HashSet;

pub use environment::Environment;
pub use fetcher::Fetcher;
pub use interpreter::Interpreter;
pub use kind::{EnvironmentSource, Purl, Readiness};
pub use pinned::{Pinned, Provided};
pub use settings::Settings;

use crate::recipe::Recipe;
use crate::recipe::lock::Pin;
use crate::support::error::{Result, error};
use crate::support::tree::Package;
use kind::Kind;
use pinned::Source;

/// In the order in which they are resolved and installed: each may stand on those before it.
const KINDS: &[Kind] =
    &[apt::KIND, conda::KIND, python::KIND, npm::KIND, download::KIND, git::KIND, image::KIND];

/// What a recipe's tables of packages resolved to.
pub struct Packages {
    /// Bundled only as far as they are reached.
    pub apt: Vec<Pin>,
    pub environments: Vec<Pinned<EnvironmentSource>>,
    pub provided: Provided,
}

pub fn resolve_packages(fetcher: Fetcher, recipe: &Recipe) -> Result<Packages> {
    let mut provided = Provided::default();
    let apt = Pinned::resolve(Box::new(apt::Apt::of(recipe)), fetcher)?;
    apt.source.provide(&apt.pins, &mut provided);
    provided.all_pythons.extend(provided.python.clone());

    let (mut environments, mut tables) = (Vec::new(), HashSet::new());
    for kind in KINDS {
        for source in (kind.environments)(fetcher, recipe, &provided)? {
            let table = source.request().table;
            if !tables.insert(table.clone()) {
                return Err(
                    error!(Recipe, "the recipe has {table} twice").help("give each its own name")
                );
            }
            let pinned = Pinned::resolve(source, fetcher)?;
            pinned.source.provide(&pinned.pins, &mut provided);
            environments.push(pinned);
        }
    }
    Ok(Packages { apt: apt.pins, environments, provided })
}

/// The built-in definitions that the recipe's tables stand on.
pub fn implied_tools(recipe: &Recipe) -> Vec<&'static str> {
    KINDS.iter().flat_map(|kind| (kind.tools)(recipe)).collect()
}

/// How the SBOM names a package.
pub fn purl(package: &Package) -> Purl {
    let kind = KINDS.iter().find(|kind| kind.ecosystem == package.ecosystem);
    kind.map_or_else(|| Purl::new("generic", &package.name), |kind| (kind.purl)(package))
}

/// Whether this host can use each kind of source. Nothing is asked of the network.
pub fn readiness(settings: &Settings) -> Vec<Readiness> {
    KINDS.iter().flat_map(|kind| (kind.readiness)(settings)).collect()
}
