//! The main job: from a recipe to a toolbox, and from that to an image on a base.

mod assemble;
mod commands;
mod conditions;
pub mod delivery;
mod environments;
mod exclusions;
mod exports;
mod layers;
mod materials;
pub mod overlay;
mod packaged;
mod plan;
pub mod publish;
mod reuse;
pub mod sbom;
mod spec;
mod split;
mod summary;
pub mod toolbox;
mod verbatim;

use std::path::{Path, PathBuf};

pub use summary::Summary;

use crate::build::toolbox::{Toolbox, expected};
use crate::oci::image::{Artifact, Image};
use crate::oci::layer::LayerWriter;
use crate::oci::transport::{ImageRef, Transports};
use crate::recipe::lock::moves::{self, Move};
use crate::recipe::lock::{Lock, Pins, Policy};
use crate::recipe::{Recipe, WrittenRecipe};
use crate::source::{self, Fetcher, Settings};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::{progress, staging};
use plan::Plan;

#[derive(Clone)]
pub struct Builder {
    pub transports: Transports,
    pub writer: LayerWriter,
    pub settings: Settings,
    pub policy: Policy,
    pub offline: bool,
}

pub struct Built {
    pub artifact: Artifact,
    /// One for each image of the artifact.
    pub platforms: Vec<BuiltPlatform>,
}

pub struct BuiltPlatform {
    /// The layers that were not in the cache.
    pub written: Vec<Digest>,
    /// What was done to fit the base.
    pub notes: Vec<String>,
}

pub struct Locked {
    pub path: PathBuf,
    pub lock: Lock,
    pub moves: Vec<Move>,
}

impl Builder {
    pub fn toolbox(&self, recipe: &WrittenRecipe, arch: Arch) -> Result<Toolbox> {
        self.toolbox_with(&recipe.resolve(arch)?, self.fetcher(&self.pins(recipe, &[arch])?, arch))
    }

    /// `base` stands in for the recipe's. With no architectures, it is the host's.
    pub fn build(
        &self,
        recipe: &WrittenRecipe,
        base: Option<&ImageRef>,
        arches: &[Arch],
    ) -> Result<Built> {
        let arches = distinct(arches);
        let pins = self.pins(recipe, &arches)?;
        let (mut images, mut platforms) = (Vec::new(), Vec::new());
        for arch in arches {
            let (recipe, fetcher) = (&recipe.resolve(arch)?, self.fetcher(&pins, arch));
            let base = match base {
                Some(base) => self.transports.image(base, Some(&arch.platform()))?,
                None => open_base(recipe, fetcher)?,
            };

            let toolbox = self.toolbox_with(recipe, fetcher)?;
            let applied = toolbox.apply_to(&base, &self.writer)?;
            applied.warnings.iter().for_each(progress::warn);
            if !base.layers.is_empty() {
                let lacking = expected::warning(&toolbox.spec, &applied.image, &self.writer.store)?;
                lacking.iter().for_each(progress::warn);
            }
            images.push(applied.image);

            let fresh = toolbox.layers.iter().filter(|it| !it.cached).map(|it| it.layer.digest());
            platforms.push(BuiltPlatform {
                written: fresh.chain(applied.written).collect(),
                notes: applied.notes,
            });
        }
        Ok(Built { artifact: Artifact::new(images), platforms })
    }

    /// Pins all that a build would resolve, for `arches` and for those that the lock has already.
    /// The `updated` packages do not keep their pins.
    pub fn write_lock(
        &self,
        recipe: &WrittenRecipe,
        arches: &[Arch],
        updated: &[String],
    ) -> Result<Locked> {
        let path =
            recipe.lock_file.clone().ok_or_else(|| error!(Usage, "this recipe has no file"))?;
        let pins = self.pins(recipe, arches)?.updating(updated)?;
        let earlier = Lock::read(&path).unwrap_or_default();

        let all: Vec<Arch> = earlier.platform.keys().chain(arches).copied().collect();
        for arch in distinct(&all) {
            let (recipe, fetcher) = (&recipe.resolve(arch)?, self.fetcher(&pins, arch));
            open_base(recipe, fetcher)?;
            Plan::resolve(recipe, fetcher)?;
        }
        let lock = pins.used();
        staging::write(&path, lock.to_toml())?;
        Ok(Locked { path, moves: moves::between(&earlier, &lock), lock })
    }

    /// Fails now if the lock must have these platforms, and does not.
    pub fn check_lock(&self, recipe: &WrittenRecipe, arches: &[Arch]) -> Result<()> {
        match self.policy {
            Policy::Require => self.pins(recipe, arches).map(drop),
            _ => Ok(()),
        }
    }

    fn toolbox_with(&self, recipe: &Recipe, fetcher: Fetcher) -> Result<Toolbox> {
        let plan = Plan::resolve(recipe, fetcher)?;
        fetcher.pins.check_all_used(fetcher.arch)?;
        reuse::toolbox(&plan, fetcher, &self.writer)
    }

    fn pins(&self, recipe: &WrittenRecipe, arches: &[Arch]) -> Result<Pins> {
        let store = &self.transports.store;
        let pins = Pins::open(recipe.lock_file.clone(), self.policy, self.offline, store)?;
        pins.check_platforms(arches).map(|()| pins)
    }

    fn fetcher<'a>(&'a self, pins: &'a Pins, arch: Arch) -> Fetcher<'a> {
        let Self { transports, settings, offline, .. } = self;
        Fetcher { transports, settings, pins, arch, offline: *offline }
    }
}

fn open_base(recipe: &Recipe, fetcher: Fetcher) -> Result<Image> {
    match recipe.last(|document| document.base.as_ref()) {
        Some((fragment, base)) => source::image::open(fetcher, "base", base, fragment.directory())
            .map_err(fragment.blame("base")),
        None => source::image::open(fetcher, "base", "scratch", Path::new("")),
    }
}

/// In one order, so that the order of `--platform` does not change the digest.
fn distinct(arches: &[Arch]) -> Vec<Arch> {
    let wanted =
        |arch: &Arch| arches.contains(arch) || (arches.is_empty() && *arch == Arch::host());
    Arch::ALL.into_iter().filter(wanted).collect()
}
