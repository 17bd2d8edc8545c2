//! Resolving a recipe for one architecture: everything that a lock records, and no more.

use std::sync::Arc;

use crate::bundle::{Foreign, Layout, Needs};
use crate::recipe::document::FromImage;
use crate::recipe::lock::Pin;
use crate::recipe::{FitTime, Fragment, RUNTIME, Recipe};
use crate::source::git::Repository;
use crate::source::{self, EnvironmentSource, Fetcher, Interpreter, Packages, Pinned};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Tree;

pub struct Plan {
    /// With the definitions that it implies.
    pub recipe: Recipe,
    pub layout: Layout,
    pub apt: Vec<Pin>,
    pub environments: Vec<Pinned<EnvironmentSource>>,
    pub interpreter: Option<Interpreter>,
    pub app_interpreters: Vec<Interpreter>,
    pub repositories: Vec<Entry<Pinned<Repository>>>,
    pub images: Vec<Entry<(FromImage, Arc<Tree>)>>,
    pub programs: Vec<Entry<Foreign>>,
}

/// Something that one entry of a recipe's list resolved to.
pub struct Entry<T> {
    pub fragment: Fragment,
    /// Its dotted key, for errors.
    pub key: String,
    pub value: T,
}

impl<T> Entry<T> {
    fn new(fragment: &Fragment, key: String, value: Result<T>) -> Result<Self> {
        Ok(Self { value: value.map_err(fragment.blame(&key))?, fragment: fragment.clone(), key })
    }
}

impl Plan {
    pub fn resolve(asked: &Recipe, fetcher: Fetcher) -> Result<Self> {
        let mut implied = source::implied_tools(asked);
        implied.extend((!asked.exports().is_empty()).then_some("export"));
        let mut plan = Self {
            recipe: asked.with_tools(&implied)?,
            layout: Layout::main(&asked.prefix, fetcher.arch),
            apt: Vec::new(),
            environments: Vec::new(),
            interpreter: None,
            app_interpreters: Vec::new(),
            repositories: Vec::new(),
            images: Vec::new(),
            programs: Vec::new(),
        };
        for fragment in &plan.recipe.fragments.clone() {
            plan.resolve_entries(fragment, fetcher)?;
        }
        if plan.needs_runtime() {
            plan.recipe = plan.recipe.with_tools(&[RUNTIME])?;
        }

        let Packages { apt, environments, provided } =
            source::resolve_packages(fetcher, &plan.recipe)?;
        let recipe = plan.recipe.with_corrections(apt.iter().map(|pin| pin.name.as_str()))?;
        let (interpreter, app_interpreters) = (provided.python, provided.app_pythons);
        Ok(Self { recipe, apt, environments, interpreter, app_interpreters, ..plan })
    }

    fn resolve_entries(&mut self, fragment: &Fragment, fetcher: Fetcher) -> Result<()> {
        let document = &fragment.document;
        for (index, program) in document.program.iter().enumerate() {
            let foreign = Foreign::of_user(fragment, program, &self.layout);
            self.programs.push(Entry::new(fragment, format!("program.{index}.from"), foreign)?);
        }
        for (index, git) in document.git.iter().enumerate() {
            let repository = Pinned::resolve(Box::new(Repository::new(fragment, git)), fetcher);
            self.repositories.push(Entry::new(fragment, format!("git.{index}"), repository)?);
        }

        for (index, from) in document.from_image.iter().enumerate() {
            let (key, table) = (format!("from_image.{index}"), self.table_for(fragment, from));
            let image = source::image::open(fetcher, &table, &from.image, fragment.directory());
            let files = image.and_then(|image| source::image::files(fetcher, &image, from));
            let entry = Entry::new(
                fragment,
                key.clone(),
                files.map(|files| (from.clone(), Arc::new(files))),
            )?;

            for (index, name) in from.programs.iter().enumerate() {
                let line = fragment.line(format_args!("[[from_image]] program {name}"));
                let foreign = Foreign::of_image(entry.value.1.clone(), name, line, &self.layout);
                self.programs.push(Entry::new(
                    fragment,
                    format!("{key}.programs.{index}"),
                    foreign,
                )?);
            }
            self.images.push(entry);
        }
        Ok(())
    }

    /// Its name in the lock. Two recipes may mean different images by one relative path.
    fn table_for(&self, fragment: &Fragment, from: &FromImage) -> String {
        let place = fragment.directory();
        let is_namesake = |it: &Entry<(FromImage, Arc<Tree>)>| {
            it.value.0.image == from.image && it.fragment.directory() != place
        };
        match self.images.iter().any(is_namesake) {
            true => format!("from_image {} in {}", from.image, fragment.name),
            false => format!("from_image {}", from.image),
        }
    }

    /// A recipe of plain files needs no C library, and so no apt. Nor does one that copies a toolbox.
    fn needs_runtime(&self) -> bool {
        let recipe = &self.recipe;
        let has_packages = recipe
            .all(|it| &it.apt.packages)
            .chain(recipe.all(|it| &it.apt.available))
            .next()
            .is_some();
        let fit = recipe.fit();
        let runs_on_it = recipe.all(|it| &it.wrapper).next().is_some()
            || self.programs.iter().any(|program| program.value.needs == Needs::OurLoader)
            || fit.user.is_some()
            || fit.ensure.iter().any(|path| path != "/tmp")
            || (fit.when == FitTime::Start && !fit.asks_for_nothing());

        let shell = self.layout.shell();
        let copies_it = self.images.iter().any(|Entry { value: (from, files), .. }| {
            let covers = |path: &String| shell.starts_with(&ImagePath::new(path));
            from.to.is_none() && from.paths.iter().any(covers) && files.contains(&shell)
        });
        has_packages || (runs_on_it && !copies_it)
    }
}
