//! Debian's and Ubuntu's packages, on any host: ohpack verifies the indexes, resolves, downloads
//! and unpacks, and runs no maintainer script.

mod ar;
mod archive;
pub mod deb;
mod distribution;
mod download;
mod effects;
mod host;
mod indexes;
mod installed;
#[cfg(test)]
mod judge;
mod network;
pub mod postinst;
mod python;
mod readiness;
mod repository;
mod shell;
mod signed;
mod solve;

use std::cmp::Reverse;

use rayon::prelude::*;

pub use installed::{Deb, Installed, is_command};

use super::fetcher::Fetcher;
use super::interpreter::{self, HostCopy, Interpreter};
use super::kind::{Kind, Purl};
use super::pinned::{Pinned, Provided, Source, downloaded};
use super::settings::{AptSettings, Settings};
use crate::recipe::Recipe;
use crate::recipe::lock::{Pin, Request};
use crate::support::error::{Context, Error, Result};
use crate::support::platform::Arch;
use crate::support::progress::Task;
use crate::support::redact::without_credentials;
use crate::support::store::{Store, StoredBlob};
use crate::support::tree::{Ecosystem, Package, Tree};
use archive::{Archive, Choices, Suite};
use deb::Unpacked;
use host::Host;
use indexes::Indexes;
use network::{Client, Patience};
use repository::Repository;
use signed::{Keyring, List};
use solve::Earlier;

const TABLE: &str = "apt";
const C_LIBRARY: &str = "libc6";

pub(super) const KIND: Kind = Kind {
    tools,
    readiness: |settings| readiness::of_suites(&settings.apt, &Host::of(&settings.apt)),
    ..Kind::new(Ecosystem::Deb, purl)
};

/// Packages of a recipe's suite, and all that they depend on.
pub(super) struct Apt {
    recipe: Recipe,
    suite: Suite,
    repositories: Vec<Repository>,
    names: Vec<String>,
}

/// The root file system that these pins of the recipe's suite add up to.
pub fn install(fetcher: Fetcher, recipe: &Recipe, pins: &[Pin]) -> Result<Installed> {
    Pinned { source: Box::new(Apt::of(recipe)), pins: pins.to_vec() }.tree(fetcher)
}

/// The names of a recipe's distribution and suite.
pub fn suite_of(recipe: &Recipe) -> (&'static str, String) {
    let Suite { distribution, name, .. } = Apt::of(recipe).suite;
    (distribution.name(), name)
}

/// The suite for a new recipe: the default if this host names a mirror for it, and otherwise its own.
pub fn usable_suite(settings: &Settings) -> String {
    readiness::usable_suite(&settings.apt, &Host::of(&settings.apt))
}

impl Source for Apt {
    type Output = Installed;

    fn request(&self) -> Request {
        let Suite { name, components, .. } = &self.suite;
        let mut asked = self.names.clone();
        if !asked.is_empty() {
            asked.extend([format!("suite {name}"), format!("components {}", components.join(" "))]);
            asked.extend(self.repositories.iter().map(Repository::line));
        }

        let mirror = self.recipe.last(|it| it.apt.mirror.as_ref());
        let mirror = mirror.map(|(fragment, text)| fragment.place(text)).unwrap_or_default();
        let others = self.repositories.iter().flat_map(|it| it.mirrors().unwrap_or_default());
        let places: Vec<String> = [mirror].into_iter().chain(others).collect();
        Request::new(TABLE, asked).at(&without_credentials(&places.join(" ")))
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("apt {} {}", self.suite.name, fetcher.arch));
        let lists = self.lists(fetcher.store(), &fetcher.settings.apt, fetcher.arch)?;
        let blame = |name: &str, fault| self.blame(name, fault);
        let recommended = self.recipe.all(|it| &it.apt.recommended);
        let names: Vec<String> = self.names.iter().chain(recommended).cloned().collect();
        let earlier = Earlier { kept, updated: &fetcher.pins.updated(fetcher.arch, TABLE) };
        let pins = solve::solve(&lists, fetcher.arch, &names, earlier, blame)?;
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
        let settings = &fetcher.settings.apt;
        let (choices, host) = (Choices::of(Some(&self.recipe), settings)?, Host::of(settings));
        let archive = Archive::new(&self.suite, fetcher.arch, &choices, &host)?;
        let patience = if archive.mirrors.len() > 1 { Patience::SOME } else { Patience::FULL };
        let client = Client::new(fetcher.store(), &host, settings, patience);
        download::download(&client, &archive, &self.repositories, missing)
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
        let suite = Suite::of(recipe, &Host::default());
        let repositories = Repository::all_of(recipe, &suite);
        Self { recipe: recipe.clone(), suite, repositories, names: names.cloned().collect() }
    }

    fn lists(&self, store: &Store, settings: &AptSettings, arch: Arch) -> Result<Vec<List>> {
        let (choices, host) = (Choices::of(Some(&self.recipe), settings)?, &Host::of(settings));
        let archive = &Archive::new(&self.suite, arch, &choices, host)?;
        let pinned: Vec<String> = self.recipe.all(|it| &it.apt.fingerprints).cloned().collect();
        let keyring = &match &choices.keyring {
            Some(path) => Keyring::read(path)?,
            None => Keyring::of(self.suite.distribution, arch, host, &pinned)?,
        };

        let (more_suites, repositories) = (&self.more_suites(), &self.repositories);
        let allow_expired = self.recipe.value(|it| &it.apt.allow_expired).unwrap_or_default();
        Indexes {
            store,
            host,
            settings,
            archive,
            keyring,
            more_suites,
            repositories,
            allow_expired,
        }
        .read()
    }

    /// Asking for `NAME/trixie-backports` is what brings that suite in.
    fn more_suites(&self) -> Vec<String> {
        let named = self.names.iter().filter_map(|name| Some(name.split_once('/')?.1.to_owned()));
        let is_more = |name: &String| {
            let is_beside =
                name.strip_prefix(&self.suite.name).is_some_and(|it| it.starts_with('-'));
            (is_beside || name == "experimental")
                && ![self.suite.updates(), self.suite.security()].contains(name)
                && !self.repositories.iter().any(|it| it.suite == *name || it.name == *name)
        };
        archive::distinct(named.filter(is_more))
    }

    /// Points at the line that asks for `name`.
    fn blame(&self, name: &str, fault: Error) -> Error {
        for fragment in self.recipe.fragments.iter().rev() {
            let apt = &fragment.document.apt;
            for (key, names) in [("packages", &apt.packages), ("available", &apt.available)] {
                if let Some(index) = names.iter().position(|it| it == name) {
                    return fragment.blame(format!("apt.{key}.{index}"))(fault);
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
