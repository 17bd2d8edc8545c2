//! Putting the prefix together, one origin after another.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::materials::{self, Materials};
use super::plan::Plan;
use super::verbatim::{self, Kind, Verbatim};
use super::{commands, conditions, environments, exports, layers, spec};
use crate::build::toolbox::{Spec, expected};
use crate::bundle::triggers::Triggered;
use crate::bundle::{Assembly, Bundler, Foreign, Needs, Rules};
use crate::recipe::{self, Fragment, RUNTIME};
use crate::source::apt::Installed;
use crate::source::{Environment, Fetcher};
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::record::Reason;
use crate::support::tree::{Tree, Union, View, find};

pub struct Assembled {
    pub spec: Spec,
    pub layers: Vec<(String, Tree)>,
    pub outside: Tree,
    pub messages: Messages,
    /// How often each file came again after it was placed.
    pub repeated: HashMap<ImagePath, usize>,
    /// False if this host could not run a trigger.
    pub is_whole: bool,
}

/// What the user is told of the prefix, whether it is assembled or reused.
#[derive(Clone, Serialize, Deserialize)]
pub struct Messages {
    warnings: Vec<String>,
    notes: Vec<String>,
}

impl Messages {
    pub fn print(&self) {
        self.warnings.iter().for_each(progress::warn);
        self.notes.iter().for_each(progress::note);
    }
}

struct Assembler<'a> {
    plan: &'a Plan,
    rules: &'a Rules,
    installed: &'a Installed,
    triggered: &'a Triggered,
    environments: &'a [Environment],
    verbatim: &'a [&'a Verbatim<'a>],
    /// All of `verbatim` that lies in the prefix.
    fixed: &'a Tree,
    assembly: Assembly,
}

/// `own` is what [`verbatim::read_own`] gave.
pub fn assemble(plan: &Plan, fetcher: Fetcher, own: &[Verbatim]) -> Result<Assembled> {
    let (recipe, layout) = (&plan.recipe, &plan.layout);
    let mut assembly = Assembly::new(layout);
    let Materials { installed, triggered, environments, warnings } =
        materials::prepare(plan, fetcher, &mut assembly)?;

    let others = verbatim::read_others(plan, fetcher, &installed.tree)?;
    let verbatim: Vec<&Verbatim> = others.iter().chain(own).collect();
    let mut fixed = Tree::default();
    if !installed.tree.is_empty() || !plan.programs.is_empty() {
        for (path, entry) in verbatim.iter().flat_map(|it| it.tree.under(&layout.prefix)) {
            // A conflict is reported where the entry is placed, with its line.
            let _ = fixed.insert(path.clone(), entry.clone());
        }
        for (path, _) in installed.tree.iter().chain(fixed.iter()) {
            assembly.aliases.reserve(&layout.place(path));
        }
    }

    // Programs out of an image need the runtime's rules even where they do not need its files.
    let rules = Rules::of(&recipe.with_tools(&[RUNTIME])?)?;
    let assembler = Assembler {
        plan,
        rules: &rules,
        installed: &installed,
        triggered: &triggered,
        environments: &environments,
        verbatim: &verbatim,
        fixed: &fixed,
        assembly,
    };
    let mut assembled = assembler.run(fetcher)?;
    assembled.messages.warnings.extend(verbatim::line_end_warning(&others)?);
    assembled.messages.warnings.extend(warnings);
    Ok(assembled)
}

impl<'a> Assembler<'a> {
    fn run(mut self, fetcher: Fetcher) -> Result<Assembled> {
        let (recipe, layout) = (&self.plan.recipe, &self.plan.layout);
        let mut view = Union(vec![&self.installed.tree, self.fixed]);
        view.0.extend(self.environments.iter().map(|it| &it.tree as &dyn View));
        let mut bundler =
            Bundler::new(&view, layout.clone(), self.rules, self.installed, self.fixed);

        self.place_verbatim(Kind::Image)?;
        for fragment in &recipe.fragments {
            self.add_tool(fragment, &view, &mut bundler)?;
        }
        for (path, trigger) in &self.triggered.written {
            bundler.include(path, &Reason::requested(trigger));
        }
        bundler.run(&mut self.assembly)?;
        let unmet = self.add_awaited(&mut bundler)?;
        for environment in self.environments {
            self.assembly.begin(&environment.name, true);
            bundler.add_tree(environment, &mut self.assembly)?;
        }
        self.add_programs(&view)?;
        self.place_verbatim(Kind::Repository)?;
        self.place_verbatim(Kind::Files)?;
        commands::add_wrappers(self.plan, &mut self.assembly)?;
        commands::finish_shell(self.plan, self.rules, &mut self.assembly)?;
        exports::link(recipe, layout, &mut self.assembly)?;
        self.assembly.link_to_base()?;

        spec::check_ensured(self.plan, &self.assembly.whole)?;
        let mut spec = spec::describe(self.plan, &self.assembly.whole);
        spec.expects = bundler.expected();
        spec.expects.retain(|it| !spec.fit.ensure.contains(it));
        let notes =
            bundler.sizes(&self.assembly).into_iter().chain(expected::note(&spec)).collect();
        let warnings =
            [self.triggered.skipped.clone(), unmet, bundler.warnings(&self.assembly)].concat();
        let messages = Messages { warnings, notes };

        let repeated = std::mem::take(&mut self.assembly.repeated);
        let (mut parts, outside) = self.assembly.finish();
        environments::add_bytecode(self.plan, fetcher, &mut parts)?;
        let layers = layers::of(parts, &spec)?;
        let is_whole = self.triggered.skipped.is_empty();
        Ok(Assembled { spec, layers, outside, messages, repeated, is_whole })
    }

