//! `diff`, in words.

use std::io::{self, Write};

use serde_json::Value;

use super::table::Align::{Left, Right};
use super::table::{self, counted, shorten};
use crate::inspect::compare::{Aspect, Change};
use crate::inspect::diff::{Diff, FileChange, PackageChange, Setting};
use crate::inspect::files::{FileType, Row};
use crate::inspect::layer_diff::{LayerChange, Status};
use crate::support::text::{self, size};

const WIDEST_VALUE: usize = 80;

/// Unless `all`, a directory that came or went whole takes one line.
pub fn write(out: &mut dyn Write, diff: &Diff, all: bool) -> io::Result<()> {
    if diff.identical {
        return writeln!(out, "The images are identical: {}", diff.after);
    }
    writeln!(out, "A  {}\nB  {}\n\n{}", diff.before, diff.after, conclusion(diff))?;

    let reasons = diff.reasons.iter().map(|reason| [reason.clone()]);
    table::section(out, "Why the digests differ", [Left], reasons)?;
    table::section(out, "Manifest", [Left; 3], diff.manifest.iter().map(setting))?;
    table::section(out, "Config", [Left; 3], diff.config.iter().map(setting))?;
    table::section(out, "Layers", [Left, Right, Left, Right, Left], diff.layers.iter().map(layer))?;
    table::section(out, "Packages", [Left; 4], diff.packages.iter().map(package))?;
    table::section(out, "Files", [Left; 3], files(&diff.files, all))
}

fn conclusion(diff: &Diff) -> String {
    let count = |change| diff.files.iter().filter(|file| file.change == change).count();
    let [added, changed, removed] = [Change::Added, Change::Changed, Change::Removed].map(count);
    let mut lines = vec![format!("Paths: {added} added, {changed} changed, {removed} removed.")];

    let on_top = diff.layers.iter().filter(|layer| layer.status == Status::Added).count();
    if diff.extends_base && on_top > 0 {
        let fate = match diff.base_unchanged {
            true => "nothing of the base changed".to_owned(),
            false => format!("they alter {} of the base", counted(changed + removed, "path")),
        };
        lines.insert(0, format!("B is A with {} on top, and {fate}.", counted(on_top, "layer")));
    }
    if diff.times_only > 0 {
        lines.push(format!("Only the time differs in {}.", counted(diff.times_only, "path")));
    }
    lines.join("\n")
}

fn transition(before: Option<String>, after: Option<String>) -> String {
    [before, after].into_iter().flatten().collect::<Vec<_>>().join(" -> ")
}

/// Long values are shown from just before the place where they part.
fn setting(Setting { key, before, after }: &Setting) -> [String; 3] {
    let sides = [before, after].map(|side| side.as_ref().map(Value::to_string));
    let [old, new] = sides.each_ref().map(|side| side.as_deref().unwrap_or_default().chars());
    let shared = old.zip(new).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(WIDEST_VALUE / 2);

    let shown = |value: String| {
        let rest: String = value.chars().skip(skipped).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, shorten(&rest, WIDEST_VALUE))
    };
    let [old, new] = sides.map(|side| side.map(shown));
    [Change::between(before, after).sign().into(), key.clone(), transition(old, new)]
}

fn layer(change: &LayerChange) -> [String; 5] {
    let sign = match change.status {
        Status::Same => '=',
        _ => Change::between(&change.before, &change.after).sign(),
    };
    let layer = change.layer();
    let title = shorten(layer.title(), WIDEST_VALUE);
    [sign.into(), layer.index.to_string(), layer.digest.short(), size(layer.size), title]
}

fn package(package: &PackageChange) -> [String; 4] {
    let place = if package.toolbox { ", toolbox" } else { "" };
    let versions = transition(package.before.clone(), package.after.clone());
    let kind = format!("({}{place})", package.ecosystem);
    [package.change.sign().into(), package.name.clone(), versions, kind]
}

fn files(mut files: &[FileChange], all: bool) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    while let [file, rest @ ..] = files {
        let is_within = |other: &&FileChange| other.path.starts_with(&file.path);
        let folds = !all && file.change != Change::Changed;
        let (within, rest) =
            rest.split_at(rest.iter().take_while(|it| folds && is_within(it)).count());

        rows.push([file.change.sign().into(), file.path.to_string(), detail(file, within)]);
        files = rest;
    }
    rows
}

fn detail(file: &FileChange, within: &[FileChange]) -> String {
    fn only_side(file: &FileChange) -> Option<&Row> {
        file.after.as_ref().or(file.before.as_ref())
    }

    match (&file.before, &file.after) {
        (Some(before), Some(after)) => {
            text::join(file.aspects.iter().map(|&aspect| aspect_change(aspect, before, after)))
        }
        _ if within.is_empty() => only_side(file).map(describe).unwrap_or_default(),
        _ => {
            let rows = within.iter().filter_map(only_side);
            let count = rows.clone().filter(|row| row.file_type != FileType::Directory).count();
            format!("{}, {}", counted(count, "file"), size(rows.map(|row| row.size).sum()))
        }
    }
}

fn describe(row: &Row) -> String {
    match (&row.target, row.file_type) {
        (Some(target), _) => format!("link to {target}"),
        (None, FileType::File) => size(row.size),
        (None, other) => format!("{other:?}").to_lowercase(),
    }
}

fn aspect_change(aspect: Aspect, before: &Row, after: &Row) -> String {
    let value = |row: &Row| match aspect {
        Aspect::Type | Aspect::Content => Some(describe(row)),
        Aspect::Target => row.target.clone(),
        Aspect::Device => row.device.map(|(major, minor)| format!("{major}:{minor}")),
        Aspect::Mode => Some(format!("{:04o}", row.mode)),
        Aspect::Owner => Some(format!("{}:{}", row.uid, row.gid)),
        Aspect::Time => row.mtime.map(|seconds| seconds.to_string()),
        Aspect::Xattrs => None,
    };
    match (value(before), value(after)) {
        (before, after) if before == after => aspect.to_string(),
        (before, after) => format!("{aspect} {}", transition(before, after)),
    }
}
