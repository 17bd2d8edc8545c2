//! Self-contained pages. A page is fixed markup and script around one block of JSON, and the script
//! only ever puts that data into text nodes, so nothing from an image can become markup.

mod file_table;

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::inspect::ScannedImage;
use crate::inspect::results::Results;
use crate::inspect::summary::Summary;
use crate::support::error::{Result, error};
use crate::support::staging;
use file_table::FileTable;

const STYLE: &str = include_str!("page.css");

const IMAGE_SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("treemap.js"),
    include_str!("files.js"),
    include_str!("image.js"),
);
const RESULTS_SCRIPT: &str = concat!(include_str!("elements.js"), include_str!("results.js"));

pub fn of_image(scanned: &ScannedImage, summary: &Summary) -> String {
    #[derive(Serialize)]
    struct Data<'a> {
        summary: &'a Summary,
        files: FileTable,
    }

    let data = Data { summary, files: FileTable::of(scanned, &summary.packages) };
    page(include_str!("image.html"), IMAGE_SCRIPT, &data)
}

pub fn of_results(results: &Results) -> String {
    page(include_str!("results.html"), RESULTS_SCRIPT, results)
}

/// Replaces only a page, so that a mistake in the arguments cannot cost an image or its results.
pub fn save(path: &Path, page: &str) -> Result<()> {
    let real = path.canonicalize().unwrap_or(path.to_owned());
    if real.symlink_metadata().is_ok() && !is_page(&real)? {
        return Err(error!(Conflict, "{} exists and is not a page", path.display())
            .help("give --html another name, such as report.html"));
    }
    staging::write(&real, page)
}

fn is_page(path: &Path) -> Result<bool> {
    const DOCTYPE: &[u8] = b"<!doctype html";
    if !path.is_file() {
        return Ok(false);
    }
    let mut head = Vec::new();
    fs_err::File::open(path)?.take(DOCTYPE.len() as u64).read_to_end(&mut head)?;
    let starts_as_one = head.is_empty() || head.eq_ignore_ascii_case(DOCTYPE);
    Ok(starts_as_one || path.extension().is_some_and(|end| end == "html"))
}

/// The policy lets this one script run, and lets nothing load.
fn page(body: &str, script: &str, data: &impl Serialize) -> String {
    let data = serde_json::to_string(data).expect("reports are plain data").replace('<', "\\u003c");
    let hash = BASE64_STANDARD.encode(Sha256::digest(script));
    let policy =
        format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'");
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>ohpack</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
{body}<script id="data" type="application/json">{data}</script>
<script>{script}</script>
</body>
</html>
"#
    )
}
