//! What differs between two images, from the manifest down to a file's owner.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::compare::{Aspect, Change, side_by_side};
use super::files::Row;
use super::layer_diff::{self, LayerChange, Status};
use super::{Installed, ScannedImage};
use crate::oci::image::{Image, Opened};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::text;

#[derive(Serialize)]
pub struct Diff {
    pub before: Digest,
    pub after: Digest,
    pub identical: bool,
    /// Why the digests differ, in words.
    pub reasons: Vec<String>,
    /// The second image starts with all the layers of the first.
    pub extends_base: bool,
    /// No file of the first image is changed or missing in the second.
    pub base_unchanged: bool,
    pub manifest: Vec<Setting>,
    pub config: Vec<Setting>,
    pub layers: Vec<LayerChange>,
    pub packages: Vec<PackageChange>,
    pub files: Vec<FileChange>,
    /// Entries that differ in nothing but their modification time.
    pub times_only: usize,
}

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[derive(Serialize)]
pub struct PackageChange {
    pub name: String,
    pub ecosystem: String,
    pub toolbox: bool,
    pub change: Change,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Serialize)]
pub struct FileChange {
    pub path: ImagePath,
    pub change: Change,
    pub aspects: Vec<Aspect>,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

impl Diff {
    /// With `times`, a file whose time alone differs counts as changed.
    pub fn between(before: &ScannedImage, after: &ScannedImage, times: bool) -> Result<Self> {
        let (old, new) = (&before.image, &after.image);
        let mut files = file_changes(before, after);
        let times_only = files.iter().filter(|file| file.aspects == [Aspect::Time]).count();
        if !times {
            files.retain(|file| file.aspects != [Aspect::Time]);
            files.iter_mut().for_each(|file| file.aspects.retain(|it| *it != Aspect::Time));
        }

        let diff_ids = |image: &Image| image.layers.iter().map(|it| it.diff_id).collect::<Vec<_>>();
        let mut diff = Self {
            before: old.digest(),
            after: new.digest(),
            identical: old.digest() == new.digest(),
            reasons: Vec::new(),
            extends_base: diff_ids(new).starts_with(&diff_ids(old)),
            base_unchanged: files.iter().all(|file| file.change == Change::Added),
            manifest: settings(manifest_fields(old)?, manifest_fields(new)?),
            config: settings(config_fields(old), config_fields(new)),
            layers: layer_diff::between(before, after)?,
            packages: package_changes(before.packages().installed, after.packages().installed),
            files,
            times_only,
        };
        diff.reasons = diff.reasons(old, new);
        Ok(diff)
    }

    /// Two indexes may differ although the images that were chosen from them do not.
    pub fn compare_indexes(&mut self, old: &Opened, new: &Opened) {
        let digests = |opened: &Opened| match opened {
            Opened::Index { manifests, .. } => {
                let descriptors = manifests.iter().map(|it| &it.descriptor);
                let pairs = descriptors
                    .filter_map(|it| Some((it.platform.as_ref()?.to_string(), it.digest)));
                Some(pairs.collect::<BTreeSet<_>>())
            }
            _ => None,
        };
        let Some((before, after)) = digests(old).zip(digests(new)) else { return };
        if old.digest() == new.digest() {
            return;
        }

        let platforms: BTreeSet<_> = before.symmetric_difference(&after).map(|it| &it.0).collect();
        (self.before, self.after, self.identical) = (old.digest(), new.digest(), false);
        self.reasons.push(match platforms.is_empty() {
            true => "the indexes differ, though their images do not".into(),
            false => {
                format!("the indexes differ in {}; choose with --platform", text::list(platforms))
            }
        });
    }

