//! All that a round has put under a final name, read and checked without ohpack's help.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::site::{BASES, Job, Round};
use crate::distribute::gateway::Request;
use crate::inspection::fixture::digest;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

/// The digest of each archive, and of each tag in a layout or the registry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs(BTreeMap<String, String>);

impl Outputs {
    /// Panics at a tag that lacks any of its blobs, and at a file that is not what its name says.
    pub fn of(round: &Round) -> Self {
        let mut outputs = Self::default();
        outputs.read_layout(&round.path("out/layout"));
        for archive in ["oci.tar", "docker.tar"] {
            let bytes = fs::read(round.path("out").join(archive));
            outputs.0.extend(bytes.map(|bytes| (archive.to_owned(), digest(bytes))));
        }
        for repository in round.repositories() {
            outputs.read_repository(round, repository);
        }

        assert_named_by_digest(&round.path("cache/v1/blobs"));
        assert_results_are_whole(&round.path("out/results"));
        if round.job == Job::Publish {
            outputs.assert_latest_came_last();
        }
        outputs
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn updated(&self, newer: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(newer.0.clone()).collect())
    }

    /// Each name is as it was, or as it will be.
    pub fn assert_between(&self, before: &Self, finished: &Self) {
        for name in self.0.keys().chain(finished.0.keys()) {
            let [now, was, will] = [self, before, finished].map(|outputs| outputs.0.get(name));
            assert!(now == was || now == will, "{name} is {now:?}, not {was:?} or {will:?}");
        }
    }

    fn read_layout(&mut self, layout: &Path) {
        if !layout.exists() {
            return;
        }
        let blobs = layout.join("blobs/sha256");
        assert_named_by_digest(&blobs);
        parse(&fs::read(layout.join("oci-layout")).unwrap());

        let index = parse(&fs::read(layout.join("index.json")).unwrap());
        let fetch = |_: &str, digest: &str| fs::read(blobs.join(&digest[7..])).ok();
        assert_whole(&index, &fetch);
        for entry in index["manifests"].as_array().unwrap() {
            let tag = text(&entry["annotations"]["org.opencontainers.image.ref.name"]);
            self.0.insert(format!("layout:{tag}"), text(&entry["digest"]).to_owned());
        }
    }

    fn read_repository(&mut self, round: &Round, repository: &str) {
        let wire = &round.site.wire;
        let _held = wire.plan();
        let fetch = |kind: &str, reference: &str| {
            let target = format!("/v2/{}/{repository}/{kind}/{reference}", round.name);
            let headers = vec![("accept".into(), MANIFEST_TYPES.into())];
            let request = Request { method: "GET".into(), target, headers, body: Vec::new() };
            let response = request.forward(&wire.registry.host);
            assert!(
                matches!(response.status, 200 | 404),
                "{}: {}",
                request.target,
                response.status
            );
            (response.status == 200).then_some(response.body)
        };

        let listed = fetch("tags", "list").map(|bytes| parse(&bytes)).unwrap_or_default();
        for tag in items(&listed["tags"]).map(text) {
            let root = fetch("manifests", tag).unwrap_or_else(|| panic!("{tag} is broken"));
            assert_whole(&parse(&root), &fetch);
            self.0.insert(format!("{repository}:{tag}"), digest(root));
        }
    }

    /// Whoever follows `latest` finds the commit's tag and the SBOM there already.
    fn assert_latest_came_last(&self) {
        let Some(latest) = self.0.get("app:latest") else { return };
        let is_commit = |(name, it): (&String, _)| name.starts_with("app:sha-") && it == latest;
        assert!(self.0.iter().any(is_commit), "{self:?}");
        assert!(self.0.contains_key(&format!("app:{}", latest.replace(':', "-"))), "{self:?}");
    }
}

pub fn assert_no_leftovers(round: &Round) {
    let paths = WalkDir::new(round.path("")).into_iter().flatten().map(DirEntry::into_path);
    let left: Vec<_> =
        paths.filter(|it| it.to_string_lossy().contains(".ohpack-partial")).collect();
    assert!(left.is_empty(), "the rerun left {left:?}");
}

/// All that an index or manifest leads to is there, with the right bytes.
fn assert_whole(document: &Value, fetch: &dyn Fn(&str, &str) -> Option<Vec<u8>>) {
    let get = |kind, descriptor: &Value| {
        let wanted = text(&descriptor["digest"]);
        let bytes = fetch(kind, wanted).unwrap_or_else(|| panic!("{wanted} is missing"));
        assert_eq!(digest(&bytes), wanted);
        bytes
    };
    for manifest in items(&document["manifests"]) {
        assert_whole(&parse(&get("manifests", manifest)), fetch);
    }
    for blob in items(&document["layers"]).chain(document.get("config")) {
        get("blobs", blob);
    }
}

fn assert_named_by_digest(directory: &Path) {
    for blob in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = format!("sha256:{}", blob.file_name().display());
        assert_eq!(digest(fs::read(blob.path()).unwrap()), name, "in {}", directory.display());
    }
}

fn assert_results_are_whole(file: &Path) {
    let Ok(results) = fs::read_to_string(file) else { return };
    let rows: Vec<Value> = results.lines().map(|line| parse(line.as_bytes())).collect();
    assert_eq!(rows.len(), BASES.len(), "{results}");
}

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
