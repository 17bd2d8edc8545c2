//! Which requirements bring each package in, for `ohpack why`.

use std::collections::{BTreeMap, HashSet, VecDeque};

use pep508_rs::MarkerEnvironment;

use super::distribution::Distribution;
use super::specifier;
use crate::recipe::package_name;
use crate::support::tree::distribution_name;

/// For each package, the shortest chain from one of `wanted`, as `httpx -> httpcore -> h11`.
pub fn of(
    wanted: &[String],
    installed: &[Distribution],
    markers: &MarkerEnvironment,
) -> BTreeMap<String, String> {
    let installed: BTreeMap<_, _> = installed.iter().map(|it| (it.name(), it)).collect();
    let read = |line: &str, extras: &[_]| {
        // Most lines are for extras that nobody asked for, and need not be parsed.
        installed.get(&distribution_name(package_name(line)))?;
        specifier::requirement(line).ok().filter(|it| it.marker.evaluate(markers, extras))
    };

    let mut waiting: VecDeque<_> =
        wanted.iter().filter_map(|line| Some((read(line, &[])?, String::new()))).collect();
    let (mut chains, mut seen) = (BTreeMap::new(), HashSet::new());
    while let Some((requirement, above)) = waiting.pop_front() {
        let (name, extras) = (requirement.name.to_string(), requirement.extras);
        if !seen.insert((name.clone(), extras.clone())) {
            continue;
        }
        let chain = format!("{above}{name}");
        let lines = installed.get(&name).into_iter().flat_map(|it| it.requirements());
        waiting.extend(lines.filter_map(|it| Some((read(it, &extras)?, format!("{chain} -> ")))));
        chains.entry(name).or_insert(chain);
    }
    chains
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::python::target::markers;
    use crate::support::platform::Arch;

    #[test]
    fn a_chain_follows_only_the_requirements_that_hold() {
        let metadata = [
            "Name: App\nRequires-Dist: deep; os_name == 'nt'\nRequires-Dist: deep; extra == 'no'\n\
             Requires-Dist: Mid_Dle[x]; extra == 'yes'",
            "Name: mid.dle\nRequires-Dist: deep; extra == 'x'\nRequires-Dist: app",
            "Name: deep",
        ];
        let markers = markers("3.12.4", Arch::Amd64).unwrap();
        let chains =
            of(&["app[yes]>=1".into()], &metadata.map(Distribution::described_by), &markers);
        assert_eq!(
            Vec::from_iter(chains.values()),
            ["app", "app -> mid-dle -> deep", "app -> mid-dle"]
        );
    }
}
