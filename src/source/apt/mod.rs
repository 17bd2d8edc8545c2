//! Debian's and Ubuntu's packages. `apt-get` resolves and downloads, in a state directory of its
//! own; ohpack unpacks, and runs no maintainer script.

mod ar;
mod archive;
mod client;
pub mod deb;
mod host;
mod installed;
pub mod postinst;

use std::cmp::Reverse;

use rayon::prelude::*;

pub use archive::reachable_suite;
pub use installed::{Deb, Installed, is_command};

use super::Fetcher;
use crate::recipe::Recipe;
use crate::recipe::lock::Pin;
use crate::support::error::{Context, Error, Result};
use crate::support::progress::Task;
use crate::support::store::StoredBlob;
use crate::support::text;
use archive::{Archive, Suite};
use client::Client;
use deb::Unpacked;

/// The recipe's packages, and all that they depend on.
pub fn resolve(fetcher: Fetcher, recipe: &Recipe) -> Result<Vec<Pin>> {
    let lists = recipe.all(|it| &it.apt.packages).chain(recipe.all(|it| &it.apt.available));
    resolve_names(fetcher, recipe, lists.cloned().collect())
}

/// Like [`resolve`], for other packages of the recipe's suite.
pub fn resolve_names(fetcher: Fetcher, recipe: &Recipe, names: Vec<String>) -> Result<Vec<Pin>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let suite = Suite::of(recipe);
    let settings =
        [format!("suite {}", suite.name), format!("components {}", suite.components.join(" "))];

    let mirror = recipe.last(|it| it.apt.mirror.as_ref());
    let mirror = mirror.map(|(fragment, text)| fragment.place(text)).unwrap_or_default();

    let asked = names.iter().cloned().chain(settings);
    fetcher.pins.resolve_at(&mirror, fetcher.arch, "apt", asked, || {
        let task = Task::spinner(format_args!("apt {} {}", suite.name, fetcher.arch));
        let client = Client::new(Archive::of(recipe, fetcher.arch)?, fetcher.store())?;
        let pins = client.resolve(&names).map_err(|fault| blame(recipe, fault))?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    })
}

/// Downloads and unpacks what the cache lacks.
pub fn install(fetcher: Fetcher, recipe: &Recipe, pins: &[Pin]) -> Result<Installed> {
    let store = fetcher.store();
    let cached = |pin: &Pin| Ok(Unpacked::cached(store, &pin.digest()?));
    let cached: Vec<Option<Unpacked>> = pins.par_iter().map(cached).collect::<Result<_>>()?;
    let lacking: Vec<&Pin> =
        pins.iter().zip(&cached).filter(|(_, it)| it.is_none()).map(|it| it.0).collect();

    let mut unpacked: Vec<Unpacked> = cached.into_iter().flatten().collect();
    if !lacking.is_empty() {
        unpacked.extend(unpack(fetcher, download(fetcher, recipe, &lacking)?)?);
    }
    Installed::new(unpacked, Suite::of(recipe).distribution.name())
}

fn download<'a>(
    fetcher: Fetcher,
    recipe: &Recipe,
    pins: &[&'a Pin],
) -> Result<Vec<(&'a Pin, StoredBlob)>> {
    let (mut held, mut absent) = (Vec::new(), Vec::new());
    for &pin in pins {
        match fetcher.store().blob(&pin.digest()?) {
            Some(blob) => held.push((pin, blob)),
            None => absent.push(pin),
        }
    }
    if !absent.is_empty() {
        fetcher.may_download(text::list(
            absent.iter().take(5).map(|it| format!("{} {}", it.name, it.version)),
        ))?;
        let client = Client::new(Archive::of(recipe, fetcher.arch)?, fetcher.store())?;
        held.extend(absent.iter().copied().zip(client.download(&absent)?));
    }
    Ok(held)
}

/// Largest first, so that the last core is not left alone with it.
fn unpack(fetcher: Fetcher, mut debs: Vec<(&Pin, StoredBlob)>) -> Result<Vec<Unpacked>> {
    debs.sort_by_key(|(_, blob)| Reverse(blob.size));
    let task = Task::bytes("unpacking", debs.iter().map(|(_, blob)| blob.size).sum());
    let unpacked = debs.iter().par_bridge().map(|(pin, blob)| {
        let unpacked =
            Unpacked::new(fetcher.store(), blob).context(|| format!("package {}", pin.name));
        task.advance(blob.size);
        unpacked
    });
    let unpacked = unpacked.collect::<Result<Vec<_>>>()?;
    task.finish(format_args!("{} packages", debs.len()));
    Ok(unpacked)
}

/// Points at the package that apt says it does not know.
fn blame(recipe: &Recipe, fault: Error) -> Error {
    let said = fault.to_string();
    let is_unknown = |name: &String| {
        said.lines().any(|line| line.ends_with(&format!("locate package {name}")))
            || said.contains(&format!("Package '{name}' has no"))
    };
    for fragment in recipe.fragments.iter().rev() {
        let apt = &fragment.document.apt;
        for (key, names) in [("packages", &apt.packages), ("available", &apt.available)] {
            if let Some(index) = names.iter().position(is_unknown) {
                let suite = Suite::of(recipe).name;
                let fault = fault
                    .help(format!("check the name, and that {suite} has it for this architecture"));
                return fragment.blame(format!("apt.{key}.{index}"))(fault);
            }
        }
    }
    fault
}
