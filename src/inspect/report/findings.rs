//! The short reports, in words: `why`, `verify`, and an overlay's results.

use std::io::{self, Write};

use super::table::Align::Left;
use super::table::{self, counted, shorten};
use crate::inspect::results::Results;
use crate::inspect::verify::Verification;
use crate::inspect::why::{Link, Why};
use crate::support::record::Reason;
use crate::support::text;

const WIDEST_STEP: usize = 200;

pub fn why(out: &mut dyn Write, why: &Why) -> io::Result<()> {
    let Why { path, layer, package, history, .. } = why;
    let title = shorten(layer.title(), WIDEST_STEP);
    let events = history.iter().map(|event| format!("{:?} in layer {}", event.change, event.layer));

    let facts = [
        ("Path", Some(path.to_string())),
        ("Link to", why.file.target.clone()),
        ("Layer", Some(format!("{} ({}) {title}", layer.index, layer.digest.short()))),
        ("Package", package.as_ref().map(ToString::to_string)),
        ("History", (history.len() > 1).then(|| text::join(events).to_lowercase())),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    table::write(out, "", [Left; 2], facts)?;

    table::section(out, "Chain", [Left; 3], why.chain.iter().flat_map(steps))?;
    let patches =
        why.patches.iter().map(|it| [it.what.clone(), format!("{} -> {}", it.from, it.to)]);
    table::section(out, "Patched", [Left; 2], patches)
}

/// Read downwards, the lines make one sentence.
fn steps(Link { path, package, reason }: &Link) -> Vec<[String; 3]> {
    let package = package.as_ref().map(|it| format!("{} {}", it.name, it.version));
    let step =
        |verb: &str| [verb.to_owned(), path.to_string(), package.clone().unwrap_or_default()];
    match reason {
        Reason::Requested { line } => {
            let line = line.strip_prefix("the recipe: ").unwrap_or(line).to_owned();
            vec![["the recipe has".to_owned(), line, String::new()], step("which brings")]
        }
        Reason::Needed { .. } => vec![step("which needs")],
        Reason::Loaded { .. } => vec![step("which loads")],
        Reason::Interpreter { .. } => vec![step("which is run by")],
        Reason::Named { .. } => vec![step("which names")],
        Reason::Linked { .. } => vec![step("which links to")],
        Reason::Companion { .. } => vec![step("which comes with")],
    }
}

pub fn verification(out: &mut dyn Write, verification: &Verification) -> io::Result<()> {
    let images = verification.images.iter().map(|image| {
        let outcome = if image.ok { "ok" } else { "FAILED" };
        let prefix = if image.prefix_checked { " and the prefix's ELF files" } else { "" };
        let checked = format!("{}{prefix}", counted(image.layers, "layer"));
        [outcome.to_owned(), image.platform.to_string(), image.digest.to_string(), checked]
    });
    table::write(out, "", [Left; 4], images)?;

    let problems = verification.problems.iter().map(|problem| [problem.to_string()]);
    table::section(out, "Problems", [Left], problems)
}

pub fn results(out: &mut dyn Write, results: &Results) -> io::Result<()> {
    let Results { succeeded, planned, failed, toolboxes, results, .. } = results;
    let planned = if *planned > 0 { format!("{planned} planned, ") } else { String::new() };
    let bases = counted(results.len(), "base");
    writeln!(out, "{bases}: {planned}{succeeded} succeeded, {failed} failed")?;
    table::section(out, "Toolbox", [Left], toolboxes.iter().map(|it| [it.to_string()]))?;

    let warnings = results
        .iter()
        .flat_map(|it| it.warnings().map(|warning| [it.base.clone(), warning.to_owned()]));
    table::section(out, "Warnings", [Left; 2], warnings)?;

    let failures =
        results.iter().filter_map(|it| Some([it.base.clone(), it.failure()?.to_owned()]));
    table::section(out, "Failed", [Left; 2], failures)
}
