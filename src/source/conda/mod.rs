//! `[conda]`: `micromamba` solves and downloads; ohpack links, and runs no package's script.

mod link;
mod mamba;

use std::collections::BTreeSet;

use super::environment::Environment;
use super::fetcher::Fetcher;
use super::interpreter::{self, HostCopy, Interpreter};
use super::kind::{EnvironmentSources, Kind, Purl, Readiness};
use super::pinned::{Pinned, Provided, Source, downloaded};
use crate::oci::layer::Pack;
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{self, Recipe};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::tree::{Ecosystem, Package, Tree};
use link::Unlinked;
use mamba::Mamba;

const DEFAULT_CHANNEL: &str = "conda-forge";
const PYTHON: &str = "python";

pub const KIND: Kind = Kind {
    tools,
    environments: sources,
    readiness: |_| vec![Readiness::of_program("conda", "micromamba", mamba::INSTALL)],
    ..Kind::new(Ecosystem::Conda, purl)
};

struct Conda {
    specs: Vec<String>,
    /// The recipe's channel, or else the default or the host's mirror of it.
    channel: String,
    /// The last part of the recipe's channel, which is the same on every mirror.
    channel_name: String,
    root: ImagePath,
    /// The version, if this is only a Python for applications and not the recipe's `[conda]`.
    python_alone: Option<String>,
}

fn tools(recipe: &Recipe) -> Vec<&'static str> {
    let own = recipe.all(|it| &it.conda.packages).next().map(|_| "conda");
    own.into_iter().chain(python_versions(recipe).first().map(|_| "app-python")).collect()
}

fn python_versions(recipe: &Recipe) -> BTreeSet<&String> {
    recipe.all(|it| &it.python_app).filter_map(|app| app.python.as_ref()).collect()
}

fn sources(fetcher: Fetcher, recipe: &Recipe, provided: &Provided) -> Result<EnvironmentSources> {
    let conda = Conda::of(fetcher, recipe);
    if conda.specs.iter().any(|spec| spec.contains("::")) {
        return Err(error!(Recipe, "a package under [conda] cannot name a channel of its own")
            .help("take `CHANNEL::` out; `channel` names one for them all"));
    }
    let mut sources: EnvironmentSources = Vec::new();
    if !conda.specs.is_empty() {
        sources.push(Box::new(conda));
    }

    let is_lacking = |version: &&String| !provided.all_pythons.iter().any(|it| it.is(version));
    for version in python_versions(recipe).into_iter().filter(is_lacking) {
        sources.push(Box::new(Conda {
            specs: vec![format!("{PYTHON}={version}")],
            root: recipe.prefix.join(format!("micromamba/envs/{PYTHON}{version}")),
            python_alone: Some(version.clone()),
            ..Conda::of(fetcher, recipe)
        }));
    }
    Ok(sources)
}

