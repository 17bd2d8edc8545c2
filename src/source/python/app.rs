//! `[[python_app]]`: packages in a virtual environment of their own, of which only commands show.

use super::isolation::{self, FLAGS};
use super::packages::{Packages, name_in};
use super::project::UvLock;
use super::requirements::Requirements;
use super::target::Target;
use super::uv::Uv;
use crate::recipe::applications::PythonApp;
use crate::recipe::lock::{Pin, Request};
use crate::recipe::{Fragment, Recipe, SHELL, builtin};
use crate::source::environment::Environment;
use crate::source::fetcher::Fetcher;
use crate::source::interpreter::Interpreter;
use crate::source::pinned::{Provided, Source};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Origin, Tree};

pub struct App {
    entry: PythonApp,
    /// The interpreter that the environment stands on.
    base: Interpreter,
    packages: Packages,
    /// The package whose commands are the application's.
    main: String,
    prefix: ImagePath,
}

impl App {
    pub fn new(
        fetcher: Fetcher,
        recipe: &Recipe,
        provided: &Provided,
        fragment: &Fragment,
        index: usize,
    ) -> Result<Self> {
        let (entry, key) = (&fragment.document.python_app[index], format!("python_app.{index}"));
        let base = match &entry.python {
            Some(version) => provided.all_pythons.iter().find(|it| it.is(version)),
            None => provided.python.as_ref(),
        };
        let base =
            base.ok_or_else(|| error!(Drift, "the lock has no Python for {}", entry.name))?;
        let venv = virtual_environment(base, recipe.prefix.join("venvs").join(&entry.name));
        let target = Target::new(venv, provided.glibc, fetcher.arch)?;

        let mut uv_lock = None;
        let requirements = match &entry.project {
            Some(project) => {
                let uv =
                    Uv { fetcher, recipe, target: &target, requirements: &Requirements::default() };
                let read = UvLock::read(&fragment.path(project), &uv);
                let (lock, locals) = read.map_err(fragment.blame(format!("{key}.project")))?;
                uv_lock = Some(lock);
                Requirements::of_locals(locals)
            }
            None => {
                let list = (fragment, &*format!("{key}.packages"));
                Requirements::of_list(
                    &entry.packages,
                    list,
                    &target.markers,
                    &fetcher.settings.variables,
                )?
            }
        };

        let first = entry.packages.first().map(|line| line.trim());
        let named =
            requirements.wanted.first().filter(|it| first.map(name_in) == Some(name_in(it)));
        let named = named.map(|line| name_in(line));
        let table = format!("python_app {}", entry.name);
        let mut packages = Packages::new(&table, fetcher, recipe, target, requirements)?;
        packages.uv_lock = uv_lock;
        let main = named.or(packages.locals.first().map(|it| it.name.clone())).unwrap_or_default();
        Ok(Self {
            entry: entry.clone(),
            base: base.clone(),
            packages,
            main,
            prefix: recipe.prefix.clone(),
        })
    }

    /// What makes a folder a virtual environment. `sys.executable` becomes a script that passes
    /// [`FLAGS`], so that the Pythons which the application starts are isolated as it is.
    fn scaffolding(&self, tree: &mut Tree) -> Result<()> {
        let (venv, origin) = (&self.packages.target.python, Origin::named(&self.packages.table));
        let (python, isolated) = (venv.program(), venv.scripts.join("python"));
        let shell = self.prefix.join(SHELL);
        let prelude = builtin::wrapper("prelude.sh").unwrap_or_default();
        let home = self.base.program().parent();

        let files = [
            (
                venv.root.join("pyvenv.cfg"),
                0o644,
                format!("home = {home}\ninclude-system-site-packages = false\n"),
            ),
            (
                isolated.clone(),
                0o755,
                format!("#!{shell}\n{prelude}\noh_exec {python} {FLAGS} \"$@\"\n"),
            ),
            (
                venv.site.join("ohpack.pth"),
                0o644,
                format!("import sys; sys.executable = '{isolated}'\n"),
            ),
        ];
        for (path, mode, text) in files {
            tree.insert(path, Entry::file(text, mode, &origin))?;
        }
        tree.insert(python.clone(), Entry::symlink(python.link_to(&self.base.program()), &origin))
    }

    fn own_commands(&self, tree: &Tree) -> Result<Vec<String>> {
        let scripts = tree.under(&self.packages.target.python.scripts);
        let own =
            scripts.filter(|(_, it)| it.origin.package().is_some_and(|it| it.name == self.main));
        let names: Vec<String> =
            own.map(|(path, _)| String::from_utf8_lossy(path.name()).into()).collect();
        if names.is_empty() {
            let fix = match self.entry.project {
                Some(_) => "give its pyproject.toml a [build-system] and [project.scripts]",
                None => "put the application first in `packages`, or name its `commands`",
            };
            return Err(error!(Recipe, "{} installs no command", self.packages.table).help(fix));
        }
        Ok(names)
    }
}

impl Source for App {
    type Output = Vec<Environment>;

    fn request(&self) -> Request {
        self.packages.request()
    }

    fn resolve(&self, fetcher: Fetcher, kept: &[Pin]) -> Result<Vec<Pin>> {
        let pins = self.packages.resolve(fetcher, kept)?;
        self.packages.require_fit(fetcher, &pins).map(|()| pins)
    }

    fn missing<'p>(&self, fetcher: Fetcher, pins: &'p [Pin]) -> Result<Vec<&'p Pin>> {
        self.packages.missing(fetcher, pins)
    }

    fn download(&self, fetcher: Fetcher, missing: &[&Pin]) -> Result<()> {
        self.packages.download(fetcher, missing)
    }

    /// Its dependencies, and the user's own packages apart from them.
    fn tree(&self, fetcher: Fetcher, pins: &[Pin]) -> Result<Self::Output> {
        let (name, venv) = (&self.entry.name, &self.packages.target.python);
        let mut environments = self.packages.tree(fetcher, pins)?;
        for (environment, suffix) in environments.iter_mut().zip(["", "-local"]) {
            environment.name = format!("app-{name}{suffix}");
            environment.table = format!("[[python_app]] {name}");
            isolation::isolate_commands(&mut environment.tree, venv, "")?;
        }

        // A command may be in either of them.
        let mut scripts = Environment::new("", &environments[0].table);
        for (path, entry) in environments.iter().flat_map(|it| it.tree.under(&venv.scripts)) {
            scripts.tree.replace(path.clone(), entry.clone())?;
        }
        let names =
            self.entry.commands.clone().map_or_else(|| self.own_commands(&scripts.tree), Ok)?;
        scripts.add_commands(&venv.scripts, &names)?;
        for environment in &mut environments {
            let held = scripts.commands.iter().filter(|it| environment.tree.contains(it));
            environment.commands = held.cloned().collect();
        }

        self.scaffolding(&mut environments[0].tree)?;
        Ok(environments)
    }

    fn provide(&self, _: &[Pin], provided: &mut Provided) {
        provided.app_pythons.extend([self.base.clone(), self.packages.target.python.clone()]);
    }

    fn unpinned_inputs(&self) -> Vec<Digest> {
        self.packages.unpinned_inputs()
    }
}

fn virtual_environment(base: &Interpreter, root: ImagePath) -> Interpreter {
    let site = root.join(format!("lib/{}/site-packages", base.library_name()));
    Interpreter { site, scripts: root.join("bin"), root, ..base.clone() }
}
