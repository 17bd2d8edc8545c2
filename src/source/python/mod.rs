//! `[python]`: `uv` resolves and installs for the target's platform, on a copy of the toolbox's
//! Python that runs on the host.

mod bytecode;
mod host;
mod installed;
mod interpreter;
mod local;
mod requirements;
mod uv;

pub use bytecode::compile;
pub use interpreter::{Interpreter, minor};
pub use uv::use_pips_index;

use super::{Environment, Fetcher};
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::recipe::{self, Recipe};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::progress::Task;
use installed::{distribution_name, place};
use local::Local;
use requirements::Requirements;
use uv::Uv;

/// The packages that a recipe asks for, resolved.
pub struct Packages {
    requirements: Requirements,
    pins: Vec<Pin>,
    locals: Vec<Local>,
}

pub fn is_asked_for(recipe: &Recipe) -> bool {
    recipe.all(|it| &it.python.packages).next().is_some()
        || recipe.value(|it| &it.python.requirements).is_some()
}

impl Packages {
    /// Local packages are built first: the lock pins what they depend on, and not their code.
    pub fn resolve(fetcher: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<Self> {
        let requirements = Requirements::of(recipe)?;
        let uv = Uv { fetcher, recipe, python, requirements: &requirements };
        let locals: Vec<Local> =
            requirements.locals.iter().map(|it| Local::build(it, &uv)).collect::<Result<_>>()?;

        let is_local = |line: &String| {
            locals.iter().any(|it| it.name == distribution_name(recipe::package_name(line)))
        };
        let needs = locals.iter().flat_map(|local| local.requires.clone());
        let wanted: Vec<String> =
            requirements.wanted.iter().cloned().chain(needs).filter(|it| !is_local(it)).collect();

        let asked =
            wanted.iter().chain(&requirements.constraints).cloned().chain([python.target()]);
        let indexes = requirements.options.join("\n");
        let pins = fetcher.pins.resolve_at(&indexes, fetcher.arch, "python", asked, || {
            let task = Task::spinner(format_args!("python {}", fetcher.arch));
            let pins = uv.compile(&wanted)?;
            task.finish(format_args!("{} packages resolved", pins.len()));
            Ok(pins)
        })?;
        Ok(Self { requirements, pins, locals })
    }

    /// The dependencies and the user's own packages, apart, since they change at different times.
    pub fn install(
        &self,
        fetcher: Fetcher,
        recipe: &Recipe,
        python: &Interpreter,
    ) -> Result<[Environment; 2]> {
        // Of the options, only these change what a pin installs as.
        let forms: Vec<_> =
            self.requirements.options.iter().filter(|it| it.contains("-binary")).collect();
        let key = Digest::of_json(&("python-1", python.target(), fetcher.arch, &self.pins, forms));
        let pack = match Pack::cached(fetcher.store(), &key) {
            Some(pack) => pack,
            None => {
                fetcher.may_download("these Python packages")?;
                let task = Task::spinner("installing Python packages");
                let uv = Uv { fetcher, recipe, python, requirements: &self.requirements };
                let pack = uv.install_pins(&self.pins, &key)?;
                task.finish(format_args!("{} packages", self.pins.len()));
                pack
            }
        };

        let asked: Vec<String> = self
            .requirements
            .wanted
            .iter()
            .map(|it| distribution_name(recipe::package_name(it)))
            .collect();
        let mut dependencies = Environment::new("python-packages", "[python]");
        place(
            &pack,
            python,
            &self.pins,
            &|name| asked.iter().any(|it| it == name),
            &mut dependencies,
        )?;

        let mut own = Environment::new("python-local", "[python]");
        for local in &self.locals {
            place(&local.pack, python, &[], &|_| true, &mut own)?;
        }
        Ok([dependencies, own])
    }

    /// One digest for each local package, of all that it was built from.
    pub fn local_builds(&self) -> impl Iterator<Item = Digest> {
        self.locals.iter().map(|local| local.key)
    }

    /// Takes out of conda's environment the Python packages that these replace.
    pub fn displace(&self, conda: &mut Environment, python: &Interpreter) {
        let conda = &mut conda.tree;
        let names = self
            .pins
            .iter()
            .map(|pin| &pin.name)
            .chain(self.locals.iter().map(|local| &local.name));
        let names: std::collections::HashSet<&String> = names.collect();
        let ours = conda.under(&python.site).chain(conda.under(&python.scripts));
        let replaced = ours.filter(|(path, entry)| {
            let is_replaced = entry
                .origin
                .package()
                .is_some_and(|it| names.contains(&distribution_name(&it.name)));
            is_replaced && (!entry.is_directory() || path.name().ends_with(b"-info"))
        });
        for path in replaced.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            conda.remove(&path);
        }
    }
}
