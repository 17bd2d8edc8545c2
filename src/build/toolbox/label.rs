//! What an image says about its toolbox, in one label of its config.
//!
//! Labels survive `docker save` and `FROM`, where annotations do not, and so do the diff IDs by
//! which this one names layers. It holds all that applying the toolbox to another base needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::distribution::Distribution;
use crate::oci::image::Config;
use crate::recipe::{Check, Exports, Fit, ImageSettings};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::versioned;

pub const LABEL: &str = "dev.ohpack.toolbox";
pub const LABEL_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub version: u32,
    #[serde(flatten)]
    pub spec: Spec,
    /// Our layers, lowest first.
    pub layers: Vec<LabelledLayer>,
    /// What the base's config held wherever we changed it, so that the toolbox can be taken off.
    #[serde(default)]
    pub replaced: Vec<Replacement>,
    /// Where the base's symlinks led the user's files, and the paths that the recipe asked for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub redirected: BTreeMap<ImagePath, ImagePath>,
    /// The first toolbox here had no base, so `/tmp` and the accounts are ours to supply.
    #[serde(default)]
    pub on_scratch: bool,
}

/// The part of a recipe that applies anew on each base.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub prefix: ImagePath,
    pub image: ImageSettings,
    pub fit: Fit,
    #[serde(default, skip_serializing_if = "Exports::is_empty")]
    pub exports: Exports,
    pub checks: Vec<Check>,
    /// Whether the prefix has a CA bundle to lend to `scratch`.
    #[serde(default)]
    pub has_ca_bundle: bool,
    /// Those of [`ASSUMED_COMMANDS`](super::ASSUMED_COMMANDS) that it has to lend.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lent_commands: Vec<String>,
    /// The prefix's best shell, for an account on a base without bash.
    pub shell: ImagePath,
    /// The paths that the recipe leaves to the base, besides those that every recipe does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmoved: Vec<String>,
    /// Where its Debian packages are from, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Distribution>,
    /// What its programs look for outside the prefix, and `ensure` does not name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expects: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelledLayer {
    pub name: String,
    pub role: Role,
    pub diff_id: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Holds the prefix and nothing else: the same blob on every base.
    Prefix,
    /// Accounts and directories that this base lacked, or the file for its login shells.
    Fit,
    /// The user's files outside the prefix.
    Outside,
}

/// One change to the inner `config` object. Null stands for a value that is not there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replacement {
    pub setting: String,
    /// The variable of `Env`, or the key of a setting that is a map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub was: Value,
    pub now: Value,
}

impl Label {
    /// `None` for an image without a toolbox.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        let Some(text) = config.label(LABEL) else { return Ok(None) };
        versioned::parse(text.as_bytes(), LABEL_VERSION, &format_args!("label {LABEL}")).map(Some)
    }

    /// [`read`](Self::read), for a job that needs a toolbox.
    pub fn require(config: &Config) -> Result<Self> {
        Self::read(config)?.ok_or_else(|| {
            error!(Image, "this image has no toolbox: its config lacks the label {LABEL}")
                .help("name an image that `ohpack build` made, without --prefix-at-root")
        })
    }

    pub fn layer(&self, diff_id: &Digest) -> Option<&LabelledLayer> {
        self.layers.iter().find(|layer| layer.diff_id == *diff_id)
    }
}
