//! The packages of all indexes, read as they are asked for, and in apt's order of preference.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use debversion::Version;

use super::relation::{self, Relation};
use crate::recipe::lock::Pin;
use crate::source::apt::signed::{List, Stanza};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const PRIORITIES: [&str; 5] = ["required", "important", "standard", "optional", "extra"];

/// The number of one version of one package.
pub type Id = usize;

pub struct Catalog<'a> {
    pub lists: &'a [List],
    pub arch: Arch,
    kept: HashMap<&'a str, &'a Pin>,
    packages: RefCell<Vec<Rc<Package<'a>>>>,
    versions: RefCell<HashMap<&'a str, Rc<[Id]>>>,
    providers: RefCell<HashMap<&'a str, Rc<[Offer]>>>,
}

/// A package that provides a name, and the version that it gives to that name.
type Offer = (Id, Option<Version>);

pub struct Package<'a> {
    pub stanza: Stanza<'a>,
    pub version: Version,
    /// Each list that has this very file, with its path there.
    pub places: Vec<(&'a List, &'a str)>,
    /// An earlier lock pins it.
    pub is_kept: bool,
    /// The first of its name's versions.
    pub is_candidate: bool,
    /// The list that first mentions its name, and how early.
    pub mention: (usize, usize),
    needs: OnceCell<Vec<Entry<'a>>>,
    conflicts: OnceCell<Vec<Entry<'a>>>,
}

/// An entry of a field, and the packages that it means.
pub struct Entry<'a> {
    pub text: &'a str,
    pub matches: Vec<Id>,
}

impl<'a> Catalog<'a> {
    pub fn new(lists: &'a [List], arch: Arch, kept: &'a [Pin]) -> Self {
        let kept = kept.iter().map(|pin| (&*pin.name, pin)).collect();
        let (packages, versions, providers) = Default::default();
        Self { lists, arch, kept, packages, versions, providers }
    }

