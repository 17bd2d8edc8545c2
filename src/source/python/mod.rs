//! `[python]`: `uv` resolves and installs for the target's platform, on a copy of the toolbox's
//! Python that runs on the host.

mod bytecode;
mod installed;
mod local;
mod options;
mod requirements;
mod specifier;
mod target;
mod uv;

use std::collections::HashSet;

pub use bytecode::compile;
pub use uv::use_index;

use super::environment::Environment;
use super::fetcher::Fetcher;
use super::kind::{EnvironmentSources, Kind, Purl, Readiness};
use super::pinned::{Provided, Source, downloaded};
use crate::oci::layer::Pack;
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{self, Recipe};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress::Task;
use crate::support::tree::{Ecosystem, Package};
use installed::{distribution_name, place};
use local::Local;
use requirements::Requirements;
use target::Target;
use uv::Uv;

pub(super) const KIND: Kind = Kind {
    tools,
    environments: sources,
    readiness: |_| vec![Readiness::of_program("python", "uv", "pipx install uv")],
    ..Kind::new(Ecosystem::Pypi, purl)
};

struct Python {
    recipe: Recipe,
    target: Target,
    requirements: Requirements,
    locals: Vec<Local>,
}

/// Local packages are built first: the lock pins what they depend on, and not their code.
fn sources(fetcher: Fetcher, recipe: &Recipe, provided: &Provided) -> Result<EnvironmentSources> {
    let Some(interpreter) = provided.python.clone().filter(|_| is_asked_for(recipe)) else {
        return Ok(Vec::new());
    };
    let target = Target::new(interpreter, provided.glibc, fetcher.arch)?;
    let requirements = Requirements::of(recipe, &target.markers, &fetcher.settings.variables)?;

    let uv = Uv { fetcher, recipe, target: &target, requirements: &requirements };
    let locals = requirements.locals.iter().map(|it| Local::build(it, &uv));
    let locals = locals.collect::<Result<_>>()?;
    Ok(vec![Box::new(Python { recipe: recipe.clone(), target, requirements, locals })])
}

impl Source for Python {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let mut asked = self.wanted();
        asked.extend(self.requirements.constraints.iter().map(|it| format!("constraint {it}")));
        asked.push(self.target.to_string());
        Request::new("python", asked).at(&self.requirements.options.join("\n"))
    }

    fn resolve(&self, fetcher: Fetcher) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("python {}", fetcher.arch));
        let pins = self.uv(fetcher).compile(&self.wanted())?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    /// They are installed together, so the cache has all or none.
    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let is_cached = Pack::cached(fetcher.store(), &self.key(pins)).is_some();
        Ok(if is_cached { Vec::new() } else { pins.iter().collect() })
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let pins: Vec<Pin> = missing.iter().copied().cloned().collect();
        let task = Task::spinner("installing Python packages");
        self.uv(fetcher).install_pins(&pins, &self.key(&pins))?;
        task.finish(format_args!("{} packages", pins.len()));
        Ok(())
    }

    /// The dependencies and the user's own packages, apart, since they change at different times.
    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let python = &self.target.python;
        let asked: HashSet<String> =
            self.requirements.wanted.iter().map(|it| name_in(it)).collect();

        let mut dependencies = Environment::new("python-packages", "[python]");
        if !pins.is_empty() {
            let pack = downloaded(Pack::cached(fetcher.store(), &self.key(pins)), "[python]")?;
            place(&pack, python, pins, &|name| asked.contains(name), &mut dependencies)?;
        }

        let mut own = Environment::new("python-local", "[python]");
        for local in &self.locals {
            place(&local.pack, python, &[], &|_| true, &mut own)?;
        }
        Ok(vec![dependencies, own])
    }

    /// Packages of these names that came with the interpreter.
    fn displace(&self, pins: &[Pin], earlier: &mut Environment) {
        let (python, tree) = (&self.target.python, &mut earlier.tree);
        let locals = self.locals.iter().map(|local| &local.name);
        let names: HashSet<&String> = pins.iter().map(|pin| &pin.name).chain(locals).collect();
        let is_replaced = |package: &Package| names.contains(&distribution_name(&package.name));

        let theirs = tree.under(&python.site).chain(tree.under(&python.scripts));
        let replaced = theirs.filter(|(path, entry)| {
            entry.origin.package().is_some_and(is_replaced)
                && (!entry.is_directory() || path.name().ends_with(b"-info"))
        });
        for path in replaced.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            tree.remove(&path);
        }
    }

    fn unpinned_inputs(&self) -> Vec<Digest> {
        self.locals.iter().map(|local| local.key).collect()
    }
}

impl Python {
    /// What the recipe and its local packages need from elsewhere.
    fn wanted(&self) -> Vec<String> {
        let is_local = |line: &String| self.locals.iter().any(|it| it.name == name_in(line));
        let needs = self.locals.iter().flat_map(|local| &local.requires);
        self.requirements.wanted.iter().chain(needs).filter(|it| !is_local(it)).cloned().collect()
    }

    fn key(&self, pins: &[Pin]) -> Digest {
        // Of the options, only these change what a pin installs as.
        let forms: Vec<_> =
            self.requirements.options.iter().filter(|it| it.contains("-binary")).collect();
        Digest::of_json(&("python-1", self.target.to_string(), self.target.arch, pins, forms))
    }

    fn uv<'a>(&'a self, fetcher: Fetcher<'a>) -> Uv<'a> {
        Uv { fetcher, recipe: &self.recipe, target: &self.target, requirements: &self.requirements }
    }
}

fn name_in(requirement: &str) -> String {
    distribution_name(recipe::package_name(requirement))
}

fn is_asked_for(recipe: &Recipe) -> bool {
    recipe.all(|it| &it.python.packages).next().is_some()
        || recipe.value(|it| &it.python.requirements).is_some()
}

/// Debian's interpreter, unless the recipe has conda's.
fn tools(recipe: &Recipe) -> Vec<&'static str> {
    let mut conda = recipe.all(|it| &it.conda.packages).map(|it| recipe::package_name(it));
    match is_asked_for(recipe) {
        false => Vec::new(),
        true if conda.any(|name| name == "python") => vec!["pip"],
        true => vec!["python", "pip"],
    }
}

fn purl(package: &Package) -> Purl {
    Purl::new("pypi", &package.name.to_lowercase().replace('_', "-"))
}