    fn place_verbatim(&mut self, kind: Kind) -> Result<()> {
        for verbatim in self.verbatim.iter().filter(|it| it.kind == kind) {
            self.assembly.begin(verbatim.name(), true);
            verbatim.place(&mut self.assembly)?;
        }
        Ok(())
    }

    fn add_tool<'c>(
        &mut self,
        fragment: &Fragment,
        view: &Union,
        bundler: &mut Bundler<'c>,
    ) -> Result<()>
    where
        'a: 'c,
    {
        let document = &fragment.document;
        let name = if fragment.name == Fragment::TOP { "packages" } else { &fragment.name };
        self.assembly.begin(name, name == RUNTIME);

        let included = document.bundle.include.iter().filter(|_| document.when.is_none());
        for (index, pattern) in included.enumerate() {
            let found =
                find(view, pattern).map_err(fragment.blame(format!("bundle.include.{index}")))?;
            let reason = Reason::requested(fragment.line(format_args!("include {pattern}")));
            found.iter().for_each(|(path, _)| bundler.include(path, &reason));
        }

        let mut debs = Vec::new();
        for name in document.apt.packages.iter().map(|spec| recipe::package_name(spec)) {
            let deb = self
                .installed
                .package(name)
                .ok_or_else(|| error!(Drift, "the lock has no package {name}"))?;
            let reason = Reason::requested(fragment.line(format_args!("package {name}")));
            debs.push((deb, reason));
        }
        bundler.add_packages(&debs, &mut self.assembly)?;

        let generated = self.verbatim.iter().filter(|it| it.kind == Kind::Generated);
        let mut own = generated.filter(|it| std::ptr::eq(it.fragment, fragment));
        own.try_for_each(|verbatim| verbatim.place(&mut self.assembly))?;
        // The scripts of the tools that follow run on the runtime's shell, which is one of its links.
        match fragment.name == RUNTIME {
            true => commands::add_links(fragment, &self.plan.layout, &mut self.assembly),
            false => Ok(()),
        }
    }

    /// The parts of definitions that wait for a file, which one of them may bring for another.
    /// Returns what the definitions lack, as warnings.
    fn add_awaited(&mut self, bundler: &mut Bundler) -> Result<Vec<String>> {
        let (packages, layout) = (&self.installed.tree, &self.plan.layout);
        let (mut waiting, others): (Vec<_>, Vec<_>) =
            self.plan.recipe.fragments.iter().partition(|it| it.document.when.is_some());
        let unmet = others.iter().flat_map(|it| conditions::unmet(it, &it.name, self.installed));
        let mut unmet: Vec<String> = unmet.collect();

        let mut next = 0;
        while let Some(&fragment) = waiting.get(next) {
            next += 1;
            let Some(by) = conditions::awaited(fragment, packages, layout, &self.assembly)? else {
                continue;
            };
            self.assembly.begin(&fragment.name, false);
            for (path, reason) in conditions::included(fragment, &by, packages, self.rules)? {
                bundler.include(&path, &reason);
            }
            bundler.run(&mut self.assembly)?;
            commands::add_links(fragment, layout, &mut self.assembly)?;
            unmet.extend(conditions::unmet(fragment, &by.to_string(), self.installed));
            waiting.remove(std::mem::take(&mut next) - 1);
        }
        Ok(unmet)
    }

    fn add_programs(&mut self, packages: &Union) -> Result<()> {
        let (programs, main) = (&self.plan.programs, &self.plan.layout);
        self.assembly.begin("programs", true);

        let mut sysroots: Vec<&Foreign> = Vec::new();
        for entry in programs {
            let (program, mut view) = (&entry.value, entry.value.view());
            let layout = match program.needs {
                Needs::OwnLoader(libc) => {
                    let earlier = sysroots.iter().position(|it| it.shares_sysroot_with(program));
                    let index = earlier.unwrap_or_else(|| {
                        sysroots.push(program);
                        sysroots.len() - 1
                    });
                    main.with_own_libc(index + 1, libc)?
                }
                Needs::OurLoader | Needs::Nothing => main.clone(),
            };
            let c_library = self.installed.c_library(&main.original_loader());
            if layout.root == main.root {
                view.0.insert(0, &c_library);
                view.0.push(packages);
            }

            let mut bundler =
                Bundler::new(&view, layout.clone(), self.rules, self.installed, self.fixed);
            program
                .bundle(&mut bundler, &layout, &mut self.assembly)
                .map_err(entry.fragment.blame(&entry.key))?;
        }
        Ok(())
    }
}
