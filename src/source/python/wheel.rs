//! `[[wheel]]`: one wheel's files, for a native program that is published as a Python package.
//!
//! It adds no Python to the toolbox. uv runs on the toolbox's if there is one, and otherwise finds
//! or downloads one. Nothing is built with it.

use std::path::Path;
use std::process::Command;

use super::distribution::Distribution;
use super::packages::name_in;
use super::{answers, installed, pylock, target, uv};
use crate::oci::layer::Pack;
use crate::recipe::Recipe;
use crate::recipe::applications::Wheel;
use crate::recipe::lock::{Pin, Request};
use crate::source::environment::Environment;
use crate::source::fetcher::Fetcher;
use crate::source::interpreter::Interpreter;
use crate::source::pinned::{Provided, Source, downloaded};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::progress::Task;
use crate::support::tree::{Origin, Tree};

/// Only for `Requires-Python`, which such wheels state although they do not use it.
const PYTHON: &str = "3.13";
const SITE: &str = "lib/python/site-packages";

pub struct OneWheel {
    entry: Wheel,
    name: String,
    platform: String,
    recipe: Recipe,
    python: Option<Interpreter>,
}

impl OneWheel {
    pub fn new(entry: &Wheel, recipe: &Recipe, provided: &Provided, arch: Arch) -> Self {
        Self {
            entry: entry.clone(),
            name: name_in(&entry.package),
            platform: target::platform(arch, target::manylinux(provided.glibc)),
            recipe: recipe.clone(),
            python: provided.all_pythons.iter().find(|it| !it.is_free_threaded()).cloned(),
        }
    }

    /// Every field is named, so a new one must be decided on.
    fn key(&self, pins: &[Pin]) -> Digest {
        let Self { platform, entry: _, name: _, recipe: _, python: _ } = self;
        Digest::of_json(&("wheel-1", platform, pins))
    }

    fn pip(&self, fetcher: Fetcher, action: &str) -> Result<Command> {
        let mut command = uv::config(fetcher, &self.recipe).command(false)?;
        command.args(["pip", action, "--no-deps", "--only-binary=:all:"]);
        command.args(["--python-version", PYTHON, "--python-platform", &self.platform]);
        if let Some(python) = &self.python {
            command.args(uv::interpreter(python, fetcher, &self.recipe)?);
        }
        Ok(command)
    }
}

/// The last argument is a file with this one requirement.
fn run_on(uv: &mut Command, line: &str, work: &Path, fetcher: Fetcher) -> Result<String> {
    fs_err::write(work.join("requirements.txt"), line)?;
    uv::run(uv.arg(work.join("requirements.txt")), fetcher)
}

impl Source for OneWheel {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let asked = [self.entry.package.clone(), format!("for {}", self.platform)];
        Request::new(format!("wheel {}", self.name), asked)
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        let (wanted, earlier) = (&self.entry.package, pylock::earlier(kept, &[]));
        let is_of_pypi = uv::config(fetcher, &self.recipe).is_default();
        let question = is_of_pypi.then(|| self.key(&[]).with(&(wanted, &earlier)));

        answers::recent_or(fetcher, question, || {
            let work = fetcher.store().scratch()?;
            pylock::compile(&mut self.pip(fetcher, "compile")?, &earlier, work.path(), |uv| {
                run_on(uv, wanted, work.path(), fetcher)
            })
        })
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let is_cached = Pack::cached(fetcher.store(), &self.key(pins)).is_some();
        Ok(pins.iter().filter(|_| !is_cached).collect())
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let task = Task::spinner(format_args!("downloading {}", self.name));
        let pins: Vec<Pin> = missing.iter().copied().cloned().collect();
        let line: String = pins.iter().map(pylock::requirement).collect();
        let (work, mut uv) = (fetcher.store().scratch()?, self.pip(fetcher, "install")?);
        uv.arg("--target").arg(work.join("root").join(SITE)).arg("-r");
        run_on(&mut uv, &line, work.path(), fetcher)?;

        // Scripts that uv wrote would name the host's Python.
        let mut tree = Tree::default();
        for (path, entry) in installed::read(&work.join("root"))?.iter() {
            let head = entry.content().map(|it| it.head(2)).transpose()?.unwrap_or_default();
            let is_script = path.parent() == ImagePath::new(SITE).join("bin") && head == b"#!";
            if !is_script && path.name() != b".lock" {
                tree.insert(path.clone(), entry.clone())?;
            }
        }
        Pack::from_tree(fetcher.store(), &self.key(&pins), &tree)?;
        task.finish("done");
        Ok(())
    }

    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let pack = downloaded(Pack::cached(fetcher.store(), &self.key(pins)), &self.name)?;
        let entries = pack.entries(&Origin::named(&self.name));
        let package = Distribution::among(&entries)?.pop().map(|it| it.origin(pins));

        let (site, to) = (ImagePath::new(SITE), ImagePath::new(&self.entry.to));
        let mut environment = Environment::new(&self.name, format!("[[wheel]] {}", self.name));
        for (path, mut entry) in entries {
            // The record has the hashes of those scripts.
            let Some(rest) = path.strip_prefix(&site).filter(|_| path.name() != b"RECORD") else {
                continue;
            };
            entry.origin = package.clone().unwrap_or(entry.origin);
            environment.tree.insert(to.join(rest), entry)?;
        }
        environment.add_commands(&to, &self.entry.commands)?;
        Ok(vec![environment])
    }
}
