//! Checking an image: how its toolbox sits on the base, and whether its recorded checks pass.

mod changes;
mod exports;
mod fit;
pub mod render;
mod sandboxed;
mod trace;

use serde::Serialize;

pub use trace::{Access, AccessKind, smoke, trace};

use super::backend::Keep;
use super::interrupt;
use super::runner::Runner;
use crate::build::toolbox::Label;
use crate::oci::image::{Artifact, Image};
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::platform::Platform;
use crate::support::progress::{self, Task};
use fit::Stack;
use sandboxed::SandboxedChecks;

#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub digest: Digest,
    pub platform: Platform,
    pub engine: &'static str,
    /// Nothing failed and nothing was skipped.
    pub success: bool,
    pub results: Vec<Finding>,
    /// With `--trace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Access>>,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub group: Group,
    pub name: String,
    pub status: Status,
    pub detail: String,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    Fit,
    Check,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Warn,
    /// This machine cannot run the image's architecture.
    Skip,
    Fail,
}

/// A status, and the words that explain it.
type Verdict = (Status, String);

pub fn check(image: &Image, runner: &Runner, keep: Keep) -> Result<Report> {
    let fitted = runner.fit_ahead(image.clone())?;
    let label = Label::require(&fitted.config)?;
    let _task = Task::spinner(format_args!("checking {}", label.spec.name));

    let stack = Stack::read(&fitted, &label, runner.store())?;
    // Declared first, so that it outlives the image that is about to be prepared.
    let _guard = (keep == Keep::Throwaway).then(interrupt::Guard::new);
    let launcher = match runner.prepare(&fitted, keep) {
        Err(fault) if fault.kind() != ErrorKind::Platform => return Err(fault),
        launcher => launcher,
    };
    let sandboxed = SandboxedChecks { config: &fitted.config, spec: &label.spec, runner, launcher };

    let mut results = vec![
        Finding::of_fit("architecture", stack.architecture()?),
        Finding::of_fit("shadowed commands", stack.shadowed_commands()),
        Finding::of_fit("account", stack.account()?),
        Finding::of_fit("entrypoint", sandboxed.entrypoint(&stack.whole)?),
        Finding::of_fit("base unchanged", changes::to_base(&stack)?),
    ];
    if !label.spec.exports.is_empty() {
        results.push(Finding::of_fit("exports", exports::are_found(&sandboxed, &stack.whole)?));
    }
    for recorded in &label.spec.checks {
        results.push(sandboxed.recorded(recorded)?);
    }
    interrupt::check()?;

    Ok(Report {
        name: label.spec.name.clone(),
        digest: image.digest(),
        platform: image.platform(),
        engine: runner.name(),
        success: results.iter().all(|finding| finding.status <= Status::Warn),
        results,
        trace: None,
    })
}

/// Stands between making an image and tagging it. Without a runner, it lets everything pass.
pub struct Checker(pub Option<Runner>);

impl Checker {
    pub fn require_pass(&self, artifact: &Artifact) -> Result<()> {
        self.warnings(artifact).map(|warnings| warnings.iter().for_each(progress::warn))
    }

    /// What the images were warned of, unless one fails.
    pub fn warnings(&self, artifact: &Artifact) -> Result<Vec<String>> {
        let Some(runner) = &self.0 else { return Ok(Vec::new()) };
        let each = artifact.images.iter().map(|image| require_pass(image, runner));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// An image for a machine that we cannot imitate passes on its fit alone, with a warning.
fn require_pass(image: &Image, runner: &Runner) -> Result<Vec<String>> {
    let report = check(image, runner, Keep::Throwaway)?;
    // A signal may have been put off while the image was removed.
    interrupt::check()?;
    if report.count(Status::Fail) > 0 {
        return Err(report.failure().help("nothing was written or tagged"));
    }
    progress::note(format_args!("checked {}: {}", report.platform, report.summary()));

    let with = |status| report.results.iter().filter(move |finding| finding.status == status);
    let warned = with(Status::Warn).map(|it| format!("{}: {}", it.name, it.detail));
    let skipped = with(Status::Skip).map(|it| format!("only the fit was checked: {}", it.detail));
    Ok(warned.chain(skipped.take(1)).collect())
}

impl Report {
    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|finding| finding.status == status).count()
    }

    pub fn summary(&self) -> String {
        use Status::{Fail, Pass, Skip, Warn};
        let words = [(Pass, "passed"), (Warn, "warned"), (Skip, "skipped"), (Fail, "failed")];
        let counts = words.map(|(status, word)| (self.count(status), word));
        let present = counts.iter().filter(|(count, _)| *count > 0);
        crate::support::text::join(present.map(|(count, word)| format!("{count} {word}")))
    }

    fn failure(&self) -> Error {
        let failed: Vec<&Finding> =
            self.results.iter().filter(|finding| finding.status == Status::Fail).collect();
        let lines: String =
            failed.iter().map(|one| format!("\n    {}: {}", one.name, one.detail)).collect();
        error!(Check, "{} for {} failed its checks:{lines}", self.name, self.platform)
            .detail("failed", failed)
    }
}

impl Finding {
    fn of_fit(name: &str, (status, detail): Verdict) -> Self {
        Self { group: Group::Fit, name: name.to_owned(), status, detail, duration_ms: 0 }
    }
}

/// The worst status, with every problem; or a pass, with the words `otherwise`.
fn worst(problems: impl IntoIterator<Item = Option<Verdict>>, otherwise: String) -> Verdict {
    let (statuses, details): (Vec<Status>, Vec<String>) = problems.into_iter().flatten().unzip();
    match statuses.into_iter().max() {
        Some(status) => (status, details.join("; ")),
        None => (Status::Pass, otherwise),
    }
}

/// A problem that lists `items`, unless there are none.
fn problem(status: Status, what: &str, items: &[String]) -> Option<Verdict> {
    let shown = crate::support::text::list_first(12, items);
    (!items.is_empty()).then(|| (status, format!("{what}: {shown}")))
}
