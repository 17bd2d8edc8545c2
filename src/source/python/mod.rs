//! `[python]`, `[[python_app]]` and `[[wheel]]`: `uv` resolves and installs for the target's
//! platform, on a copy of the toolbox's Python that runs on the host.

mod answers;
mod app;
mod bytecode;
mod chains;
mod config;
mod distribution;
mod installed;
mod isolation;
mod local;
mod options;
mod packages;
mod project;
mod pylock;
mod releases;
mod repository;
mod requirements;
mod rivals;
mod specifier;
mod target;
mod uv;
mod wheel;

use std::process::Command;

pub use bytecode::compile;
pub use isolation::isolate_toolbox_commands;

use super::fetcher::Fetcher;
use super::kind::{EnvironmentSources, Kind, NATIVE_LIBRARIES, Purl, Readiness};
use super::pinned::Provided;
use super::settings::Settings;
use crate::recipe::{self, Recipe};
use crate::support::error::Result;
use crate::support::tree::{Ecosystem, Package};
use app::App;
use packages::Packages;
use requirements::Requirements;
use target::Target;
use wheel::OneWheel;

pub(super) const KIND: Kind =
    Kind { tools, environments: sources, readiness, ..Kind::new(Ecosystem::Pypi, purl) };

/// uv, with the indexes that the user has named for it or for pip.
pub fn uv_command(settings: &Settings) -> Result<Command> {
    config::Config::read(settings, None).command(false)
}

fn readiness(settings: &Settings) -> Vec<Readiness> {
    let uv = config::program(settings).to_string_lossy();
    vec![Readiness::of_program("python", &uv, "pipx install uv")]
}

fn sources(fetcher: Fetcher, recipe: &Recipe, provided: &Provided) -> Result<EnvironmentSources> {
    let mut sources: EnvironmentSources = Vec::new();
    if let Some(interpreter) = provided.python.clone().filter(|_| is_asked_for(recipe)) {
        let target = Target::new(interpreter, provided.glibc, fetcher.arch)?;
        let requirements = Requirements::of(recipe, &target.markers, &fetcher.settings.variables)?;
        sources.push(Box::new(Packages::new("python", fetcher, recipe, target, requirements)?));
    }

    for fragment in &recipe.fragments {
        for index in 0..fragment.document.python_app.len() {
            sources.push(Box::new(App::new(fetcher, recipe, provided, fragment, index)?));
        }
        for wheel in &fragment.document.wheel {
            sources.push(Box::new(OneWheel::new(wheel, recipe, provided, fetcher.arch)));
        }
    }
    Ok(sources)
}

fn is_asked_for(recipe: &Recipe) -> bool {
    recipe.all(|it| &it.python.packages).next().is_some()
        || recipe.value(|it| &it.python.requirements).is_some()
}

/// Debian's interpreter, unless the recipe has conda's.
fn tools(recipe: &Recipe) -> Vec<&'static str> {
    let mut conda = recipe.all(|it| &it.conda.packages).map(|it| recipe::package_name(it));
    let apps = || recipe.all(|it| &it.python_app);
    let needs_python = is_asked_for(recipe) || apps().any(|app| app.python.is_none());
    let has_wheels = apps().next().is_some() || recipe.all(|it| &it.wheel).next().is_some();

    let needed = [
        ("python", needs_python && !conda.any(|name| name == "python")),
        ("pip", is_asked_for(recipe)),
        (NATIVE_LIBRARIES, has_wheels),
    ];
    needed.into_iter().filter_map(|(tool, is_needed)| is_needed.then_some(tool)).collect()
}

fn purl(package: &Package) -> Purl {
    Purl::new("pypi", &package.name.to_lowercase().replace('_', "-"))
}
