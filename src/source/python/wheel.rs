//! `[[wheel]]`: one wheel's files, for a native program that is published as a Python package.
//!
//! The toolbox gets no Python, so uv runs on whichever one the host has. Nothing is built with it.

use std::process::Command;

use super::packages::name_in;
use super::{installed, pylock, target, uv};
use crate::oci::layer::Pack;
use crate::recipe::applications::Wheel;
use crate::recipe::lock::{Pin, Request};
use crate::source::environment::Environment;
use crate::source::fetcher::Fetcher;
use crate::source::pinned::{Source, downloaded};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::progress::Task;
use crate::support::staging::StagedDir;
use crate::support::tree::{Origin, Tree};

/// Only for `Requires-Python`, which such wheels state although they do not use it.
const PYTHON: &str = "3.13";
const SITE: &str = "lib/python/site-packages";

pub struct OneWheel {
    entry: Wheel,
    name: String,
    platform: String,
}

impl OneWheel {
    pub fn new(entry: &Wheel, glibc: Option<u32>, arch: Arch) -> Self {
        let platform = target::platform(arch, target::manylinux(glibc));
        Self { entry: entry.clone(), name: name_in(&entry.package), platform }
    }

    fn key(&self, pins: &[Pin]) -> Digest {
        Digest::of_json(&("wheel-1", &self.platform, pins))
    }

    /// Runs `uv pip` on one requirement, in a directory of its own.
    fn pip(&self, fetcher: Fetcher, arguments: &[&str], line: &str) -> Result<(StagedDir, String)> {
        let work = fetcher.store().scratch()?;
        fs_err::write(work.join("requirements.txt"), line)?;

        let mut command = Command::new("uv");
        command.current_dir(work.path()).arg("pip").args(arguments).arg("requirements.txt");
        command.args(["--no-deps", "--only-binary=:all:", "--python-version", PYTHON]);
        uv::use_index(command.args(["--python-platform", &self.platform]), fetcher.settings);
        uv::run(&mut command, fetcher).map(|printed| (work, printed))
    }
}

impl Source for OneWheel {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        let asked = [self.entry.package.clone(), format!("for {}", self.platform)];
        Request::new(format!("wheel {}", self.name), asked)
    }

    fn resolve(&self, fetcher: Fetcher, _kept: &[Pin]) -> Result<Vec<Pin>> {
        let (_, printed) =
            self.pip(fetcher, &["compile", "--format=pylock.toml"], &self.entry.package)?;
        pylock::pins(&printed)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        let is_cached = Pack::cached(fetcher.store(), &self.key(pins)).is_some();
        Ok(pins.iter().filter(|_| !is_cached).collect())
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        let task = Task::spinner(format_args!("downloading {}", self.name));
        let pins: Vec<Pin> = missing.iter().copied().cloned().collect();
        let line: String = pins.iter().map(pylock::requirement).collect();
        let (work, _) =
            self.pip(fetcher, &["install", "--target", &format!("root/{SITE}"), "-r"], &line)?;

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
        let package = installed::owners(&entries, pins)?.into_values().next();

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
