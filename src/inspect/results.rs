//! Reading the JSON Lines that `overlay --results` writes.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::build::overlay::{Identity, read_results};
use crate::support::error::{Result, error};

const TAR_HEADER: u64 = 512;
const TAR_MAGIC: usize = 257;

#[derive(Serialize)]
pub struct Results {
    pub name: String,
    pub succeeded: usize,
    /// In a dry run.
    pub planned: usize,
    pub failed: usize,
    /// More than one means that the fleet is not alike.
    pub toolboxes: BTreeSet<Identity>,
    pub results: Vec<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub base: String,
    pub image: Option<String>,
    pub digest: Option<String>,
    pub error: Option<Value>,
    /// The status, the notes, and whatever a later format adds.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Outcome {
    fn toolbox(&self) -> Option<Identity> {
        Identity::deserialize(self.rest.get("toolbox")?).ok()
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let listed = self.rest.get("warnings").and_then(Value::as_array);
        listed.into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn failure(&self) -> Option<&str> {
        let error = self.error.as_ref()?;
        Some(error["message"].as_str().or(error.as_str()).unwrap_or("failed"))
    }
}

impl Results {
    /// `None` unless `path` is a file of results, and so no image.
    pub fn recognise(path: &Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let mut head = Vec::new();
        fs_err::File::open(path)?.take(TAR_HEADER).read_to_end(&mut head)?;
        let is_tar = head.get(TAR_MAGIC..).is_some_and(|it| it.starts_with(b"ustar"));
        let is_json = encoding_rs::UTF_8.decode(&head).0.trim_start().starts_with(['{', '[']);
        if (is_tar || !is_json) && path.extension().is_none_or(|extension| extension != "jsonl") {
            return Ok(None);
        }
        Self::of(path.display().to_string(), read_results(path)?).map(Some)
    }

    /// A later line about a base replaces an earlier one, as when the files of two runs are joined.
    fn of(name: String, rows: Vec<Value>) -> Result<Self> {
        let mut results: Vec<Outcome> = Vec::new();
        let mut places = HashMap::new();
        for (number, row) in (1..).zip(rows) {
            let outcome: Outcome = serde_json::from_value(row).map_err(|fault| {
                error!(Syntax, "{name}: result {number} is malformed").caused_by(fault)
            })?;
            match *places.entry(outcome.base.clone()).or_insert(results.len()) {
                place if place < results.len() => results[place] = outcome,
                _ => results.push(outcome),
            }
        }

        let failed = results.iter().filter(|outcome| outcome.error.is_some()).count();
        let is_planned = |it: &&Outcome| it.rest.get("status").is_some_and(|it| it == "planned");
        let planned = results.iter().filter(is_planned).count();
        Ok(Self {
            name,
            succeeded: results.len().saturating_sub(failed + planned),
            planned,
            failed,
            toolboxes: results.iter().filter_map(Outcome::toolbox).collect(),
            results,
        })
    }
}