    pub fn get(&self, id: Id) -> Rc<Package<'a>> {
        self.packages.borrow()[id].clone()
    }

    /// The best first: the one that is kept, and then by the suite's priority and by version.
    pub fn versions(&self, name: &'a str) -> Rc<[Id]> {
        if let Some(known) = self.versions.borrow().get(name) {
            return known.clone();
        }
        let mut found = self.read(name);
        found.sort_by(|a, b| b.preference().cmp(&a.preference()));
        found.iter_mut().take(1).for_each(|best| best.is_candidate = true);

        let mut packages = self.packages.borrow_mut();
        let ids: Rc<[Id]> = (packages.len()..packages.len() + found.len()).collect();
        packages.extend(found.into_iter().map(Rc::new));
        self.versions.borrow_mut().insert(name, ids.clone());
        ids
    }

    pub fn providers(&self, name: &'a str) -> Rc<[Offer]> {
        if let Some(known) = self.providers.borrow().get(name) {
            return known.clone();
        }
        let stanzas = self.lists.iter().flat_map(|list| list.index.find(name));
        let mut owners: Vec<&str> =
            stanzas.filter(|it| it.provides.contains(name)).map(|it| it.name).collect();
        owners.sort_unstable();
        owners.dedup();

        let mut offers = Vec::new();
        for id in owners.into_iter().flat_map(|owner| self.versions(owner).to_vec()) {
            let entries = relation::entries(self.get(id).stanza.provides);
            let named = entries.filter(|it| it.starts_with(name));
            let named =
                named.filter_map(|it| Relation::parse(it, self.arch)).filter(|it| it.name == name);
            offers.extend(named.map(|it| (id, it.offered().cloned())));
        }
        self.providers.borrow_mut().entry(name).or_insert(offers.into()).clone()
    }

    /// `Pre-Depends` and `Depends`, each with the best way to meet it first.
    pub fn needs<'p>(&self, package: &'p Package<'a>) -> &'p [Entry<'a>] {
        let entry = |text: &'a str| {
            let mut matches: Vec<Id> = Vec::new();
            for id in text.split('|').flat_map(|alternative| self.matches(alternative)) {
                matches.extend((!matches.contains(&id)).then_some(id));
            }
            matches.sort_by_key(|&id| Reverse((self.get(id).is_kept, self.get(id).is_candidate)));
            Entry { text, matches }
        };
        let fields = [package.stanza.pre_depends, package.stanza.depends];
        package
            .needs
            .get_or_init(|| fields.into_iter().flat_map(relation::entries).map(entry).collect())
    }

    /// `Conflicts` and `Breaks`. A package may conflict with a name that it provides itself.
    pub fn conflicts<'p>(&self, package: &'p Package<'a>) -> &'p [Entry<'a>] {
        let entry = |text: &'a str| {
            let mut matches = self.matches(text);
            matches.retain(|&id| self.get(id).stanza.name != package.stanza.name);
            Entry { text, matches }
        };
        let fields = [package.stanza.conflicts, package.stanza.breaks];
        package
            .conflicts
            .get_or_init(|| fields.into_iter().flat_map(relation::entries).map(entry).collect())
    }

    pub fn pin(&self, id: Id) -> Result<Pin> {
        let package = self.get(id);
        let Stanza { name, version, sha256, .. } = package.stanza;
        let digest = Digest::from_hex(&sha256.to_lowercase())
            .map_err(|_| error!(Source, "the index gives no SHA-256 of {package}"))?;

        let path = |(list, path): &(&List, &str)| match &list.repository {
            Some(repository) => format!("{repository}:{path}"),
            None => (*path).to_owned(),
        };
        let earlier = self.kept.get(name).and_then(|pin| pin.path.as_ref());
        let path = package.places.iter().map(path).min_by_key(|path| Some(path) != earlier);
        Ok(Pin { name: name.into(), version: version.into(), path, digests: vec![digest] })
    }

    /// The package of that name, and then its providers as apt ranks them.
    fn matches(&self, text: &'a str) -> Vec<Id> {
        let Some(relation) = Relation::parse(text, self.arch) else { return Vec::new() };
        let offers = self.providers(relation.name);
        let offers = offers.iter().filter(|(_, offered)| relation.accepts(offered.as_ref()));
        let mut providers: Vec<Id> = offers.map(|(id, _)| *id).collect();
        providers.sort_by_key(|&id| {
            let Package { stanza, mention, .. } = &*self.get(id);
            let priority = PRIORITIES.iter().position(|it| *it == stanza.priority);
            (!stanza.is_essential, !stanza.is_protected, priority, Reverse(*mention))
        });

        let mut own = self.versions(relation.name).to_vec();
        own.retain(|&id| relation.accepts(Some(&self.get(id).version)));
        [own, providers].concat()
    }

    fn read(&self, name: &str) -> Vec<Package<'a>> {
        let mut lists = self.lists.iter().enumerate();
        let mention = lists.find_map(|(at, list)| Some((at, list.index.first_mention(name)?)));
        let is_wanted =
            |it: &Stanza| it.name == name && ["all", self.arch.name()].contains(&it.arch);

        let mut found: Vec<Package> = Vec::new();
        for list in self.lists {
            for stanza in list.index.find(name).into_iter().filter(is_wanted) {
                match found.iter_mut().find(|it| it.is(stanza.version, stanza.sha256)) {
                    Some(same) => same.places.push((list, stanza.path)),
                    None => found.push(Package::new(stanza, list, mention.unwrap_or_default())),
                }
            }
        }
        if let Some((pin, Ok(digest))) = self.kept.get(name).map(|pin| (pin, pin.digest())) {
            found.iter_mut().for_each(|it| it.is_kept = it.is(&pin.version, &digest.hex()));
        }
        found
    }
}

impl<'a> Package<'a> {
    fn new(stanza: Stanza<'a>, list: &'a List, mention: (usize, usize)) -> Self {
        Self {
            stanza,
            version: relation::version(stanza.version),
            places: vec![(list, stanza.path)],
            is_kept: false,
            is_candidate: false,
            mention,
            needs: OnceCell::new(),
            conflicts: OnceCell::new(),
        }
    }

    fn is(&self, version: &str, sha256: &str) -> bool {
        self.stanza.version == version && self.stanza.sha256.eq_ignore_ascii_case(sha256)
    }

    fn preference(&self) -> (bool, Option<u32>, &Version) {
        (self.is_kept, self.places.iter().map(|(list, _)| list.priority).max(), &self.version)
    }
}

impl fmt::Display for Package<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.stanza.name, self.stanza.version)
    }
}
