//! A built toolbox: its layers, what an image records about it, and applying it to a base.

mod accounts;
mod additions;
mod apply;
mod configure;
mod distribution;
pub mod expected;
pub mod exports;
mod fit;
mod label;
mod outside;

pub use distribution::Distribution;
pub use fit::stand_in;
pub use label::{LABEL, Label, LabelledLayer, Role, Spec};

use crate::oci::image::{Image, Layer};
use crate::recipe::FitTime;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::store::Store;
use crate::support::tree::Tree;

/// Where a prefix keeps the certificates that stand in for a base's.
pub const CA_BUNDLE: &str = "etc/ssl/certs/ca-certificates.crt";

/// Programs run these by their paths, from places that no build can rewrite.
pub const ASSUMED_COMMANDS: [&str; 3] = ["/bin/sh", "/usr/bin/env", "/usr/bin/which"];

#[derive(Clone)]
pub struct Toolbox {
    pub spec: Spec,
    pub arch: Arch,
    /// The prefix, lowest layer first.
    pub layers: Vec<PrefixLayer>,
    /// The user's files outside the prefix, at the paths that the recipe gave.
    pub outside: Tree,
}

#[derive(Clone)]
pub struct PrefixLayer {
    pub name: String,
    pub layer: Layer,
    /// False if this command had to write it.
    pub cached: bool,
}

impl Toolbox {
    /// The toolbox that a built image carries. Its prefix layers are not read.
    pub fn from_image(image: &Image, store: &Store) -> Result<Self> {
        let label = Label::require(&image.config)?;
        let platform = image.platform();
        let arch =
            platform.arch().ok_or_else(|| error!(Platform, "no toolbox runs on {platform}"))?;

        let mut toolbox =
            Self { spec: label.spec, arch, layers: Vec::new(), outside: Tree::default() };
        for LabelledLayer { name, role, diff_id } in label.layers {
            let found = image.layers.iter().rfind(|layer| layer.diff_id == diff_id);
            let layer = found.cloned().ok_or_else(|| {
                error!(Image, "the toolbox's layer {name} ({diff_id}) is no longer in the image")
                    .help("the image was flattened; use its recipe, or the image that ohpack built")
            })?;
            match role {
                Role::Prefix => toolbox.layers.push(PrefixLayer { name, layer, cached: true }),
                Role::Outside => {
                    toolbox.outside = outside::recover(&layer, &label.redirected, store)?
                }
                Role::Fit => {}
            }
        }
        Ok(toolbox)
    }

    /// Whether applying it to a base needs the base's files, and not only its config.
    pub fn reads_base(&self) -> bool {
        let Spec { fit, prefix, .. } = &self.spec;
        let fits_at_build = fit.when == FitTime::Build && !fit.asks_for_nothing();
        fits_at_build || !self.outside.is_empty() || !prefix.parent().is_root()
    }
}
