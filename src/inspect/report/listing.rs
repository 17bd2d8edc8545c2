//! Lists of files.

use std::io::{self, Write};

use crate::inspect::files::{FileType, Row, Rows};
use crate::support::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Names,
    Paths,
    Tree,
}

pub fn write(out: &mut dyn Write, listed: &Rows, form: Form, long: bool) -> io::Result<()> {
    let Rows { top, rows } = listed;
    let columns = Columns::fitting(rows);
    let mut branches = (form == Form::Tree).then(|| branches(listed)).into_iter().flatten();

    if form == Form::Tree && rows.first().is_none_or(|row| row.path != *top) {
        let indent = if long { columns.width() } else { 0 };
        writeln!(out, "{:indent$}{}", "", text::printable(&top.to_string()))?;
    }
    for row in rows {
        if long {
            columns.write(out, row)?;
        }
        let is_whole = form == Form::Paths || row.path == *top;
        let name = if is_whole { row.path.as_bytes() } else { row.path.name() };
        let branch = branches.next().unwrap_or_default();
        write!(out, "{branch}{}", text::printable(&String::from_utf8_lossy(name)))?;

        if let Some(target) = row.target.as_ref().filter(|_| long || form == Form::Tree) {
            write!(out, " {} {}", relation(row.file_type), text::printable(target))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn relation(file_type: FileType) -> &'static str {
    match file_type {
        FileType::HardLink => "link to",
        FileType::Whiteout => "removes",
        FileType::OpaqueWhiteout => "empties",
        _ => "->",
    }
}

/// The widths of the long form's columns.
struct Columns {
    owner: usize,
    size: usize,
    layer: usize,
}

impl Columns {
    fn fitting(rows: &[Row]) -> Self {
        let widest = |cell: fn(&Row) -> String| rows.iter().map(|row| cell(row).len()).max();
        Self {
            owner: widest(owner).unwrap_or(0),
            size: widest(|row| row.size.to_string()).unwrap_or(0),
            layer: widest(|row| row.layer.to_string()).unwrap_or(0),
        }
    }

    fn width(&self) -> usize {
        "drwxr-xr-x     layer   ".len() + 1 + self.owner + self.size + self.layer
    }

    fn write(&self, out: &mut dyn Write, row: &Row) -> io::Result<()> {
        let Self { owner: owners, size, layer } = *self;
        write!(out, "{}  {:>owners$}  {:>size$}", row.permissions(), owner(row), row.size)?;
        write!(out, "  layer {:<layer$}  ", row.layer)
    }
}

fn owner(row: &Row) -> String {
    format!("{}:{}", row.uid, row.gid)
}

/// The lines to draw in front of each row. Going backwards shows which levels have more to come.
fn branches(Rows { top, rows }: &Rows) -> Vec<String> {
    let top_depth = top.components().count();
    let mut continues: Vec<bool> = Vec::new();
    let mut branches = Vec::new();

    for row in rows.iter().rev() {
        continues.resize(row.path.components().count() - top_depth, false);
        let mut branch = String::new();
        if let Some((own, above)) = continues.split_last_mut() {
            branch.extend(above.iter().map(|&more| if more { "│   " } else { "    " }));
            branch.push_str(if *own { "├── " } else { "└── " });
            *own = true;
        }
        branches.push(branch);
    }
    branches.reverse();
    branches
}
