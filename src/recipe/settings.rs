//! The parts of a recipe that an image carries with it. Their JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How containers of the image start. What is left out stays as the base has it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    /// Setting it clears the base's `cmd`, as in a Dockerfile. `[]` removes the base's entrypoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entrypoint: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cmd: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Who runs: `name`, `uid` or `uid:gid`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// TCP ports to expose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// Where the prefix's `bin` goes on `PATH`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathPlace>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PathPlace {
    /// The base's programs win, and the toolbox fills the gaps.
    #[default]
    Last,
    First,
    None,
}

/// A command that must work in the finished image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The program and its arguments, run without a shell and without the image's entrypoint.
    pub run: Vec<String>,
    /// Text that its stdout or stderr must contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<String>,
    /// In seconds; 60 if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
}

/// An account to create where the base has none of that name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    pub name: String,
    /// 1000 if left out. If the base has given it to someone else, the next free one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The uid if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    /// `/home/NAME` if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// The first of `/bin/bash`, the prefix's `bash` and its `sh` that exists, if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FitTime {
    /// In a layer of its own, for which the base is read.
    #[default]
    Build,
    /// By the entrypoint, in the running container. The base is not read.
    Start,
}

/// All that a recipe asks for outside the prefix, its own files aside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fit {
    pub when: FitTime,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Account>,
    /// A directory that the account owns, unless the base has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// `/tmp`, or programs such as `/bin/sh`, to supply where the base lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ensure: Vec<String>,
}

impl Fit {
    pub fn asks_for_nothing(&self) -> bool {
        self.user.is_none() && self.workspace.is_none() && self.ensure.is_empty()
    }
}

/// The commands that are to be found by plain name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exports {
    /// Before the base's.
    pub own: BTreeSet<String>,
    /// Only where the base lacks them.
    pub missing: BTreeSet<String>,
}

impl Exports {
    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.missing)
    }
}
