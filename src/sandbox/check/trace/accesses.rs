//! Which of a trace's calls are worth telling, and the line of a recipe for each.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::calls::Call;
use crate::bundle::{Layout, suggest};
use crate::oci::layer::Kind;
use crate::recipe::{Document, RUNTIME, builtin};
use crate::sandbox::check::fit::Stack;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::tree::{Globs, Tree};

/// Where packages keep files. What is elsewhere belongs to a user or to the kernel.
const PACKAGED: [&str; 7] = ["bin", "etc", "lib", "opt", "sbin", "usr", "var"];

/// The C library asks for these whatever it runs.
const ROUTINE: [&str; 2] =
    ["/usr/lib/**/{glibc-hwcaps,tls,haswell,avx512_1,x86_64,aarch64,atomics}", "/usr/lib/locale"];

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub program: ImagePath,
    #[serde(rename = "fate")]
    pub kind: AccessKind,
    pub path: ImagePath,
    /// Lines for the top of the recipe.
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum AccessKind {
    Missed,
    FromBase,
}

pub struct Classifier<'a> {
    stack: &'a Stack<'a>,
    layout: Layout,
    /// What the recipe leaves to the base, and what no toolbox has.
    ignored: Globs,
    /// If given, only the paths that it has count.
    packaged: Option<&'a Tree>,
}

impl<'a> Classifier<'a> {
    pub fn new(stack: &'a Stack, packaged: Option<&'a Tree>) -> Result<Self> {
        let spec = &stack.label.spec;
        let runtime: Document = builtin::require_tool(RUNTIME)?.parse()?;
        let ignored = [runtime.bundle.unmoved, runtime.bundle.exclude, spec.unmoved.clone()];
        let ignored = ignored.into_iter().flatten().chain(ROUTINE.map(str::to_owned));
        let layout = Layout::main(&spec.prefix, Arch::host());
        Ok(Self { stack, layout, ignored: Globs::with_contents(ignored)?, packaged })
    }

    /// A search tries one name in many directories. It counts once, and only if it ends in vain.
    pub fn accesses(&self, calls: &[Call]) -> Vec<Access> {
        let found = calls.iter().filter(|call| call.is_found);
        let found: HashSet<_> = found.map(|call| (&call.program, call.path.name())).collect();

        let mut accesses = Vec::new();
        let mut searches: BTreeMap<_, Vec<&ImagePath>> = BTreeMap::new();
        for call in calls.iter().filter(|call| self.is_bundled(&call.program)) {
            let key = (&call.program, call.path.name());
            if call.is_found {
                accesses.extend(self.taken(call));
            } else if !found.contains(&key) {
                searches.entry(key).or_default().push(&call.path);
            }
        }
        let missed =
            searches.iter().filter_map(|((program, _), tried)| self.missed(program, tried));
        accesses.into_iter().chain(missed).collect()
    }

    fn taken(&self, Call { program, path, .. }: &Call) -> Option<Access> {
        let (real, entry) = self.stack.whole.follow(path)?;
        let is_the_bases = entry.layer < self.stack.base_layers && entry.kind == Kind::File;
        if !is_the_bases || !self.is_open(path) || self.ignored.covers(&real) {
            return None;
        }
        let lines = vec![suggest::unmoved(path)];
        Some(Access {
            program: program.clone(),
            kind: AccessKind::FromBase,
            path: path.clone(),
            lines,
        })
    }

    fn missed(&self, program: &ImagePath, tried: &[&ImagePath]) -> Option<Access> {
        let has = |path: &ImagePath| self.stack.whole.follow(path).is_some();
        let open = tried.iter().map(|path| self.resolved(path));
        let path = open
            .filter(|path| self.is_open(&self.layout.original(path)))
            .min_by_key(|path| (!has(self.layout.place(path).in_image()), !self.is_inside(path)))?;

        let place: ImagePath = self.layout.place(&path).into();
        let include = (!has(&place)).then(|| suggest::include(&self.layout.original(&path)));
        let link = (path != place).then(|| suggest::link(&path, &place));
        let lines = include.into_iter().chain(link).collect();
        Some(Access { program: program.clone(), kind: AccessKind::Missed, path, lines })
    }

    /// A path in the prefix, without the short links that it was asked for through.
    fn resolved(&self, path: &ImagePath) -> ImagePath {
        let real = path.resolve_parent(|link| self.stack.whole.read_link(link));
        real.filter(|_| self.is_inside(path)).unwrap_or(path.clone())
    }

    fn is_open(&self, path: &ImagePath) -> bool {
        let top = path.components().next().unwrap_or_default();
        let has = |tree: &Tree| {
            let Some((real, entry)) = tree.follow(path) else { return false };
            let is_filled = || tree.under(&real).any(|(_, it)| it.content().is_some());
            entry.content().is_some() || (!self.layout.is_shared(&real) && is_filled())
        };
        PACKAGED.iter().any(|it| it.as_bytes() == top)
            && !self.ignored.covers(path)
            && self.packaged.is_none_or(has)
    }

    fn is_bundled(&self, program: &ImagePath) -> bool {
        self.stack.whole.follow(program).is_some_and(|(real, _)| self.is_inside(&real))
    }

    fn is_inside(&self, path: &ImagePath) -> bool {
        path.starts_with(&self.layout.prefix)
    }
}