impl Source for Conda {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let asked = self.specs.iter().cloned().chain([format!("channel {}", self.channel_name)]);
        let table = self
            .python_alone
            .iter()
            .fold("conda".to_owned(), |it, own| format!("{it} python {own}"));
        Request::new(table, asked).at(&self.channel)
    }

    fn resolve(&self, fetcher: Fetcher, _kept: &[Pin]) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("conda {}", fetcher.arch));
        let pins = Mamba::new(fetcher, &self.channel)?.solve(&self.specs)?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let mut missing = Vec::new();
        for pin in pins {
            if Pack::cached(fetcher.store(), &pin.digest()?).is_none() {
                missing.push(pin);
            }
        }
        Ok(missing)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let task = Task::spinner("conda downloads");
        Mamba::new(fetcher, &self.channel)?.download(missing)?;
        task.finish(format_args!("{} packages", missing.len()));
        Ok(())
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let asked: BTreeSet<&str> = self.specs.iter().map(|it| recipe::package_name(it)).collect();
        let python = pins.iter().find(|pin| pin.name == PYTHON);
        let python = python.map(|pin| interpreter::minor(&pin.version));

        let mut environment = match &self.python_alone {
            Some(version) => {
                Environment::new(format!("python-{version}"), format!("python = \"{version}\""))
            }
            None => Environment::new("conda", "[conda]"),
        };
        for package in &self.read(fetcher, pins)? {
            let commands = package.link(&self.root, python, &mut environment.tree);
            let commands = commands.context(|| &package.origin)?;
            if asked.contains(package.name()) && self.python_alone.is_none() {
                environment.commands.extend(commands);
            }
        }
        Ok(vec![environment])
    }

    /// Its Python wins over Debian's.
    fn provide(&self, pins: &[Pin], provided: &mut Provided) {
        let Some(pin) = pins.iter().find(|pin| pin.name == PYTHON) else { return };
        let minor = interpreter::minor(&pin.version);
        let python = Interpreter {
            pin: pin.clone(),
            pins: pins.to_vec(),
            root: self.root.clone(),
            site: self.root.join(format!("lib/python{minor}/site-packages")),
            scripts: self.root.join("bin"),
            host_copy: HostCopy { files: python_for_host, program: "bin/python3" },
        };
        provided.all_pythons.push(python.clone());
        if self.python_alone.is_none() {
            provided.python = Some(python);
        }
    }
}

impl Conda {
    fn of(fetcher: Fetcher, recipe: &Recipe) -> Self {
        let own = recipe.value(|it| &it.conda.channel);
        let channel = own.as_ref().or(fetcher.settings.conda_channel.as_ref());
        Self {
            specs: recipe.all(|it| &it.conda.packages).cloned().collect(),
            channel: channel.map_or(DEFAULT_CHANNEL, String::as_str).to_owned(),
            channel_name: last_part(own.as_deref().unwrap_or(DEFAULT_CHANNEL)),
            // Where OpenHands expects it.
            root: recipe.prefix.join("micromamba/envs/openhands"),
            python_alone: None,
        }
    }

    fn read(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Vec<Unlinked>> {
        let read = |pin: &Pin| {
            let pack = downloaded(Pack::cached(fetcher.store(), &pin.digest()?), &pin.name)?;
            Unlinked::read(pin, &pack, &self.channel_name).context(|| &pin.name)
        };
        let mut sorted: Vec<&Pin> = pins.iter().collect();
        sorted.sort();
        sorted.into_iter().map(read).collect()
    }
}

/// Python and all that it depends on, at the root of a tree.
fn python_for_host(host: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<Tree> {
    let specs = vec![format!("{PYTHON}=={}", python.pin.version)];
    let source = Box::new(Conda { specs, ..Conda::of(host, recipe) });
    let pinned = match recipe.arch == host.arch {
        true => Pinned { source, pins: python.pins.clone() },
        false => Pinned::resolve(source, host)?,
    };
    pinned.fill_cache(host)?;
    let packages = pinned.source.read(host, &pinned.pins)?;

    let mut wanted = vec![PYTHON];
    let mut tree = Tree::default();
    let mut next = 0;
    while let Some(&name) = wanted.get(next) {
        next += 1;
        let Some(package) = packages.iter().find(|it| it.name() == name && !it.is_noarch_python())
        else {
            continue;
        };
        package.link(&ImagePath::root(), None, &mut tree)?;
        let fresh: Vec<&str> = package.dependencies().filter(|it| !wanted.contains(it)).collect();
        wanted.extend(fresh);
    }
    Ok(tree)
}

fn last_part(channel: &str) -> String {
    let path = url::Url::parse(channel).map_or(channel.into(), |url| url.path().to_owned());
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("unnamed").to_owned()
}

fn purl(package: &Package) -> Purl {
    Purl::new("conda", &package.name)
        .with("channel", package.namespace.clone())
        .with("subdir", package.arch.clone())
}