    fn reasons(&self, old: &Image, new: &Image) -> Vec<String> {
        let mut reasons: Vec<String> = self.layers.iter().filter_map(LayerChange::reason).collect();
        let same_layers = self
            .layers
            .iter()
            .all(|layer| matches!(layer.status, Status::Same | Status::Recompressed));
        let same_config = old.config_blob.descriptor.digest == new.config_blob.descriptor.digest;

        if !self.config.is_empty() {
            reasons.push(format!("the config differs in {}", keys(&self.config)));
        } else if same_layers && !same_config {
            reasons.push("the config says the same in other bytes: spacing or order".to_owned());
        }
        if !self.manifest.is_empty() {
            reasons.push(format!("the manifest differs in {}", keys(&self.manifest)));
        }
        if reasons.is_empty() && !self.identical {
            reasons.push("the manifest says the same in other bytes: spacing or order".to_owned());
        }
        reasons
    }
}

fn keys(settings: &[Setting]) -> String {
    let stems = settings.iter().map(|setting| setting.key.splitn(3, '.').take(2));
    let stems = stems.map(|parts| parts.filter(|part| part.parse::<usize>().is_err()));
    text::join(stems.map(|parts| parts.collect::<Vec<_>>().join(".")).collect::<BTreeSet<_>>())
}

fn file_changes(before: &ScannedImage, after: &ScannedImage) -> Vec<FileChange> {
    let changes = side_by_side(&before.merged, &after.merged).filter_map(|(path, old, new)| {
        let aspects =
            old.zip(new).map(|(old, new)| before.facts(old).differences(after.facts(new)));
        (aspects != Some(Vec::new())).then(|| FileChange {
            path: path.clone(),
            change: Change::between(&old, &new),
            aspects: aspects.unwrap_or_default(),
            before: old.map(|entry| before.row(path, entry)),
            after: new.map(|entry| after.row(path, entry)),
        })
    });
    changes.collect()
}

fn package_changes(before: BTreeSet<Installed>, after: BTreeSet<Installed>) -> Vec<PackageChange> {
    let mut versions: BTreeMap<_, [Vec<String>; 2]> = BTreeMap::new();
    for (side, packages) in [before, after].into_iter().enumerate() {
        for Installed { name, version, ecosystem, toolbox } in packages {
            versions.entry((name, ecosystem, toolbox)).or_default()[side].push(version);
        }
    }

    let differing = versions.into_iter().filter(|(_, [before, after])| before != after);
    let changes = differing.map(|((name, ecosystem, toolbox), sides)| {
        let [before, after] = sides.map(|side| (!side.is_empty()).then(|| text::join(side)));
        let change = Change::between(&before, &after);
        PackageChange { name, ecosystem, toolbox, change, before, after }
    });
    changes.collect()
}

type Fields = BTreeMap<String, Value>;

fn settings(before: Fields, after: Fields) -> Vec<Setting> {
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let differing = keys.into_iter().filter(|key| before.get(*key) != after.get(*key));
    let setting = |key: &String| Setting {
        key: key.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    differing.map(setting).collect()
}

/// All but the layers, with each variable and each step of the history under a key of its own.
fn config_fields(image: &Image) -> Fields {
    let mut config = image.config.clone();
    config.set("rootfs", Value::Null);

    let env = config.env();
    let variables = env.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    config.set_setting("Env", json!(variables.collect::<BTreeMap<_, _>>()));

    let steps = config.get("history").as_array().cloned().unwrap_or_default();
    config.set("history", Value::Null);

    let mut fields = Fields::new();
    flatten("", config.to_json(), &mut fields);
    fields.extend((0..).map(|number| format!("history.{number}")).zip(steps));
    fields
}

/// All that does not follow from the config and the layers.
fn manifest_fields(image: &Image) -> Result<Fields> {
    let mut manifest: Map<_, _> =
        serde_json::from_slice(&image.manifest.read()?).unwrap_or_default();
    let layers = manifest.remove("layers").unwrap_or_default();
    let extras =
        |layer: &Value| json!({"annotations": layer["annotations"], "urls": layer["urls"]});
    let extras = (0..)
        .map(|number: usize| number.to_string())
        .zip(layers.as_array().into_iter().flatten().map(extras));
    manifest.insert("layers".into(), extras.collect::<Map<_, _>>().into());
    manifest.insert("config".into(), json!({"mediaType": image.config_blob.descriptor.media_type}));

    let mut fields = Fields::new();
    flatten("", manifest.into(), &mut fields);
    Ok(fields)
}

fn flatten(key: &str, value: Value, fields: &mut Fields) {
    match value {
        Value::Null => {}
        // Ports and volumes are keys whose values are empty objects.
        Value::Object(map) if !map.is_empty() || key.matches('.').count() < 2 => {
            for (name, inner) in map {
                flatten(format!("{key}.{name}").trim_start_matches('.'), inner, fields);
            }
        }
        leaf => drop(fields.insert(key.to_owned(), leaf)),
    }
}
