//! `[conda]`: rattler solves and links, and no package's script is run on the host.

mod activation;
mod channel;
mod commands;
mod condarc;
mod download;
mod host;
mod link;
mod post_link;
mod repodata;
mod solve;

use std::collections::BTreeSet;

use rattler::install::PythonInfo;

use super::apt;
use super::environment::Environment;
use super::fetcher::Fetcher;
use super::interpreter::{self, HostCopy, Interpreter};
use super::kind::{EnvironmentSources, Kind, Purl, Readiness};
use super::pinned::{Provided, Source, downloaded};
use super::settings::Settings;
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{self, Recipe};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::redact::without_token;
use crate::support::tree::{Ecosystem, Package};
use channel::Channel;
use condarc::Condarc;
use link::Unlinked;
use post_link::PostLink;

const DEFAULT_CHANNEL: &str = "conda-forge";
const PYTHON: &str = "python";

pub const KIND: Kind =
    Kind { tools, environments: sources, readiness, ..Kind::new(Ecosystem::Conda, purl) };

struct Conda {
    specs: Vec<String>,
    /// The recipe's channel, or else the default or the host's mirror of it.
    channel: String,
    /// The last part of the recipe's channel, which is the same on every mirror.
    channel_name: String,
    recipe: Recipe,
    /// The toolbox's, on which the packages' programs run during a build.
    c_library: Option<Pin>,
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
    let conda = Conda::of(fetcher, recipe, provided.c_library.clone());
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
            ..Conda::of(fetcher, recipe, provided.c_library.clone())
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

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("conda {}", fetcher.arch));
        let channel = Channel::open(fetcher, &self.channel)?;
        let updated = fetcher.pins.updated(fetcher.arch, &self.request().table);
        let pins = solve::pins(fetcher, &channel, &self.specs, kept, &updated)?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let mut missing = Vec::new();
        for pin in pins {
            if download::cached(fetcher, pin)?.is_none() {
                missing.push(pin);
            }
        }
        Ok(missing)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        download::download(fetcher, &Channel::open(fetcher, &self.channel)?, missing)
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let asked: BTreeSet<&str> = self.specs.iter().map(|it| recipe::package_name(it)).collect();
        let python = pins.iter().find(|pin| pin.name == PYTHON);
        let python = python.map(|pin| python_info(pin, fetcher)).transpose()?;

        let mut environment = match &self.python_alone {
            Some(version) => {
                Environment::new(format!("python-{version}"), format!("python = \"{version}\""))
            }
            None => Environment::new("conda", "[conda]"),
        };
        let packages = &self.read(fetcher, pins)?;
        for package in packages {
            let commands = package.link(&self.root, python.as_ref(), &mut environment.tree);
            let commands = commands.context(|| &package.origin)?;
            if asked.contains(package.name()) && self.python_alone.is_none() {
                environment.commands.extend(commands);
            }
        }

        for spec in &self.specs {
            let is_pinned = solve::parse(spec)?.version.is_some();
            environment.pinned.extend(is_pinned.then(|| recipe::package_name(spec).to_lowercase()));
        }
        let c_library = &|| apt::c_library(fetcher, &self.recipe, self.c_library.as_ref());
        PostLink { fetcher, root: &self.root, packages, c_library }.stand_in(&mut environment)?;
        if self.python_alone.is_none() {
            activation::add(&self.root, &self.recipe.prefix, &mut environment)?;
        }
        Ok(vec![environment])
    }

    /// Its Python wins over Debian's.
    fn provide(&self, pins: &[Pin], provided: &mut Provided) {
        let Some(pin) = pins.iter().find(|pin| pin.name == PYTHON) else { return };
        let c_library = self.c_library.clone();
        let python = Interpreter {
            pin: pin.clone(),
            pins: pins.to_vec(),
            root: self.root.clone(),
            site: self.root.join(site_packages(pin)),
            scripts: self.root.join("bin"),
            host_copy: HostCopy { files: host::python, program: host::LAUNCHER, c_library },
        };
        provided.all_pythons.push(python.clone());
        if self.python_alone.is_none() {
            provided.python = Some(python);
        }
    }
}

impl Conda {
    fn of(fetcher: Fetcher, recipe: &Recipe, c_library: Option<Pin>) -> Self {
        // A path starts at the file that names it.
        let own = recipe.last(|it| it.conda.channel.as_ref()).map(|(fragment, text)| {
            if text.starts_with('.') {
                fragment.path(text).display().to_string()
            } else {
                text.clone()
            }
        });
        let channel = own.as_ref().or(fetcher.settings.conda.channel.as_ref());
        Self {
            specs: recipe.all(|it| &it.conda.packages).cloned().collect(),
            channel: channel.map_or(DEFAULT_CHANNEL, String::as_str).to_owned(),
            channel_name: last_part(own.as_deref().unwrap_or(DEFAULT_CHANNEL)),
            recipe: recipe.clone(),
            c_library,
            // Where OpenHands expects it.
            root: recipe.prefix.join("micromamba/envs/openhands"),
            python_alone: None,
        }
    }

    fn read(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Vec<Unlinked>> {
        let read = |pin: &Pin| {
            let pack = downloaded(download::cached(fetcher, pin)?, &pin.name)?;
            Unlinked::read(pin, &pack, &self.channel_name).context(|| &pin.name)
        };
        let mut sorted: Vec<&Pin> = pins.iter().collect();
        sorted.sort();
        sorted.into_iter().map(read).collect()
    }
}

/// The build of a free-threaded Python ends as in `_cp314t`.
fn site_packages(python: &Pin) -> String {
    let minor = interpreter::minor(&python.version);
    let abi = format!("_cp{}t.", minor.replace('.', ""));
    let threads = if python.path.as_ref().is_some_and(|it| it.contains(&abi)) { "t" } else { "" };
    format!("lib/python{minor}{threads}/site-packages")
}

fn python_info(python: &Pin, fetcher: Fetcher) -> Result<PythonInfo> {
    let (site, subdir) = (site_packages(python), solve::subdir(fetcher.arch));
    let version = python.version.parse().ok();
    let info = version.and_then(|it| PythonInfo::from_version(&it, Some(&site), subdir).ok());
    info.ok_or_else(|| error!(Source, "Python has no version {:?}", python.version))
}

/// Nothing need be installed, but the user's settings can be wrong.
fn readiness(settings: &Settings) -> Vec<Readiness> {
    let channel = settings.conda.channel.as_deref().unwrap_or(DEFAULT_CHANNEL);
    let urls = Condarc::read(&settings.conda, &settings.variables).and_then(|it| it.urls(channel));
    let (status, fix) = match urls {
        Ok(_) => ("built in".into(), None),
        Err(fault) => (fault.to_string(), Some(fault.fix().unwrap_or("correct it").to_owned())),
    };
    vec![Readiness { name: "conda".into(), status, fix }]
}

fn last_part(channel: &str) -> String {
    let path = url::Url::parse(channel).map_or(channel.into(), |url| url.path().to_owned());
    let path = without_token(&format!("{path}/")).replace("/t/…/", "/");
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("unnamed").to_owned()
}

fn purl(package: &Package) -> Purl {
    Purl::new("conda", &package.name)
        .with("channel", package.namespace.clone())
        .with("subdir", package.arch.clone())
}
