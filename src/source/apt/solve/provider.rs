//! The catalog as resolvo sees it.
//!
//! resolvo has no virtual packages, so a need is a union of single versions, in the order in which
//! to try them, and a conflict is a constraint to all versions but one.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use resolvo::{
    Candidates, Condition, ConditionId, ConditionalRequirement, Dependencies, DependencyProvider,
    Interner, KnownDependencies, NameId, SolvableId, SolverCache, StringId, VersionSetId,
    VersionSetUnionId,
};

use super::catalog::{Catalog, Id};

/// The name, and the set, that no package is in.
const NOTHING: u32 = 0;

pub struct Provider<'c, 'a> {
    pub catalog: &'c Catalog<'a>,
    favourites: HashSet<Id>,
    /// The text of each need, and its sets.
    unions: RefCell<Vec<(&'a str, Vec<VersionSetId>)>>,
}

impl<'c, 'a> Provider<'c, 'a> {
    pub fn new(catalog: &'c Catalog<'a>, favourites: &[Id]) -> Self {
        Self {
            catalog,
            favourites: favourites.iter().copied().collect(),
            unions: RefCell::default(),
        }
    }

    pub fn one_of(&self, text: &'a str, matches: &[Id]) -> ConditionalRequirement {
        let mut matches = matches.to_vec();
        matches.sort_by_key(|id| !self.favourites.contains(id));
        let mut sets: Vec<VersionSetId> = matches.into_iter().map(only).collect();
        if sets.is_empty() {
            sets.push(VersionSetId(NOTHING));
        }

        let mut unions = self.unions.borrow_mut();
        unions.push((text, sets));
        VersionSetUnionId(unions.len() as u32 - 1).into()
    }

    pub fn text_of(&self, union: VersionSetUnionId) -> &'a str {
        self.unions.borrow()[union.0 as usize].0
    }

    /// A name has the number of its best version, plus one.
    fn name_of(&self, id: Id) -> NameId {
        NameId::from_raw(self.catalog.versions(self.catalog.get(id).stanza.name)[0] as u32 + 1)
    }

    fn text_of_name(&self, name: NameId) -> Option<&'a str> {
        Some(self.catalog.get(name.into_raw().checked_sub(1)? as Id).stanza.name)
    }
}

pub fn solvable(id: Id) -> SolvableId {
    SolvableId::from_raw(id as u32)
}

pub fn id_of(solvable: SolvableId) -> Id {
    solvable.into_raw() as Id
}

fn only(id: Id) -> VersionSetId {
    VersionSetId(2 * id as u32 + 1)
}

pub fn all_but(id: Id) -> VersionSetId {
    VersionSetId(2 * id as u32 + 2)
}

/// The version that a set is about.
pub fn subject(set: VersionSetId) -> Option<Id> {
    Some(set.0.checked_sub(1)? as Id / 2)
}

impl Interner for Provider<'_, '_> {
    type NameId = NameId;
    type SolvableId = SolvableId;

    fn display_solvable(&self, solvable: SolvableId) -> impl Display + '_ {
        self.catalog.get(id_of(solvable)).to_string()
    }

    fn display_name(&self, name: NameId) -> impl Display + '_ {
        self.text_of_name(name).unwrap_or_default().to_owned()
    }

    fn display_version_set(&self, set: VersionSetId) -> impl Display + '_ {
        set.0
    }

    fn display_string(&self, string: StringId) -> impl Display + '_ {
        string.0
    }

    fn version_set_name(&self, set: VersionSetId) -> NameId {
        subject(set).map_or(NameId::from_raw(NOTHING), |id| self.name_of(id))
    }

    fn solvable_name(&self, solvable: SolvableId) -> NameId {
        self.name_of(id_of(solvable))
    }

    fn version_sets_in_union(
        &self,
        union: VersionSetUnionId,
    ) -> impl Iterator<Item = VersionSetId> {
        self.unions.borrow()[union.0 as usize].1.clone().into_iter()
    }

    fn resolve_condition(&self, _: ConditionId) -> Condition {
        unreachable!("no need has a condition")
    }
}

impl DependencyProvider for Provider<'_, '_> {
    async fn filter_candidates(
        &self,
        candidates: &[SolvableId],
        set: VersionSetId,
        inverse: bool,
    ) -> Vec<SolvableId> {
        let is_in = |id: Id| subject(set).is_some_and(|it| (it == id) == (set == only(it)));
        candidates.iter().copied().filter(|&it| is_in(id_of(it)) != inverse).collect()
    }

    async fn get_candidates(&self, name: NameId) -> Option<Candidates> {
        let versions = self.catalog.versions(self.text_of_name(name)?);
        let candidates = versions.iter().copied().map(solvable).collect();
        Some(Candidates { candidates, ..Candidates::default() })
    }

    /// Each set that is chosen from has one member.
    async fn sort_candidates(&self, _: &SolverCache<Self>, _: &mut [SolvableId]) {}

    async fn get_dependencies(&self, solvable: SolvableId) -> Dependencies {
        let package = self.catalog.get(id_of(solvable));
        let (needs, conflicts) = (self.catalog.needs(&package), self.catalog.conflicts(&package));
        // One that it meets itself asks for nothing.
        let needs = needs.iter().filter(|need| !need.matches.contains(&id_of(solvable)));
        Dependencies::Known(KnownDependencies {
            requirements: needs.map(|need| self.one_of(need.text, &need.matches)).collect(),
            constrains: conflicts
                .iter()
                .flat_map(|it| &it.matches)
                .map(|&id| all_but(id))
                .collect(),
        })
    }
}
