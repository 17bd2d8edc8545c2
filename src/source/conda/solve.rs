//! Solving with rattler, for a platform that need not be the host's.

use std::collections::{BTreeSet, HashSet};

use rattler_conda_types::package::BuildString;
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, Matches, PackageName, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_solve::resolvo::Solver;
use rattler_solve::{SolveError, SolverImpl, SolverTask};

use super::channel::{Channel, DOWNLOADS_AT_ONCE, Mirror};
use super::repodata::Repodata;
use crate::recipe::lock::Pin;
use crate::source::fetcher::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::platform::Arch;
use crate::support::{text, workers};

const CONFLICT_LINES: usize = 14;
const LINE_WIDTH: usize = 160;

pub fn subdir(arch: Arch) -> Subdir {
    match arch {
        Arch::Amd64 => Subdir::Linux64,
        Arch::Arm64 => Subdir::LinuxAarch64,
    }
}

pub fn parse(spec: &str) -> Result<MatchSpec> {
    MatchSpec::from_str(spec, ParseStrictness::Lenient).map_err(|fault| {
        error!(Recipe, "`{spec}` is not a conda package: {fault}")
            .help("write it as `name`, `name=1.2` or `name>=1.2,<2`")
    })
}

pub fn pins(
    fetcher: Fetcher,
    channel: &Channel,
    specs: &[String],
    kept: &[Pin],
    updated: &[String],
) -> Result<Vec<Pin>> {
    let specs: Vec<MatchSpec> = specs.iter().map(|it| parse(it)).collect::<Result<_>>()?;
    let records = channel.with_mirror(|mirror| reachable(fetcher, mirror, &specs))?;

    let kept: HashSet<&String> = kept.iter().filter_map(|pin| pin.path.as_ref()).collect();
    let favoured: Vec<&RepoDataRecord> =
        records.iter().filter(|it| kept.contains(&path(it))).collect();
    let solve = |constraints, locked_packages| {
        let task = SolverTask {
            specs: specs.clone(),
            constraints,
            locked_packages,
            virtual_packages: target(fetcher.arch),
            ..SolverTask::from_iter([&records])
        };
        Solver.solve(task).map(|it| it.records).map_err(|fault| conflict(fault, fetcher.arch))
    };

    // What is to move goes where a fresh solution has it, even if others must follow.
    let fresh = if updated.is_empty() { Vec::new() } else { solve(Vec::new(), Vec::new())? };
    let is_updated = |it: &&RepoDataRecord| {
        updated.iter().any(|name| name == it.package_record.name.as_normalized())
    };
    let moved = exactly(fresh.iter().filter(is_updated))?;

    // A favoured package gives way to a new one's latest version, so those that the recipe names
    // are held where they are, unless nothing fits then.
    let is_named = |it: &&RepoDataRecord| specs.iter().any(|spec| spec.matches(&it.package_record));
    let held = exactly(favoured.iter().copied().filter(is_named))?;
    let solved = match solve([&moved[..], &held].concat(), favoured.clone()) {
        Err(_) if !held.is_empty() => solve(moved, favoured.clone()),
        solved => solved,
    };
    solved?.iter().map(pin).collect()
}

fn exactly<'a>(records: impl Iterator<Item = &'a RepoDataRecord>) -> Result<Vec<MatchSpec>> {
    let packages = records.map(|it| &it.package_record);
    packages.map(|it| parse(&format!("{} =={}", it.name.as_normalized(), it.version))).collect()
}

/// The records of the packages that are asked for, and of all that any of those could need.
fn reachable(
    fetcher: Fetcher,
    mirror: &Mirror,
    specs: &[MatchSpec],
) -> Result<Vec<RepoDataRecord>> {
    let indexes = indexes(fetcher, mirror)?;
    let asked = specs.iter().filter_map(|spec| spec.name.as_exact());
    let mut wanted: BTreeSet<String> = asked.map(|name| name.as_normalized().into()).collect();
    wanted.iter().try_for_each(|name| require_listed(name, &indexes, mirror, fetcher.arch))?;

    let has_pip = indexes.iter().flat_map(Repodata::names).any(|name| name == "pip");
    let (mut records, mut seen) = (Vec::new(), HashSet::new());
    while !wanted.is_empty() {
        let pairs: Vec<_> =
            wanted.iter().flat_map(|name| indexes.iter().map(move |it| (it, name))).collect();
        let found =
            workers::try_map(&pairs, DOWNLOADS_AT_ONCE, |(index, name)| index.records(name))?;
        let mut found: Vec<RepoDataRecord> = found.into_iter().flatten().collect();
        seen.extend(std::mem::take(&mut wanted));

        // As in conda and mamba, Python comes with pip.
        for record in found.iter_mut().map(|it| &mut it.package_record) {
            record
                .depends
                .extend((has_pip && record.name.as_normalized() == "python").then(|| "pip".into()));
        }
        let needs: HashSet<&String> =
            found.iter().flat_map(|it| &it.package_record.depends).collect();
        let names = needs.iter().map(|it| PackageName::normalized_name_from_matchspec_str(it));
        wanted.extend(names.filter(|name| !seen.contains(&**name)).map(String::from));
        records.extend(found);
    }
    tracing::debug!("conda: {} records of {} packages", records.len(), seen.len());
    Ok(records)
}

