//! The result of `ohpack check`, as a table and as JUnit XML.

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::{Access, AccessKind, Finding, Group, Report, Status};
use crate::inspect::report::table;
use crate::support::text::{printable, printable_lines};

const MAX_NAME_WIDTH: usize = 40;

pub fn table(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let names: Vec<String> = report
        .results
        .iter()
        .map(|one| table::shorten(&printable(&one.name), MAX_NAME_WIDTH))
        .collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);

    for (finding, name) in report.results.iter().zip(names) {
        let status = match finding.status {
            Status::Pass => "pass",
            Status::Warn => "warn",
            Status::Skip => "skip",
            Status::Fail => "FAIL",
        };
        let detail = printable_lines(&finding.detail).replace('\n', "\n               | ");
        let row = format!("{status}  {:5}  {name:width$}  {detail}", group(finding));
        writeln!(out, "{}", row.trim_end())?;
    }

    if let Some(accesses) = &report.trace {
        trace(accesses, out)?;
    }

    let Report { name, platform, engine, .. } = report;
    let subject = format!("{name} ({platform}, {engine})");
    writeln!(out, "\n{}: {}", printable(&subject), report.summary())
}

fn trace(accesses: &[Access], out: &mut dyn Write) -> io::Result<()> {
    if accesses.is_empty() {
        return writeln!(out, "\nNo bundled program missed a file, or took one from the base.");
    }
    for of_program in accesses.chunk_by(|a, b| a.program == b.program) {
        writeln!(out, "\n{}", printable(&of_program[0].program.to_string()))?;
        for Access { kind, path, lines, .. } in of_program {
            let verb = match kind {
                AccessKind::Missed => "missed",
                AccessKind::FromBase => "took from the base",
            };
            writeln!(out, "  {verb} {}", printable(&path.to_string()))?;
            lines.iter().try_for_each(|line| writeln!(out, "      {}", printable(line)))?;
        }
    }
    Ok(())
}

pub fn junit(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let suite = xml(&format!("{} {}", report.name, report.platform));
    let counts = format!(
        r#"tests="{}" failures="{}" errors="0" skipped="{}" time="{}""#,
        report.results.len(),
        report.count(Status::Fail),
        report.count(Status::Skip),
        seconds(report.results.iter().map(|finding| finding.duration_ms).sum()),
    );
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites>\n  <testsuite name=\"{suite}\" {counts}>")?;

    for finding in &report.results {
        let (name, detail) = (xml(&finding.name), xml(&finding.detail));
        let headline = detail.lines().next().unwrap_or_default();
        let body = match finding.status {
            Status::Pass => format!("<system-out>{detail}</system-out>"),
            Status::Warn => format!("<system-err>warning: {detail}</system-err>"),
            Status::Skip => format!(r#"<skipped message="{headline}"/>"#),
            Status::Fail => format!(r#"<failure message="{headline}">{detail}</failure>"#),
        };
        let (group, time) = (group(finding), seconds(finding.duration_ms));
        writeln!(out, r#"    <testcase classname="{group}" name="{name}" time="{time}">"#)?;
        writeln!(out, "      {body}\n    </testcase>")?;
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}

fn group(finding: &Finding) -> &'static str {
    match finding.group {
        Group::Fit => "fit",
        Group::Check => "check",
    }
}

/// XML cannot hold control characters or these two, even escaped.
fn xml(text: &str) -> String {
    escape(printable_lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
