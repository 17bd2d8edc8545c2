//! The results file: JSON Lines that shards can share, and that are read however they were saved.

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Deserializer, Value};

use super::outcome::{Outcome, Status};
use crate::support::error::{Result, error};
use crate::support::staging::StagedFile;
use crate::support::{progress, text};

/// Opened before the work, so that a bad path costs nothing, and named after it, so that the
/// file is never half a run's.
pub struct ResultsFile<'a> {
    path: &'a Path,
    staged: StagedFile,
}

impl<'a> ResultsFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            let path = path.display();
            return Err(error!(Usage, "--results needs a file, and {path} is not one")
                .help("--json prints the results to stdout"));
        }
        Ok(Self { path, staged: StagedFile::beside(path)? })
    }

    /// Writes a line for each of the `listed` bases that this run or another shard has done.
    pub fn finish(mut self, outcomes: &[Outcome], listed: &[String]) -> Result<()> {
        let _turn = (outcomes.len() < listed.len()).then(|| self.lock()).transpose()?;
        let mut earlier = self.earlier();
        let ours: HashMap<&str, &Outcome> = outcomes.iter().map(|it| (&*it.base, it)).collect();

        let mut lines = BufWriter::new(&mut self.staged);
        let mut seen = HashSet::new();
        for base in listed.iter().filter(|base| seen.insert(*base)) {
            let line = match (ours.get(&**base), earlier.remove(base)) {
                (Some(outcome), earlier) => line_for(outcome, earlier),
                (None, Some(line)) => line,
                (None, None) => continue,
            };
            writeln!(lines, "{line}")?;
        }
        lines.flush()?;
        drop(lines);

        if !earlier.is_empty() {
            let (path, count) = (self.path.display(), earlier.len());
            progress::warn(format_args!(
                "{path} is replaced, and loses its lines for bases that are not in this list: {count}"
            ));
        }
        self.staged.publish(self.path).map(drop)
    }

    /// On a file of its own, because the results are replaced, and NFS locks no directory.
    fn lock(&self) -> Result<std::fs::File> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let path = self.path.with_file_name(format!(".{name}.lock"));
        let file = fs_err::OpenOptions::new().append(true).create(true).open(path)?.into_file();
        file.lock()?;
        Ok(file)
    }

    /// The line that the file has for each base.
    fn earlier(&self) -> HashMap<String, Value> {
        if !self.path.exists() {
            return HashMap::new();
        }
        let rows = read_results(self.path).unwrap_or_else(|failure| {
            progress::warn(format_args!("{failure}; it is replaced"));
            Vec::new()
        });
        let line = |row: Value| (row["base"].as_str().unwrap_or_default().into(), row);
        rows.into_iter().map(line).collect()
    }
}

/// An image that was not written again was not checked again, so its warnings stand.
fn line_for(outcome: &Outcome, earlier: Option<Value>) -> Value {
    let mut line = serde_json::to_value(outcome).expect("results are plain data");
    let earlier = earlier.filter(|it| it["digest"] == line["digest"] && it["warnings"].is_array());
    if let Some(mut earlier) = earlier.filter(|_| outcome.status == Status::Unchanged) {
        line["warnings"] = earlier["warnings"].take();
    }
    line
}

/// Each object that has a `base`: from lines, from a list, or from what `--json` printed.
pub fn read_results(path: &Path) -> Result<Vec<Value>> {
    // Files that were joined end to end have a byte order mark at each seam.
    let text = text::read(path)?.replace('\u{feff}', "");
    let name = path.display();
    let no_result = |line: usize| {
        error!(Syntax, "{name}, line {line}, is no result")
            .help("name an image, or a file that `ohpack overlay --results` wrote")
    };

    let mut values = Deserializer::from_str(&text).into_iter::<Value>();
    let mut rows = Vec::new();
    while let Some(value) = values.next() {
        let found = match value {
            Ok(Value::Array(found)) => found,
            Ok(mut value) => match value.get_mut("results").map(Value::take) {
                Some(Value::Array(found)) => found,
                _ => vec![value],
            },
            Err(fault) if fault.is_eof() => {
                progress::warn(format_args!("{name} ends in the middle of line {}", fault.line()));
                break;
            }
            Err(fault) => return Err(no_result(fault.line()).caused_by(fault)),
        };
        if !found.iter().all(|row| row["base"].is_string()) {
            return Err(no_result(text[..values.byte_offset()].lines().count()));
        }
        rows.extend(found);
    }
    Ok(rows)
}
