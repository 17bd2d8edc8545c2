//! `inspect`, in words.

use std::io::{self, Write};

use serde_json::Value;

use super::table::Align::{Left, Right};
use super::table::{self, counted, shorten};
use crate::inspect::summary::{LayerSummary, Summary};
use crate::support::text::{self, size};

const WIDEST_VALUE: usize = 100;
const PACKAGES_NAMED: usize = 6;
const COPIES_NAMED: usize = 3;

pub fn write(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    table::write(out, "", [Left, Left], overview(summary))?;
    table::section(out, "Config", [Left, Left], settings(&summary.config["config"]))?;

    let header = ["#", "digest", "size", "unpacked", "files", "made by"].map(str::to_owned);
    let header = (!summary.layers.is_empty()).then_some(header);
    let layers = header.into_iter().chain(summary.layers.iter().flat_map(layer_rows));
    table::section(out, "Layers", [Right, Left, Right, Right, Right, Left], layers)?;

    let packages = summary.largest_packages.iter();
    let packages = packages.map(|it| [size(it.size), it.package.to_string()]);
    table::section(out, "Largest packages of the toolbox", [Right, Left], packages)?;

    let folders = summary.largest_folders.iter().map(|it| [size(it.size), it.path.to_string()]);
    table::section(out, "Largest folders, less those inside them", [Right, Left], folders)?;

    let largest = summary.largest.iter();
    let largest =
        largest.map(|it| [size(it.size), format!("layer {}", it.layer), it.path.to_string()]);
    table::section(out, "Largest files", [Right, Left, Left], largest)?;

    let wasted = summary.wasted.iter();
    let wasted =
        wasted.map(|it| [size(it.size), format!("{} layers", it.count), it.path.to_string()]);
    table::section(out, "Wasted: written again, or removed", [Right, Left, Left], wasted)?;

    let duplicates = summary.duplicates.iter().map(|group| {
        let copies = format!("{} copies", group.paths.len());
        [size(group.size), copies, text::list_first(COPIES_NAMED, &group.paths)]
    });
    let heading = format!("Duplicates: {} redundant", size(summary.duplicate_bytes));
    table::section(out, &heading, [Right, Left, Left], duplicates)
}

fn overview(summary: &Summary) -> impl Iterator<Item = [String; 2]> {
    let (layers, files) = (counted(summary.layers.len(), "layer"), counted(summary.files, "file"));
    let (packed, unpacked) = (size(summary.size), size(summary.unpacked_size));
    let (efficiency, wasted) = (100.0 * summary.efficiency, size(summary.wasted_bytes));
    let packages = counted(summary.packages.len(), "package");

    let is_stated = !summary.platform.architecture.is_empty();
    let platform = if is_stated { summary.platform.to_string() } else { "not stated".to_owned() };

    let Summary { toolbox, toolbox_version, toolbox_digest, .. } = summary;
    let toolbox = [toolbox.clone(), toolbox_version.clone(), toolbox_digest.map(String::from)];
    let toolbox: Vec<String> = toolbox.into_iter().flatten().collect();

    let facts = [
        ("Image", Some(summary.reference.clone())),
        ("Digest", Some(summary.digest.to_string())),
        ("Platform", Some(platform)),
        ("Created", summary.config["created"].as_str().map(str::to_owned)),
        ("Toolbox", summary.toolbox.as_ref().map(|_| toolbox.join(" "))),
        ("Size", Some(format!("{packed} in {layers}, {unpacked} unpacked"))),
        ("Contents", Some(format!("{files}, {packages}"))),
        ("Efficiency", Some(format!("{efficiency:.2}%, {wasted} wasted"))),
    ];
    facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]))
}

/// A line for each setting, and for each variable or label in one.
fn settings(config: &Value) -> Vec<[String; 2]> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut rows = Vec::new();
    for (key, value) in config.as_object().into_iter().flatten() {
        let lines: Vec<String> = match value {
            Value::Null | Value::Bool(false) => Vec::new(),
            Value::Array(pairs) if key == "Env" => pairs.iter().map(plain).collect(),
            Value::Object(map) if key == "Labels" => {
                map.iter().map(|(name, value)| format!("{name}={}", plain(value))).collect()
            }
            value => vec![plain(value)],
        };
        for (number, line) in lines.iter().filter(|line| !line.is_empty()).enumerate() {
            let key = if number == 0 { key.clone() } else { String::new() };
            rows.push([key, shorten(line, WIDEST_VALUE)]);
        }
    }
    rows
}

fn layer_rows(layer: &LayerSummary) -> Vec<[String; 6]> {
    let mut rows = vec![[
        layer.index.to_string(),
        layer.digest.short(),
        size(layer.size),
        size(layer.unpacked_size),
        layer.files.to_string(),
        shorten(layer.title(), WIDEST_VALUE),
    ]];
    if !layer.packages.is_empty() {
        let names: Vec<&String> = layer.packages.iter().map(|package| &package.name).collect();
        let mut row: [String; 6] = Default::default();
        row[5] = format!("packages: {}", text::list_first(PACKAGES_NAMED, &names));
        rows.push(row);
    }
    rows
}
