//! One set of Python packages that are resolved and installed together.

use std::collections::HashSet;

use pep508_rs::pep440_rs::VersionSpecifiers;

use super::distribution::Distribution;
use super::installed::place;
use super::local::Local;
use super::project::{self, UvLock};
use super::requirements::Requirements;
use super::target::Target;
use super::uv::Uv;
use super::{chains, pylock, releases, rivals, specifier};
use crate::oci::layer::Pack;
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{self, Recipe};
use crate::source::environment::Environment;
use crate::source::fetcher::Fetcher;
use crate::source::pinned::{Source, downloaded};
use crate::support::digest::Digest;
use crate::support::error::{ErrorKind, Result, error};
use crate::support::progress::Task;
use crate::support::tree::distribution_name;

/// A line of a request, since such a Python takes other wheels.
const FREE_THREADED: &str = "free-threaded";

pub struct Packages {
    /// Its name in the lock.
    pub table: String,
    pub target: Target,
    pub locals: Vec<Local>,
    /// A project's own lock, which then says all that is installed.
    pub uv_lock: Option<UvLock>,
    names_threads: bool,
    recipe: Recipe,
    requirements: Requirements,
}

impl Source for Packages {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let mut asked = self.wanted();
        asked.extend(self.requirements.constraints.iter().map(|it| format!("constraint {it}")));
        asked.push(self.target.to_string());
        asked.extend(self.names_threads.then(|| FREE_THREADED.into()));
        Request::new(&self.table, asked).at(&self.requirements.options.join("\n"))
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        if let Some(lock) = &self.uv_lock {
            return Ok(lock.pins.clone());
        }
        self.requirements.locals.iter().for_each(|it| project::warn_of_ignored_settings(&it.path));

        let task = Task::spinner(format_args!("{} {}", self.table, fetcher.arch));
        let wanted = self.wanted();
        let is_unchanged = |line: &&String| fetcher.pins.was_asked(fetcher.arch, &self.table, line);
        let unchanged: Vec<&String> = wanted.iter().filter(is_unchanged).collect();
        let pins = self.uv(fetcher).compile(&wanted, &pylock::earlier(kept, &unchanged))?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let packs = self.cached(fetcher, pins);
        let lacking = pins.iter().zip(packs.iter().cycle()).filter(|(_, pack)| pack.is_none());
        Ok(lacking.map(|(pin, _)| pin).collect())
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let pins: Vec<Pin> = missing.iter().copied().cloned().collect();
        let task = Task::spinner("installing Python packages");
        let uv = self.uv(fetcher);
        let installed = match &self.uv_lock {
            Some(lock) => lock.install(&uv, &uv.key(&pins)).map(drop),
            None => releases::install(&uv, missing),
        };
        if let Err(fault) = installed {
            // A compiler's failure is often only the sign of a Python that is too new.
            let misfit = self.require_fit(fetcher, &pins).err();
            return Err(misfit.filter(|it| it.kind() == ErrorKind::Platform).unwrap_or(fault));
        }
        task.finish(format_args!("{} packages", pins.len()));
        Ok(())
    }

    /// The dependencies and the user's own packages, apart, since they change at different times.
    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let python = &self.target.python;
        let asked = self.asked();

        let mut dependencies = Environment::new("python-packages", "[python]");
        dependencies.pinned.extend(self.pinned());
        let mut installed = Vec::new();
        for pack in self.cached(fetcher, pins) {
            let pack = downloaded(pack, "a Python package")?;
            let placed = place(&pack, python, pins, &|it| asked.contains(it), &mut dependencies)?;
            installed.extend(placed);
        }
        let needs = self.locals.iter().flat_map(|local| &local.requires);
        let wanted: Vec<String> = self.requirements.wanted.iter().chain(needs).cloned().collect();
        dependencies.chains = chains::of(&wanted, &installed, &self.target.markers);

        let mut own = Environment::new("python-local", "[python]");
        for local in &self.locals {
            place(&local.pack, python, &[], &|_| true, &mut own)?;
            own.pinned.insert(local.name.clone());
        }
        Ok(vec![dependencies, own])
    }

    fn displace(&self, own: &mut [Environment], earlier: &mut Environment) -> Result<()> {
        own.iter_mut().try_for_each(|own| rivals::settle(&self.target, own, earlier))
    }

    fn unpinned_inputs(&self) -> Vec<Digest> {
        self.locals.iter().map(|local| local.key).collect()
    }
}