/// A channel may lack either subdir, but not both.
fn indexes<'a>(fetcher: Fetcher<'a>, mirror: &'a Mirror) -> Result<Vec<Repodata<'a>>> {
    let store = &fetcher.transports.store;
    let subdirs = [subdir(fetcher.arch).as_str(), Subdir::NoArch.as_str()];
    let opened =
        workers::map(&subdirs, subdirs.len(), |subdir| Repodata::open(mirror, store, subdir));

    let is_missing = |it: &Result<_>| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound);
    if opened.iter().all(is_missing) {
        return Err(error!(Source, "{} has no repodata for {}", mirror.name(), subdirs[0])
            .help("check `channel` under [conda], OHPACK_CONDA_CHANNEL and your .condarc"));
    }
    opened.into_iter().filter(|it| !is_missing(it)).collect()
}

fn require_listed(name: &str, indexes: &[Repodata], mirror: &Mirror, arch: Arch) -> Result<()> {
    let names = || indexes.iter().flat_map(Repodata::names);
    if name.starts_with("__") || names().any(|it| it == name) {
        return Ok(());
    }
    let fault = error!(Source, "{} has no package {name} for {}", mirror.name(), subdir(arch));
    Err(fault.help(match text::nearest(name, BTreeSet::from_iter(names())) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "check its name, or name another `channel` under [conda]".into(),
    }))
}

/// What the solver is told of the target, in place of what it would find on the host.
fn target(arch: Arch) -> Vec<GenericVirtualPackage> {
    let all = [
        ("__unix", "0", "0"),
        ("__linux", "5.10", "0"),
        ("__glibc", "2.28", "0"),
        ("__archspec", "1", arch.machine()),
    ];
    let package = |(name, version, build): (&str, &str, &str)| GenericVirtualPackage {
        name: PackageName::new_unchecked(name),
        version: version.parse().expect("these versions are constant"),
        build_string: BuildString::new_unchecked(build),
    };
    all.map(package).into()
}

fn path(record: &RepoDataRecord) -> String {
    format!("{}/{}", record.package_record.subdir, record.identifier)
}

fn pin(record: &RepoDataRecord) -> Result<Pin> {
    let (package, path) = (&record.package_record, path(record));
    let sha256 = package.sha256.ok_or_else(|| {
        error!(Source, "the channel gives no SHA-256 for {path}").help("index the channel again")
    })?;
    Ok(Pin {
        name: package.name.as_normalized().to_owned(),
        version: package.version.to_string(),
        path: Some(path),
        digests: vec![Digest::from_hex(&hex::encode(sha256))?],
    })
}

/// The solver's tree can run to thousands of lines, so only the first reason for each package stays.
fn conflict(fault: SolveError, arch: Arch) -> Error {
    let SolveError::Unsolvable(reasons) = fault else {
        return error!(Source, "the conda packages cannot be solved: {fault}");
    };
    let whole = reasons.join("\n");
    tracing::debug!("{whole}");

    let depth = |line: &str| line.chars().take_while(|c| !c.is_alphanumeric() && *c != '_').count();
    let (mut shown, mut last, mut is_first_branch) = (Vec::new(), 0, true);
    for line in whole.lines().filter(|line| !line.trim().is_empty()) {
        let starts_a_package = !line.starts_with([' ', '│']);
        is_first_branch = starts_a_package || (is_first_branch && depth(line) > last);
        last = depth(line);
        shown.extend(is_first_branch.then(|| format!("\n    {}", shortened(line))));
    }
    let shown = shown[..shown.len().min(CONFLICT_LINES)].concat();
    error!(Conflict, "the conda packages cannot be installed together on {}:{shown}", subdir(arch))
        .help("loosen or take out one of these versions; -v prints all of the solver's reasons")
}

/// Cuts the middle, where versions are listed.
fn shortened(line: &str) -> String {
    let characters: Vec<char> = line.chars().collect();
    if characters.len() <= LINE_WIDTH {
        return line.to_owned();
    }
    let (start, end) =
        (&characters[..LINE_WIDTH / 2], &characters[characters.len() - LINE_WIDTH / 2..]);
    format!("{} … {}", String::from_iter(start), String::from_iter(end))
}
