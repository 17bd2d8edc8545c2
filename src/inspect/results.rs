//! Reading the JSON Lines that `overlay --results` writes.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::support::error::{Result, error};
use crate::support::{progress, text};

#[derive(Serialize)]
pub struct Results {
    pub name: String,
    pub succeeded: usize,
    /// In a dry run.
    pub planned: usize,
    pub failed: usize,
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
        fs_err::File::open(path)?.take(2).read_to_end(&mut head)?;
        if head != b"{\"" && path.extension().is_none_or(|extension| extension != "jsonl") {
            return Ok(None);
        }
        Self::parse(path.display().to_string(), &text::read(path)?).map(Some)
    }

    /// A later line about a base replaces an earlier one, as when the files of two runs are joined.
    fn parse(name: String, text: &str) -> Result<Self> {
        let mut results: Vec<Outcome> = Vec::new();
        let mut places = HashMap::new();

        let lines = (1..).zip(text.split_inclusive('\n'));
        for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
            let outcome: Outcome = match serde_json::from_str(line) {
                Ok(outcome) => outcome,
                Err(fault) if fault.is_eof() && !line.ends_with('\n') => {
                    progress::warn(format_args!("{name} ends in the middle of line {number}"));
                    break;
                }
                Err(fault) => {
                    return Err(error!(Syntax, "{name}, line {number}, is no result")
                        .caused_by(fault)
                        .help("name an image, or a file that `ohpack overlay --results` wrote"));
                }
            };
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
            results,
        })
    }
}
