//! A recipe's `[bundle]` tables, ready to be asked about paths.

use std::collections::HashMap;

use crate::recipe::document::Bundle;
use crate::recipe::{Fragment, Recipe};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Globs;

pub struct Rules {
    pub exclude: Globs,
    pub unmoved: Globs,
    /// Those of `unmoved` that name one path in `/etc`.
    pub machine_files: Vec<ImagePath>,
    pub optional: Globs,
    pub optional_scripts: Globs,
    /// By the file name or soname of the one that loads them.
    pub loads: HashMap<String, Vec<String>>,
    pub applets: Vec<String>,
    /// The paths that `[[link]]` supplies.
    pub links: Vec<ImagePath>,
}

impl Rules {
    pub fn of(recipe: &Recipe) -> Result<Self> {
        let globs = |key: &str, list: fn(&Bundle) -> &Vec<String>| {
            let all = Globs::with_contents(recipe.all(|it| list(&it.bundle)).cloned());
            let is_broken =
                |it: &&Fragment| Globs::with_contents(list(&it.document.bundle).clone()).is_err();
            all.map_err(|fault| match recipe.fragments.iter().find(is_broken) {
                Some(fragment) => fragment.blame(format!("bundle.{key}"))(fault),
                None => fault,
            })
        };

        let mut loads: HashMap<String, Vec<String>> = HashMap::new();
        for (by, names) in recipe.fragments.iter().flat_map(|it| &it.document.bundle.loads) {
            loads.entry(by.clone()).or_default().extend(names.iter().cloned());
        }
        Ok(Self {
            exclude: globs("exclude", |bundle| &bundle.exclude)?,
            unmoved: globs("unmoved", |bundle| &bundle.unmoved)?,
            machine_files: machine_files(recipe.all(|it| &it.bundle.unmoved)),
            optional: globs("optional", |bundle| &bundle.optional)?,
            optional_scripts: globs("optional_scripts", |bundle| &bundle.optional_scripts)?,
            loads,
            applets: recipe.all(|it| &it.bundle.applets).cloned().collect(),
            links: recipe.all(|it| &it.link).map(|link| ImagePath::new(&link.path)).collect(),
        })
    }
}

fn machine_files<'a>(patterns: impl Iterator<Item = &'a String>) -> Vec<ImagePath> {
    let paths = patterns.flat_map(|pattern| alternatives(pattern));
    let literal = paths.filter(|it| it.starts_with("/etc/") && !it.contains(['*', '?', '[', '\\']));
    literal.map(ImagePath::new).collect()
}

/// The patterns that `a{b,c}` stands for.
fn alternatives(pattern: &str) -> Vec<String> {
    let Some(((before, choices), after)) =
        pattern.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)))
    else {
        return vec![pattern.to_owned()];
    };
    choices.split(',').flat_map(|it| alternatives(&format!("{before}{it}{after}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machines_files_are_the_literal_paths_in_etc() {
        let patterns = ["/etc/{hosts,ld.so.*,ssl/{certs,private}}", "/proc"].map(String::from);
        let mut found = machine_files(patterns.iter());
        found.sort();
        found.dedup();
        assert_eq!(found, ["/etc/hosts", "/etc/ssl/certs", "/etc/ssl/private"].map(ImagePath::new));
    }
}
