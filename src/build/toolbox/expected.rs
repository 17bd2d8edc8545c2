//! Telling the user what a toolbox's programs look for on a base. Only `scratch` is given it unasked,
//! since supplying it takes the base's layers.

use super::Spec;
use crate::bundle::{USUAL_PATHS, suggest};
use crate::oci::image::Image;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::store::Store;
use crate::support::text;

/// For any base, seen or not.
pub fn note(spec: &Spec) -> Option<String> {
    let line = || suggest::ensure(unusual(spec));
    (unusual(spec).next().is_some())
        .then(|| format!("for a base that lacks what these programs use: {}", line()))
}

/// For an image with the toolbox on it. Nothing is downloaded to find out.
pub fn warning(spec: &Spec, image: &Image, store: &Store) -> Result<Option<String>> {
    let is_remote = image.layers.iter().any(|it| it.blob.repository().is_some());
    if unusual(spec).next().is_none() || is_remote {
        return Ok(None);
    }
    let files = image.merged(store)?;
    let lacking = unusual(spec).filter(|it| files.follow(&ImagePath::new(it)).is_none());
    let lacking: Vec<&String> = lacking.collect();
    Ok((!lacking.is_empty()).then(|| {
        let (paths, line) = (text::list(&lacking), suggest::ensure(lacking));
        format!("the base has no {paths}, which a bundled program uses\n  to supply it: {line}")
    }))
}

fn unusual(spec: &Spec) -> impl Iterator<Item = &String> {
    spec.expects.iter().filter(|it| !USUAL_PATHS.contains(&it.as_str()))
}
