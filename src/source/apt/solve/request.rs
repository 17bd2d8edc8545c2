//! What one entry of `packages` asks for, as `apt-get install` reads it:
//! `NAME[:ARCH][=VERSION|/SUITE]`, and `NAME-` to keep a package out.

use super::catalog::{Catalog, Id};
use super::relation;
use crate::support::error::{Error, Result, error};
use crate::support::text;

pub struct Request<'a> {
    pub text: &'a str,
    /// Versions of one package, the best first.
    pub matches: Vec<Id>,
    pub is_wanted: bool,
}

impl<'a> Request<'a> {
    pub fn new(text: &'a str, catalog: &Catalog<'a>) -> Result<Self> {
        // A name may itself end in a sign, as g++ does.
        let (matches, is_wanted) = match (find(text, catalog), text.strip_suffix(['+', '-'])) {
            (Err(fault), Some(bare)) => (find(bare, catalog).or(Err(fault))?, text.ends_with('+')),
            (found, _) => (found?, true),
        };
        Ok(Self { text, matches, is_wanted })
    }
}

fn find<'a>(text: &'a str, catalog: &Catalog<'a>) -> Result<Vec<Id>> {
    let (name, choice) = text.split_at(text.rfind(['=', '/']).unwrap_or(text.len()));
    let arch = catalog.arch;
    let name = relation::without_arch(name, arch).ok_or_else(|| {
        error!(Source, "{name} is not for {arch}")
            .help("leave the architecture out, and choose it with --platform")
    })?;
    let (own, offers) = (catalog.versions(name), catalog.providers(name));
    if own.is_empty() && offers.is_empty() {
        return Err(unknown(name, catalog));
    }

    let is_in = |id: Id, suite: &str| {
        catalog.get(id).places.iter().any(|(list, _)| list.suites.iter().any(|it| it == suite))
    };
    let is_chosen = |id: Id, version: Option<&str>| match choice.split_at(choice.len().min(1)) {
        ("", _) | (_, "candidate") => true,
        (_, "newest") => own.iter().all(|&it| catalog.get(it).version <= catalog.get(id).version),
        ("/", suite) => is_in(id, suite),
        (_, asked) => version.is_some_and(|it| it.eq_ignore_ascii_case(asked)),
    };
    let mut matches = own.to_vec();
    matches.retain(|&id| is_chosen(id, Some(catalog.get(id).stanza.version)));
    if matches.is_empty() {
        let chosen = offers
            .iter()
            .filter(|(id, it)| is_chosen(*id, it.as_ref().map(ToString::to_string).as_deref()));
        matches = of_one_provider(name, chosen.map(|(id, _)| *id).collect(), catalog)?;
    }

    if matches.is_empty() {
        let all = own.iter().chain(offers.iter().map(|(id, _)| id)).map(|&id| catalog.get(id));
        let what = if choice.starts_with('/') { "in the suite" } else { "of the version" };
        return Err(error!(Source, "there is no {name} {what} '{}'", &choice[1..])
            .help(format!("the mirror has {}", text::list_first(5, all))));
    }
    Ok(matches)
}

/// A virtual name will do for the one package that provides it.
fn of_one_provider(name: &str, mut providers: Vec<Id>, catalog: &Catalog) -> Result<Vec<Id>> {
    let name_of = |id: &Id| catalog.get(*id).stanza.name;
    let current: Vec<&str> =
        providers.iter().filter(|&&id| catalog.get(id).is_candidate).map(name_of).collect();
    providers.retain(|id| current.is_empty() || current.contains(&name_of(id)));

    let mut names: Vec<&str> = providers.iter().map(name_of).collect();
    names.dedup();
    match names.len() {
        0 | 1 => Ok(providers),
        _ => Err(error!(Source, "{name} is a virtual package, which several provide")
            .help(format!("name one of them: {}", text::list_first(8, names)))),
    }
}

fn unknown(name: &str, catalog: &Catalog) -> Error {
    let names = catalog.lists.iter().flat_map(|list| list.index.names());
    let near =
        |it: &&str| it.len().abs_diff(name.len()) <= 2 && strsim::osa_distance(it, name) <= 2;
    let check = "check the name, and that the suite and its `components` have it";
    let help = match text::nearest(name, names.filter(near).filter(|it| *it != name)) {
        Some(nearest) => format!("did you mean `{nearest}`? If not, {check}"),
        None => check.to_owned(),
    };
    error!(Source, "there is no package {name} for {}", catalog.arch).help(help)
}
