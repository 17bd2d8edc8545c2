//! `[npm]`: npm resolves; ohpack downloads and unpacks, and runs no package's script.
//!
//! A pin's name is the package's place below the top `node_modules`, as in `a/node_modules/b`.

mod kept;
mod manifest;
mod npmrc;
mod resolve;

use std::collections::BTreeSet;

use url::Url;

use super::archive;
use super::environment::Environment;
use super::fetcher::Fetcher;
use super::kind::{EnvironmentSources, Kind, NATIVE_LIBRARIES, Purl, Readiness};
use super::pinned::{Provided, Source, downloaded};
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{self, Recipe};
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::progress::Task;
use crate::support::tree::{Ecosystem, Entry, Node, Origin, Package, Tree};
use crate::support::{text, workers};
use manifest::Manifest;

const DOWNLOADS_AT_ONCE: usize = 8;

pub(super) const KIND: Kind = Kind {
    tools,
    environments: sources,
    readiness: |_| vec![Readiness::of_program("npm", "npm", resolve::INSTALL)],
    ..Kind::new(Ecosystem::Npm, purl)
};

struct Npm {
    specs: Vec<String>,
    modules: ImagePath,
    /// `None` if the toolbox has none.
    node: Option<ImagePath>,
}

fn tools(recipe: &Recipe) -> Vec<&'static str> {
    let mut conda = recipe.all(|it| &it.conda.packages).map(|it| recipe::package_name(it));
    match recipe.all(|it| &it.npm.packages).next() {
        None => Vec::new(),
        Some(_) if !wants_node(recipe) || conda.any(|name| name == "nodejs") => {
            vec![NATIVE_LIBRARIES]
        }
        Some(_) => vec!["node", NATIVE_LIBRARIES],
    }
}

fn wants_node(recipe: &Recipe) -> bool {
    recipe.value(|it| &it.npm.node).unwrap_or(true)
}

fn sources(_: Fetcher, recipe: &Recipe, _: &Provided) -> Result<EnvironmentSources> {
    let npm = Npm {
        specs: recipe.all(|it| &it.npm.packages).map(|it| it.trim().to_owned()).collect(),
        modules: recipe.prefix.join("npm/node_modules"),
        node: wants_node(recipe).then(|| recipe.prefix.join("bin/node")),
    };
    Ok(if npm.specs.is_empty() { Vec::new() } else { vec![Box::new(npm)] })
}

impl Source for Npm {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        Request::new("npm", self.specs.clone())
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        let task = Task::spinner(format_args!("npm {}", fetcher.arch));
        let pins = resolve::pins(fetcher, &self.specs, kept)?;
        task.finish(format_args!("{} packages resolved", pins.len()));
        Ok(pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        archive::missing(fetcher, pins)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let download = |pin: &&Pin| {
            let url = Url::parse(pin.path.as_deref().unwrap_or_default())
                .map_err(|_| error!(Drift, "the lock has no URL for {}", pin.name))?;
            let authorization = npmrc::authorization(fetcher.settings, &url);
            archive::download(fetcher, &url, authorization.as_deref(), pin.digest()?)
        };
        workers::try_map(missing, DOWNLOADS_AT_ONCE, download).map(drop)
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let mut environment = Environment::new("npm", "[npm]");
        let mut scripted = BTreeSet::new();
        for pin in pins {
            let manifest = self.add(fetcher, pin, &mut environment).context(|| &pin.name)?;
            scripted.extend(manifest.has_install_script().then_some(manifest.name));
        }
        if !scripted.is_empty() {
            let names = text::list(scripted);
            environment.warnings.push(format!("npm: the install scripts of {names} were not run"));
        }
        Ok(vec![environment])
    }
}

impl Npm {
    fn add(&self, fetcher: Fetcher, pin: &Pin, environment: &mut Environment) -> Result<Manifest> {
        let blob = downloaded(fetcher.store().blob(&pin.digest()?), &pin.name)?;
        let entries = archive::unpack(fetcher.store(), &blob, 1)?.entries(&Origin::named("npm"));
        let manifest = Manifest::among(&entries)?;
        let package = Package::new(Ecosystem::Npm, &manifest.name, &pin.version);
        let origin =
            Package { license: manifest.license(), digest: Some(blob.digest), ..package }.into();

        let directory = self.modules.join(&pin.name);
        if !directory.parent().starts_with(&self.modules) {
            return Err(error!(Drift, "this is not a place for a package")
                .help("run `ohpack lock --update`"));
        }
        for (path, entry) in entries {
            let entry = Entry { origin: Clone::clone(&origin), ..entry };
            environment.tree.insert(directory.join(path.relative()), entry)?;
        }

        let holder = directory.ancestors().find(|it| it.name() == b"node_modules");
        let links = holder.unwrap_or(self.modules.clone()).join(".bin");
        for (name, file) in manifest.commands() {
            let (link, target) = (links.join(name), directory.join(file.relative()));
            if self.make_runnable(&target, &mut environment.tree)? {
                // Of two packages with one command, the one that the recipe names wins.
                if self.is_asked_for(pin) || !environment.tree.contains(&link) {
                    environment
                        .tree
                        .replace(link.clone(), Entry::symlink(link.link_to(&target), &origin))?;
                }
                environment.commands.extend(self.is_asked_for(pin).then_some(link));
            }
        }
        Ok(manifest)
    }

    /// `env node` would find the task's. False if the package lacks the file.
    fn make_runnable(&self, path: &ImagePath, tree: &mut Tree) -> Result<bool> {
        let Some((entry, content)) = tree.get(path).and_then(|it| Some((it, it.content()?))) else {
            return Ok(false);
        };
        let mut entry = entry.clone();
        entry.attributes.mode = 0o755;

        let head = content.head(256)?;
        let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if line.starts_with(b"#!") && line.trim_ascii_end().ends_with(b"node") {
            let Some(node) = &self.node else {
                return Err(
                    error!(Recipe, "{path} needs Node.js").help("take `node = false` out of [npm]")
                );
            };
            entry.node = Node::File(
                [b"#!", node.as_bytes(), &content.bytes()?[line.len()..]].concat().into(),
            );
        }
        tree.replace(path.clone(), entry).map(|()| true)
    }

    fn is_asked_for(&self, pin: &Pin) -> bool {
        let names = |spec: &String| {
            spec.strip_prefix(&pin.name).is_some_and(|it| it.is_empty() || it.starts_with('@'))
        };
        let is_its_url = |spec: &String| {
            Url::parse(spec).is_ok_and(|url| pin.path == Some(archive::public(&url)))
        };
        self.specs.iter().any(|spec| names(spec) || is_its_url(spec))
    }
}

fn purl(package: &Package) -> Purl {
    match package.name.split_once('/') {
        Some((scope, name)) => Purl::new("npm", name).within(scope),
        None => Purl::new("npm", &package.name),
    }
}
