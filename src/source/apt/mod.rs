//! Debian's and Ubuntu's packages. `apt-get` resolves and downloads, in a state directory of its
//! own; ohpack unpacks, and runs no maintainer script.

mod ar;
mod archive;
mod client;
pub mod deb;
mod distribution;
mod download;
mod host;
mod indexes;
mod installed;
mod keyring;
pub mod postinst;
mod python;
mod readiness;
mod shell;

use std::cmp::Reverse;

use rayon::prelude::*;

pub use installed::{Deb, Installed, is_command};

use super::fetcher::Fetcher;
use super::interpreter::{self, HostCopy, Interpreter};
use super::kind::{Kind, Purl};
use super::pinned::{Pinned, Provided, Source, downloaded};
use super::settings::Settings;
use crate::recipe::Recipe;
use crate::recipe::lock::{Pin, Request};
use crate::support::error::{Context, Error, Result};
use crate::support::progress::Task;
use crate::support::store::{Store, StoredBlob};
use crate::support::tree::{Ecosystem, Package, Tree};
use archive::{Archive, Choices, Suite};
use client::Client;
use deb::Unpacked;
use host::Host;
use keyring::Keyring;

const C_LIBRARY: &str = "libc6";

pub(super) const KIND: Kind = Kind {
    tools,
    readiness: |settings| readiness::of_suites(&settings.apt, &Host::this()),
    ..Kind::new(Ecosystem::Deb, purl)
};

/// Packages of a recipe's suite, and all that they depend on.
pub(super) struct Apt {
    recipe: Recipe,
    suite: Suite,
    names: Vec<String>,
}

/// The root file system that these pins of the recipe's suite add up to.
pub fn install(fetcher: Fetcher, recipe: &Recipe, pins: &[Pin]) -> Result<Installed> {
    Pinned { source: Box::new(Apt::of(recipe)), pins: pins.to_vec() }.tree(fetcher)
}

/// The suite for a new recipe: the default if this host can verify it, and otherwise its own.
pub fn usable_suite(settings: &Settings) -> String {
    readiness::usable_suite(&settings.apt, &Host::this())
}

impl Source for Apt {
    type Output = Installed;

    fn request(&self) -> Request {
        let Suite { name, components, .. } = &self.suite;
        let mut asked = self.names.clone();
        if !asked.is_empty() {
            asked.extend([format!("suite {name}"), format!("components {}", components.join(" "))]);
        }

        let mirror = self.recipe.last(|it| it.apt.mirror.as_ref());
        let mirror = mirror.map(|(fragment, text)| fragment.place(text)).unwrap_or_default();
        Request::new("apt", asked).at(&mirror)
    }

    fn resolve(&self, fetcher: Fetcher, _kept: &[Pin]) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("apt {} {}", self.suite.name, fetcher.arch));
        let (choices, host) = (self.choices(fetcher)?, Host::this());
        let client = self.client(fetcher, &choices)?;
        let keyring = Keyring::read(&self.suite, choices.keyring.as_deref(), &host)?;
        keyring.check_age(&self.suite, &host)?;

        let pins = indexes::resolve(&client, &keyring, &self.names).map_err(|it| self.blame(it))?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let store = fetcher.store();
        let mut missing = Vec::new();
        for pin in pins {
            let digest = pin.digest()?;
            if store.blob(&digest).is_none() && Unpacked::cached(store, &digest).is_none() {
                missing.push(pin);
            }
        }
        Ok(missing)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        download::download(&self.client(fetcher, &self.choices(fetcher)?)?, missing)
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Installed> {
        let store = fetcher.store();
        let cached = |pin: &Pin| Ok(Unpacked::cached(store, &pin.digest()?));
        let cached: Vec<Option<Unpacked>> = pins.par_iter().map(cached).collect::<Result<_>>()?;

        let (mut unpacked, mut packed) = (Vec::new(), Vec::new());
        for (pin, cached) in pins.iter().zip(cached) {
            match cached {
                Some(deb) => unpacked.push(deb),
                None => packed.push((pin, downloaded(store.blob(&pin.digest()?), &pin.name)?)),
            }
        }
        if !packed.is_empty() {
            unpacked.extend(unpack(store, packed)?);
        }
        Installed::new(unpacked, self.suite.distribution.name())
    }

    /// Its Python counts only if the recipe asks for it, and not as some package's dependency.
    fn provide(&self, pins: &[Pin], provided: &mut Provided) {
        let libc = pins.iter().find(|pin| pin.name == C_LIBRARY);
        provided.c_library = libc.cloned();
        provided.glibc =
            libc.and_then(|pin| interpreter::minor(&pin.version).split_once('.')?.1.parse().ok());

        if self.recipe.fragments.iter().any(|it| it.name == python::PACKAGE) {
            let host_copy =
                HostCopy { files: python_for_host, program: python::LAUNCHER, c_library: None };
            provided.python = python::describe(&self.recipe.prefix, pins, host_copy);
        }
    }
}

