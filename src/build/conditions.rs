//! Definitions that wait, by `when`, for some file to be bundled.

use crate::bundle::{Assembly, Layout, Rules};
use crate::recipe::{self, Fragment};
use crate::source::apt::Installed;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Tree, find_any};

/// The bundled file that this definition was waiting for.
pub fn awaited(
    fragment: &Fragment,
    packages: &Tree,
    layout: &Layout,
    assembly: &Assembly,
) -> Result<Option<ImagePath>> {
    let Some(pattern) = &fragment.document.when else { return Ok(None) };
    let found = find_any(packages, pattern).map_err(fragment.blame("when"))?;
    Ok(found.iter().map(|(path, _)| layout.place(path)).find(|it| assembly.has(it)).map(Into::into))
}

/// What it then includes. Nobody has asked for these by name, so `exclude` wins.
pub fn included(
    fragment: &Fragment,
    by: &ImagePath,
    packages: &Tree,
    rules: &Rules,
) -> Result<Vec<(ImagePath, Reason)>> {
    let mut paths = Vec::new();
    for (index, pattern) in fragment.document.bundle.include.iter().enumerate() {
        let found = find_any(packages, pattern);
        paths.extend(found.map_err(fragment.blame(format!("bundle.include.{index}")))?);
    }
    let wanted = paths.into_iter().filter(|(path, _)| !rules.exclude.covers(path));
    Ok(wanted.map(|(path, _)| (path, Reason::Companion { by: by.clone() })).collect())
}

/// A warning for each recommended package that did not come, on behalf of `user`.
pub fn unmet(fragment: &Fragment, user: &str, installed: &Installed) -> Vec<String> {
    let names = fragment.document.apt.recommended.iter().map(|it| recipe::package_name(it));
    let warning = |name| {
        format!(
            "{user} needs {name}, which is not among the packages\n  \
             to supply it: under [apt], available = [\"{name}\"]"
        )
    };
    names.filter(|name| installed.package(name).is_none()).map(warning).collect()
}
