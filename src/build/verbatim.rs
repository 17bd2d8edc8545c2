//! What goes into an image as it is: `[[files]]`, `[[git]]` and the `paths` of `[[from_image]]`.

use std::collections::BTreeMap;

use super::plan::Plan;
use crate::bundle::{Assembly, wrappers};
use crate::recipe::Fragment;
use crate::recipe::document::Files;
use crate::source::{self, Fetcher};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::{Note, Reason};
use crate::support::text;
use crate::support::tree::{Entry, Tree};

/// Of the layers that hold such files.
pub const NAMES: [&str; 3] = ["from-image", "repository", FILES];
pub const FILES: &str = "files";

/// As much of a `#!` line as Linux reads.
const MAX_FIRST_LINE: u64 = 256;

pub struct Verbatim<'a> {
    pub fragment: &'a Fragment,
    pub kind: Kind,
    key: String,
    pub tree: Tree,
    notes: BTreeMap<ImagePath, Note>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Out of an image, and perhaps a whole toolbox that the rest builds on.
    Image,
    /// Written in a definition, and so part of that tool.
    Generated,
    Repository,
    Files,
}

/// All but what [`read_own`] gives. `packages` is what `concatenate` reads from.
pub fn read_others<'a>(
    plan: &'a Plan,
    fetcher: Fetcher,
    packages: &Tree,
) -> Result<Vec<Verbatim<'a>>> {
    let mut all = Vec::new();
    for entry in &plan.images {
        let (fragment, key, (from, files)) = (&entry.fragment, entry.key.clone(), &entry.value);
        let reason = Reason::requested(fragment.line("[[from_image]]"));
        let copied = source::image::copy(files, from, &plan.layout.prefix, &reason);
        let (mut tree, notes) = copied.map_err(fragment.blame(&key))?;
        // That toolbox's fit is not this recipe's.
        tree.remove(&plan.layout.prefix.join(wrappers::FIT_SETTINGS));
        all.push(Verbatim { fragment, kind: Kind::Image, key, tree, notes });
    }
    for entry in &plan.repositories {
        let tree = entry.value.tree(fetcher).map_err(entry.fragment.blame(&entry.key))?;
        all.push(Verbatim::new(&entry.fragment, Kind::Repository, entry.key.clone(), tree));
    }
    all.extend(read_files(plan, fetcher, packages, |it| !is_own(it, plan))?);
    Ok(all)
}

/// The `[[files]]` that are no part of a tool's layer, and need no package.
pub fn read_own<'a>(plan: &'a Plan, fetcher: Fetcher) -> Result<Vec<Verbatim<'a>>> {
    read_files(plan, fetcher, &Tree::default(), |it| is_own(it, plan))
}

fn is_own(files: &Files, plan: &Plan) -> bool {
    let is_outside = !ImagePath::new(&files.to).starts_with(&plan.layout.prefix);
    files.from.is_some() || (files.text.is_some() && is_outside)
}

/// Linux takes a carriage return at the end of a `#!` line for part of the interpreter's name.
pub fn line_end_warning(all: &[Verbatim]) -> Result<Option<String>> {
    let mut scripts = Vec::new();
    let entries = all.iter().flat_map(|it| it.tree.iter()).filter(|(_, it)| it.is_executable());
    for (path, entry) in entries {
        let head =
            entry.content().map(|it| it.head(MAX_FIRST_LINE)).transpose()?.unwrap_or_default();
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if line.starts_with(b"#!") && line.ends_with(b"\r") {
            scripts.push(path);
        }
    }

    let warning = format!(
        "a script with Windows line ends (CRLF) will not start: {}\n  \
         save it with LF; in git, `* text=auto eol=lf` in .gitattributes keeps it so",
        text::list(&scripts)
    );
    Ok((!scripts.is_empty()).then_some(warning))
}

fn read_files<'a>(
    plan: &'a Plan,
    fetcher: Fetcher,
    packages: &Tree,
    wanted: impl Fn(&Files) -> bool,
) -> Result<Vec<Verbatim<'a>>> {
    let mut all = Vec::new();
    for fragment in &plan.recipe.fragments {
        for (index, files) in fragment.document.files.iter().enumerate().filter(|it| wanted(it.1)) {
            let key = format!("files.{index}.from");
            let tree = source::files::read(fragment, files, packages, fetcher.store())
                .map_err(fragment.blame(&key))?;
            let kind = if files.from.is_some() { Kind::Files } else { Kind::Generated };
            all.push(Verbatim::new(fragment, kind, key, tree));
        }
    }
    Ok(all)
}

impl<'a> Verbatim<'a> {
    fn new(fragment: &'a Fragment, kind: Kind, key: String, tree: Tree) -> Self {
        Self { fragment, kind, key, tree, notes: BTreeMap::new() }
    }

    /// What the layer that holds it is called.
    pub fn name(&self) -> &'static str {
        let [image, repository, files] = NAMES;
        match self.kind {
            Kind::Image => image,
            Kind::Repository => repository,
            Kind::Files | Kind::Generated => files,
        }
    }

    pub fn place(&self, assembly: &mut Assembly) -> Result<()> {
        let line = |entry: &Entry| match self.kind {
            Kind::Repository => self.fragment.line(format_args!("[[git]] {}", entry.origin)),
            _ => entry.origin.to_string(),
        };
        for (path, entry) in self.tree.iter() {
            let note = self
                .notes
                .get(path)
                .cloned()
                .unwrap_or_else(|| Reason::requested(line(entry)).into());
            assembly
                .place(path.clone(), entry.clone(), note)
                .map_err(self.fragment.blame(&self.key))?;
        }
        Ok(())
    }
}