impl Apt {
    pub fn of(recipe: &Recipe) -> Self {
        let names = recipe.all(|it| &it.apt.packages).chain(recipe.all(|it| &it.apt.available));
        Self {
            recipe: recipe.clone(),
            suite: Suite::of(recipe, &Host::this()),
            names: names.cloned().collect(),
        }
    }

    fn choices(&self, fetcher: Fetcher) -> Result<Choices> {
        Choices::of(Some(&self.recipe), &fetcher.settings.apt)
    }

    fn client<'a>(&self, fetcher: Fetcher<'a>, choices: &Choices) -> Result<Client<'a>> {
        let archive = Archive::new(&self.suite, fetcher.arch, choices, &Host::this())?;
        Client::new(archive, &fetcher.transports.store)
    }

    /// Points at the package that apt says it does not know.
    fn blame(&self, fault: Error) -> Error {
        let said = fault.to_string();
        let is_unknown = |name: &String| {
            said.lines().any(|line| line.ends_with(&format!("locate package {name}")))
                || said.contains(&format!("Package '{name}' has no"))
        };
        for fragment in self.recipe.fragments.iter().rev() {
            let apt = &fragment.document.apt;
            for (key, names) in [("packages", &apt.packages), ("available", &apt.available)] {
                if let Some(index) = names.iter().position(is_unknown) {
                    let suite = &self.suite.name;
                    let help =
                        format!("check the name, and that {suite} has it for this architecture");
                    return fragment.blame(format!("apt.{key}.{index}"))(fault.help(help));
                }
            }
        }
        fault
    }
}

/// Largest first, so that the last core is not left alone with it.
fn unpack(store: &Store, mut debs: Vec<(&Pin, StoredBlob)>) -> Result<Vec<Unpacked>> {
    debs.sort_by_key(|(_, blob)| Reverse(blob.size));
    let task = Task::bytes("unpacking", debs.iter().map(|(_, blob)| blob.size).sum());
    let unpacked = debs.iter().par_bridge().map(|(pin, blob)| {
        let unpacked = Unpacked::new(store, blob).context(|| format!("package {}", pin.name));
        task.advance(blob.size);
        unpacked
    });
    let unpacked = unpacked.collect::<Result<Vec<_>>>()?;
    task.finish(format_args!("{} packages", debs.len()));
    Ok(unpacked)
}

fn python_for_host(host: Fetcher, recipe: &Recipe, python: &Interpreter) -> Result<Tree> {
    let source = Box::new(Apt { names: vec![python::PACKAGE.into()], ..Apt::of(recipe) });
    let pinned = match recipe.arch == host.arch {
        true => Pinned { source, pins: python.pins.clone() },
        false => Pinned::resolve(source, host)?,
    };
    python::with_launcher(&pinned.tree(host)?)
}

/// The suite's C library, for another source's programs to run on. `pin` is the toolbox's.
pub fn c_library(fetcher: Fetcher, recipe: &Recipe, pin: Option<&Pin>) -> Result<Tree> {
    let source = Box::new(Apt { names: vec![C_LIBRARY.into()], ..Apt::of(recipe) });
    let pinned = match pin.filter(|_| recipe.arch == fetcher.arch) {
        Some(pin) => Pinned { source, pins: vec![pin.clone()] },
        None => Pinned::resolve(source, fetcher)?,
    };
    python::movable(&pinned.tree(fetcher)?, C_LIBRARY)
}

/// Packages that the user names may count on what every Debian system has.
fn tools(recipe: &Recipe) -> Vec<&'static str> {
    let mut own = recipe.fragments.iter().filter(|it| it.source.directory.is_some());
    own.any(|it| !it.document.apt.packages.is_empty()).then_some("essential").into_iter().collect()
}

/// Debian files its advisories under the source package.
fn purl(package: &Package) -> Purl {
    let at = package.source_version.as_ref().map(|it| format!("@{it}")).unwrap_or_default();
    Purl::new("deb", &package.name)
        .within(package.namespace.as_deref().unwrap_or("debian"))
        .with("arch", package.arch.clone())
        .with("upstream", package.source.clone().map(|source| source + &at))
}
