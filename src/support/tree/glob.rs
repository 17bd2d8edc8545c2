//! Globs over paths in an image. `*` stays within one component, and `**` crosses any number.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::{Entry, View};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;

pub struct Globs(GlobSet);

impl Globs {
    /// A pattern that matches a directory matches all that is in it.
    pub fn with_contents(patterns: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.trim_end_matches('/');
            set.add(glob(pattern)?).add(glob(&format!("{pattern}/**"))?);
        }
        set.build()
            .map(Self)
            .map_err(|fault| error!(Recipe, "the globs cannot be used").caused_by(fault))
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.0.is_match(OsStr::from_bytes(text))
    }

    pub fn covers(&self, path: &ImagePath) -> bool {
        self.matches(path.as_bytes())
    }
}

/// The entries that match a glob; an error if there is none.
pub fn find(view: &dyn View, pattern: &str) -> Result<Vec<(ImagePath, Entry)>> {
    let found = find_any(view, pattern)?;
    if found.is_empty() {
        return Err(error!(Recipe, "nothing matches {pattern}")
            .help("check the path, or add the package that has it to `available` under [apt]"));
    }
    Ok(found)
}

/// [`find`], where there may be none.
pub fn find_any(view: &dyn View, pattern: &str) -> Result<Vec<(ImagePath, Entry)>> {
    Ok(match pattern.find(['*', '?', '[', '{']) {
        Some(wild) => {
            let matcher = glob(pattern)?.compile_matcher();
            let directory = ImagePath::new(&pattern[..pattern[..wild].rfind('/').unwrap_or(0)]);
            let entries = view.below(&directory).into_iter();
            entries
                .filter(|(path, _)| matcher.is_match(OsStr::from_bytes(path.as_bytes())))
                .collect()
        }
        None => view
            .trace(&ImagePath::new(pattern))
            .map(|it| (ImagePath::new(pattern), it.entry))
            .into_iter()
            .collect(),
    })
}

fn glob(pattern: &str) -> Result<globset::Glob> {
    let built = GlobBuilder::new(pattern).literal_separator(true).build();
    built.map_err(|fault| error!(Recipe, "{pattern} is not a glob: {}", fault.kind()))
}
