//! `check --trace`: running an image's checks under a tracer, to see what its programs look for.
//!
//! The tracer is a toolbox with a prefix of its own, so the image needs nothing for it.

mod accesses;
mod calls;
mod smoke;

use std::time::Duration;

pub use accesses::{Access, AccessKind};
pub use smoke::smoke;

use super::fit::Stack;
use super::sandboxed::{MAX_OUTPUT, seconds_for};
use crate::build::Builder;
use crate::build::toolbox::{Label, Toolbox};
use crate::oci::image::{Annotations, Image};
use crate::recipe::{Check, WrittenRecipe, builtin};
use crate::sandbox::backend::{Keep, Launcher};
use crate::sandbox::run::Job;
use crate::sandbox::runner::Runner;
use crate::sandbox::spec::Process;
use crate::support::error::{Context, ErrorKind, Result, error};
use crate::support::platform::Arch;
use crate::support::progress::Task;
use crate::support::tree::Tree;
use accesses::Classifier;
use calls::Call;

const TRACER: &str = "tracer";

/// The tracer's log, in the sandbox's output folder.
const LOG: &str = "calls";

/// What the checks' bundled programs missed or took from the base, sorted by program.
pub fn trace(image: &Image, runner: &Runner, builder: &Builder) -> Result<Vec<Access>> {
    let label = Label::require(&image.config)?;
    if label.spec.checks.is_empty() {
        return Err(error!(Usage, "there is nothing to trace: the image records no checks")
            .help("add a [[check]] that runs the program to the recipe"));
    }
    if image.platform().arch() != Some(Arch::host()) {
        return Err(error!(Platform, "an emulated program cannot be traced")
            .help(format!("trace on a {} machine", image.platform())));
    }
    traced(image, &label.spec.checks, None, runner, builder)
}

/// With `packaged`, only the paths that it has count.
fn traced(
    image: &Image,
    checks: &[Check],
    packaged: Option<&Tree>,
    runner: &Runner,
    builder: &Builder,
) -> Result<Vec<Access>> {
    let image = runner.fit_ahead(image.clone())?;
    let label = Label::require(&image.config)?;
    let tracer = tracer(builder).context(|| "building the tracer")?;
    let launcher = runner.prepare(&with_layers_of(&tracer, &image), Keep::Throwaway)?;
    let stack = Stack::read(&image, &label, runner.store())?;
    let classifier = Classifier::new(&stack, packaged)?;

    let _task = Task::spinner(format_args!("tracing {}", label.spec.name));
    let mut accesses = Vec::new();
    for check in checks {
        let command = tracer.spec.image.entrypoint.iter().flatten().chain(&check.run);
        let timeout = Duration::from_secs(seconds_for(check));
        let mut job = Job { max_output: Some(MAX_OUTPUT), ..runner.job(timeout) };
        job.spec.process = Process::in_image(&image.config, command.cloned().collect());
        accesses.extend(classifier.accesses(&calls_of(job, &*launcher, runner)?));
    }
    accesses.sort();
    accesses.dedup();
    Ok(accesses)
}

fn tracer(builder: &Builder) -> Result<Toolbox> {
    let source = builtin::recipe(TRACER).expect("the tracer's recipe is embedded");
    builder.toolbox(&WrittenRecipe::from_source(TRACER, source)?, Arch::host())
}

fn with_layers_of(tracer: &Toolbox, image: &Image) -> Image {
    let mut layers = image.layers.clone();
    layers.extend(tracer.layers.iter().map(|it| it.layer.clone()));
    let mut config = image.config.clone();
    config.set("history", config.history(layers.len()));
    Image::assemble(config, layers, Annotations::new())
}

/// A check that fails is traced like any other.
fn calls_of(mut job: Job, launcher: &dyn Launcher, runner: &Runner) -> Result<Vec<Call>> {
    let folder = runner.store().scratch()?;
    job.output = Some(folder.path().to_owned());
    let outcome = job.run(launcher)?;

    let log = fs_err::read(folder.join(LOG)).unwrap_or_default();
    match outcome.error {
        Some(fault) if fault.kind() == ErrorKind::Interrupted => Err(fault),
        Some(fault) if log.is_empty() => {
            let said = outcome.stderr.lines().last().map_or(fault.to_string(), str::to_owned);
            Err(error!(Check, "a check could not be traced: {said}"))
        }
        _ => Ok(calls::parse(&String::from_utf8_lossy(&log))),
    }
}