impl Packages {
    /// Local packages are built first: the lock pins what they depend on, and not their code.
    pub fn new(
        table: &str,
        fetcher: Fetcher,
        recipe: &Recipe,
        target: Target,
        requirements: Requirements,
    ) -> Result<Self> {
        let uv = Uv { fetcher, recipe, target: &target, requirements: &requirements };
        let locals = requirements.locals.iter().map(|it| Local::build(it, &uv));
        let locals = locals.collect::<Result<_>>()?;

        // A lock of version 0.1.0 lacks that line, and holds for as long as it has this Python.
        let (lock, arch) = (fetcher.pins, fetcher.arch);
        let predates_it = !lock.counterparts(&target.python.pin, arch, arch).is_empty()
            && lock.was_asked(arch, table, &target.to_string())
            && !lock.was_asked(arch, table, FREE_THREADED);
        let names_threads = target.python.is_free_threaded() && !predates_it;

        let (table, recipe) = (table.to_owned(), recipe.clone());
        Ok(Self { table, target, locals, uv_lock: None, names_threads, recipe, requirements })
    }

    /// Fails if a package that the recipe names says that it cannot run on this Python. uv takes no
    /// notice of an upper bound, so the packages themselves are asked.
    pub fn require_fit(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<()> {
        let (asked, uv) = (self.asked(), self.uv(fetcher));
        let named: Vec<Pin> =
            pins.iter().filter(|pin| asked.contains(&pin.name)).cloned().collect();
        let missing = self.missing(fetcher, &named)?;
        if !missing.is_empty() {
            releases::install(&uv, &missing)?;
        }

        let ours = self.target.markers.python_full_version();
        for pack in releases::cached(&uv, &named) {
            let package = Distribution::of_pack(&downloaded(pack, "a Python package")?)?;
            let wanted = package.field("Requires-Python");
            if wanted.parse::<VersionSpecifiers>().is_ok_and(|it| !it.contains(&ours.version)) {
                let (name, version) = (package.field("Name"), package.field("Version"));
                return Err(error!(
                    Platform,
                    "{name} {version} requires Python {wanted}, and this one is {ours}"
                )
                .help("put it in a [[python_app]] whose `python` fits, as in python = \"3.12\""));
            }
        }
        Ok(())
    }

    /// A pack for each pin; or one for them all, since a project's lock is installed as a whole.
    fn cached(&self, fetcher: Fetcher, pins: &[Pin]) -> Vec<Option<Pack>> {
        let uv = self.uv(fetcher);
        match self.uv_lock.is_some() && !pins.is_empty() {
            true => vec![Pack::cached(fetcher.store(), &uv.key(pins))],
            false => releases::cached(&uv, pins),
        }
    }

    fn asked(&self) -> HashSet<String> {
        self.requirements.wanted.iter().map(|it| name_in(it)).collect()
    }

    /// What the recipe and its local packages need from elsewhere.
    fn wanted(&self) -> Vec<String> {
        if let Some(lock) = &self.uv_lock {
            return vec![format!("uv.lock {}", Digest::of_json(&lock.pins))];
        }
        let is_local = |line: &String| self.locals.iter().any(|it| it.name == name_in(line));
        let needs = self.locals.iter().flat_map(|local| &local.requires);
        self.requirements.wanted.iter().chain(needs).filter(|it| !is_local(it)).cloned().collect()
    }

    /// The packages of which a requirement or a constraint names a version or a place.
    fn pinned(&self) -> impl Iterator<Item = String> {
        let lines = self.requirements.wanted.iter().chain(&self.requirements.constraints);
        let is_bare =
            |line: &str| specifier::requirement(line).is_ok_and(|it| it.version_or_url.is_none());
        lines.filter(move |line| !is_bare(line)).map(|line| name_in(line))
    }

    fn uv<'a>(&'a self, fetcher: Fetcher<'a>) -> Uv<'a> {
        Uv { fetcher, recipe: &self.recipe, target: &self.target, requirements: &self.requirements }
    }
}

pub fn name_in(requirement: &str) -> String {
    distribution_name(recipe::package_name(requirement))
}
