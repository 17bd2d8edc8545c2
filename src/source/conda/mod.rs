//! `[conda]`: `micromamba` solves and downloads; ohpack links, and runs no package's script.

mod link;
mod mamba;

use std::collections::BTreeSet;

use super::{Environment, Fetcher};
use crate::oci::layer::Pack;
use crate::recipe::lock::Pin;
use crate::recipe::{self, Recipe};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::text;
use crate::support::tree::Tree;
use link::Unlinked;
use mamba::Mamba;

/// Where OpenHands expects it.
pub fn root(prefix: &ImagePath) -> ImagePath {
    prefix.join("micromamba/envs/openhands")
}

pub fn resolve(fetcher: Fetcher, recipe: &Recipe) -> Result<Vec<Pin>> {
    resolve_specs(fetcher, recipe, recipe.all(|it| &it.conda.packages).cloned().collect())
}

/// Like [`resolve`], for other packages of the recipe's channel.
pub fn resolve_specs(fetcher: Fetcher, recipe: &Recipe, specs: Vec<String>) -> Result<Vec<Pin>> {
    if specs.is_empty() {
        return Ok(Vec::new());
    }
    if specs.iter().any(|spec| spec.contains("::")) {
        return Err(error!(Recipe, "a package under [conda] cannot name a channel of its own")
            .help("take `CHANNEL::` out; `channel` names one for them all"));
    }
    let channel = format!("channel {}", mamba::channel_name(recipe));
    let asked = specs.iter().cloned().chain([channel]);
    fetcher.pins.resolve_at(&mamba::channel(recipe), fetcher.arch, "conda", asked, || {
        let task = Task::spinner(format_args!("conda {}", fetcher.arch));
        let pins = Mamba::new(fetcher, recipe)?.solve(&specs)?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    })
}

/// The environment, at its place in the prefix.
pub fn install(fetcher: Fetcher, recipe: &Recipe, pins: &[Pin]) -> Result<Environment> {
    let root = root(&recipe.prefix);
    let packages = unpack(fetcher, recipe, pins)?;
    let asked: BTreeSet<&str> =
        recipe.all(|it| &it.conda.packages).map(|it| recipe::package_name(it)).collect();

    let mut environment = Environment::new("conda", "[conda]");
    let python =
        pins.iter().find(|pin| pin.name == "python").map(|pin| super::python::minor(&pin.version));
    for package in &packages {
        let commands =
            package.link(&root, python, &mut environment.tree).context(|| &package.origin)?;
        if asked.contains(package.name()) {
            environment.commands.extend(commands);
        }
    }
    Ok(environment)
}

/// The files of one package and of all that it depends on, at the root of a tree.
pub fn dependency_tree(
    fetcher: Fetcher,
    recipe: &Recipe,
    pins: &[Pin],
    name: &str,
) -> Result<Tree> {
    let packages = unpack(fetcher, recipe, pins)?;
    let mut wanted = vec![name];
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

fn unpack(fetcher: Fetcher, recipe: &Recipe, pins: &[Pin]) -> Result<Vec<Unlinked>> {
    let (mut packs, mut absent) = (Vec::new(), Vec::new());
    for pin in pins {
        match Pack::cached(fetcher.store(), &pin.digest()?) {
            Some(pack) => packs.push((pin, pack)),
            None => absent.push(pin),
        }
    }
    if !absent.is_empty() {
        fetcher.may_download(format_args!(
            "conda's {}",
            text::list(absent.iter().take(5).map(|it| &it.name))
        ))?;
        let task = Task::spinner("conda downloads");
        packs.extend(absent.iter().copied().zip(Mamba::new(fetcher, recipe)?.download(&absent)?));
        task.finish(format_args!("{} packages", absent.len()));
    }

    packs.sort_by_key(|(pin, _)| *pin);
    let channel = mamba::channel_name(recipe);
    packs
        .iter()
        .map(|(pin, pack)| Unlinked::read(pin, pack, &channel).context(|| &pin.name))
        .collect()
}
