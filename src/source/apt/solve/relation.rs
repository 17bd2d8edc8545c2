//! One entry of a field such as `Depends`: a name, and perhaps a bound on its version.

use std::cmp::Ordering;

use debversion::Version;

use crate::support::platform::Arch;

pub struct Relation<'a> {
    pub name: &'a str,
    /// The operator, and the version.
    bound: Option<(&'a str, Version)>,
}

impl<'a> Relation<'a> {
    /// `NAME[:ARCH] [(OPERATOR VERSION)]`. `None` if it is about another architecture.
    pub fn parse(text: &'a str, arch: Arch) -> Option<Self> {
        let (name, bound) = text.split_once('(').unwrap_or((text, ""));
        let bound = bound.split(')').next().unwrap_or_default().trim();
        let number = bound.trim_start_matches(['<', '=', '>']);
        let operator = &bound[..bound.len() - number.len()];
        Some(Self {
            name: without_arch(name.trim(), arch)?,
            bound: (!bound.is_empty()).then(|| (operator, version(number.trim()))),
        })
    }

    /// `None` is what a `Provides` without a version offers, which meets no bound.
    pub fn accepts(&self, offered: Option<&Version>) -> bool {
        let Some((operator, bound)) = &self.bound else { return true };
        offered.is_some_and(|offered| match offered.cmp(bound) {
            Ordering::Less => operator.starts_with('<'),
            Ordering::Equal => !["<<", ">>"].contains(operator),
            Ordering::Greater => operator.starts_with('>'),
        })
    }

    /// Of an entry of `Provides`.
    pub fn offered(&self) -> Option<&Version> {
        self.bound.as_ref().map(|(_, version)| version)
    }
}

/// The entries of a field, each with its alternatives.
pub fn entries(field: &str) -> impl Iterator<Item = &str> {
    field.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// A toolbox has one architecture, so every qualifier but another's name means that one.
pub fn without_arch(name: &str, arch: Arch) -> Option<&str> {
    match name.split_once(':') {
        Some((name, qualifier)) => {
            ["any", "all", "native", arch.name()].contains(&qualifier).then_some(name)
        }
        None => Some(name),
    }
}

/// Like apt, and unlike the crate's parser, it takes any ASCII text.
pub fn version(text: &str) -> Version {
    let numbered = text.split_once(':').and_then(|(epoch, rest)| Some((epoch.parse().ok()?, rest)));
    let (epoch, rest) = numbered.map_or((None, text), |(epoch, rest)| (Some(epoch), rest));
    let (upstream, revision) = rest.rsplit_once('-').map_or((rest, None), |(a, b)| (a, Some(b)));
    Version { epoch, upstream_version: upstream.into(), debian_revision: revision.map(Into::into) }
}
