//! Why no set of packages meets a request, in a few lines.

use std::collections::{HashMap, VecDeque};

use resolvo::Requirement;
use resolvo::conflict::{ConflictCause, ConflictEdge, ConflictGraph, ConflictNode};

use super::catalog::{Catalog, Id};
use super::provider::{Provider, id_of, subject};
use super::relation::Relation;
use crate::support::error::{Error, error};
use crate::support::text;

const MOST_CAUSES: usize = 3;
const MOST_LINES: usize = 8;

/// A package, or else the recipe.
type Asker = Option<Id>;

struct Story<'p, 'c, 'a> {
    provider: &'p Provider<'c, 'a>,
    /// Who needs what, and a package that would meet it, if there is any.
    needs: Vec<(Asker, &'a str, Option<Id>)>,
    /// Each with the packages that it is about.
    causes: Vec<(String, Vec<Id>)>,
}

pub fn explain(conflict: &ConflictGraph, provider: &Provider) -> Error {
    let mut story = Story { provider, needs: Vec::new(), causes: Vec::new() };
    let package = |node: ConflictNode| match node {
        ConflictNode::Solvable(solvable) => Some(id_of(solvable)),
        _ => None,
    };
    for edge in conflict.graph.raw_edges() {
        let [from, to] = [edge.source(), edge.target()].map(|it| package(conflict.graph[it]));
        story.add(from, &edge.weight, to);
    }
    error!(Source, "the packages cannot all be installed:\n  {}", story.lines().join("\n  "))
        .help("leave one of them out, or ask for another version with NAME=VERSION or NAME/SUITE")
}

impl Story<'_, '_, '_> {
    fn add(&mut self, from: Asker, edge: &ConflictEdge, to: Option<Id>) {
        let catalog = self.provider.catalog;
        let cause = match (edge, from) {
            (ConflictEdge::Requires(Requirement::Union(union)), _) => {
                let need = self.provider.text_of(*union);
                self.needs.push((from, need, to));
                to.is_none().then(|| format!("{}, {}", self.need(from, need), lack(need, catalog)))
            }
            (ConflictEdge::Conflict(ConflictCause::Constrains(set)), _) => {
                subject(*set).map(|rival| self.conflict(from, rival))
            }
            (ConflictEdge::Conflict(_), Some(id)) => Some(format!(
                "only one version of {} can be installed",
                catalog.get(id).stanza.name
            )),
            _ => None,
        };
        self.causes.extend(cause.map(|cause| (cause, from.into_iter().chain(to).collect())));
    }

    /// Each cause, after the steps by which the recipe comes to its packages.
    fn lines(&self) -> Vec<String> {
        let (reasons, mut lines) = (self.reasons(), Vec::<String>::new());
        for (cause, packages) in self.causes.iter().take(MOST_CAUSES) {
            let chains = packages.iter().flat_map(|&id| self.chain(id, &reasons));
            for line in chains.chain([cause.clone()]) {
                lines.extend((!lines.contains(&line)).then_some(line));
            }
        }
        if lines.len() > MOST_LINES {
            lines.splice(MOST_LINES / 2..=lines.len() - MOST_LINES / 2, ["...".to_owned()]);
        }
        if self.causes.len() > MOST_CAUSES {
            lines.push(format!("and {} more such", self.causes.len() - MOST_CAUSES));
        }
        lines
    }

    /// For each package, the last step of the shortest way to it.
    fn reasons(&self) -> HashMap<Id, (Asker, &str)> {
        let (mut reasons, mut pending) = (HashMap::new(), VecDeque::from([None]));
        while let Some(asker) = pending.pop_front() {
            for &(_, need, to) in self.needs.iter().filter(|(from, ..)| *from == asker) {
                if let Some(id) = to.filter(|id| !reasons.contains_key(id)) {
                    reasons.insert(id, (asker, need));
                    pending.push_back(to);
                }
            }
        }
        reasons
    }

    fn chain(&self, id: Id, reasons: &HashMap<Id, (Asker, &str)>) -> Vec<String> {
        let steps = std::iter::successors(reasons.get(&id), |(from, _)| reasons.get(&(*from)?));
        let mut lines: Vec<String> = steps.map(|(from, need)| self.need(*from, need)).collect();
        lines.reverse();
        lines
    }

    fn need(&self, from: Asker, need: &str) -> String {
        match from {
            Some(id) => format!("{} needs {need}", self.provider.catalog.get(id)),
            None => format!("the recipe asks for {need}"),
        }
    }

    fn conflict(&self, from: Asker, rival: Id) -> String {
        let catalog = self.provider.catalog;
        let (name, shown) = (catalog.get(rival).stanza.name, catalog.get(rival));
        let Some(package) = from.map(|id| catalog.get(id)) else {
            return format!("the recipe keeps {name} out");
        };
        let entry = catalog.conflicts(&package).iter().find(|it| it.matches.contains(&rival));
        match entry.map(|it| it.text).filter(|text| *text != name) {
            Some(text) => format!("{package} conflicts with {text}, and so with {shown}"),
            None => format!("{package} conflicts with {shown}"),
        }
    }
}

fn lack<'a>(need: &'a str, catalog: &Catalog<'a>) -> String {
    let relations = need.split('|').filter_map(|it| Relation::parse(it, catalog.arch));
    let others: Vec<Id> = relations.flat_map(|it| catalog.versions(it.name).to_vec()).collect();
    match others.is_empty() {
        true => format!("which no package for {} provides", catalog.arch),
        false => format!(
            "but there is only {}",
            text::list_first(3, others.iter().map(|&id| catalog.get(id)))
        ),
    }
}
