//! Choosing the engine, and sweeping up after runs that were killed.

use std::time::Duration;

use super::backend::{Keep, Launcher};
use super::directory::{Holder, SandboxDirectory};
use super::engines::{Backend, EngineKind, Host, Needs};
use super::run::Job;
use super::{api, runtime};
use crate::build::toolbox::{Label, Toolbox};
use crate::oci::engine::{Endpoint, Engine};
use crate::oci::image::Image;
use crate::oci::layer::LayerWriter;
use crate::recipe::FitTime;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::progress;
use crate::support::store::Store;

pub struct Runner {
    kind: EngineKind,
    backend: Backend,
    store: Store,
    pids: Option<u64>,
}

impl Runner {
    /// The first engine that starts a container here. One that is `named` is never replaced.
    pub fn choose(
        named: Option<EngineKind>,
        needs: &Needs,
        host: &Host,
        store: &Store,
    ) -> Result<Self> {
        needs.limits.validate()?;
        sweep(store)?;

        let mut failures: Vec<(EngineKind, Error)> = Vec::new();
        for kind in EngineKind::ALL.into_iter().filter(|kind| named.is_none_or(|it| it == *kind)) {
            match Backend::find(kind, host).and_then(|it| it.recently_probed(needs, store)) {
                Ok(backend) => {
                    failures.iter().for_each(|(kind, failure)| report_passed_over(*kind, failure));
                    return Ok(Self {
                        kind,
                        backend,
                        store: store.clone(),
                        pids: needs.limits.pids,
                    });
                }
                Err(failure) if named.is_some() || failure.kind() == ErrorKind::Interrupted => {
                    return Err(failure);
                }
                Err(failure) => failures.push((kind, failure)),
            }
        }
        Err(no_engine(&failures))
    }

    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A job of ohpack's own, such as a check, with the user's limit on processes and no other.
    pub fn job(&self, timeout: Duration) -> Job {
        let mut job = Job { timeout: Some(timeout), ..Job::default() };
        job.spec.limits.pids = self.pids;
        job
    }

    /// Fails if a process would run as the sandbox's root and not as `user`.
    pub fn require_user(&self, user: &str) -> Result<()> {
        let is_root = user.split(':').all(|part| matches!(part, "" | "0" | "root"));
        if is_root || self.backend.has_other_users() {
            return Ok(());
        }
        Err(error!(Unsupported, "without root, {} cannot become {user}", self.name())
            .help("run ohpack as root, or use --engine docker or --engine podman"))
    }

    /// `oh-init` cannot make an account or become it without capabilities. So an image that would
    /// fit itself at the start gets, for this run, the layer that fitting at build time gives.
    pub fn fit_ahead(&self, image: Image) -> Result<Image> {
        let fit = Label::read(&image.config)?.map(|label| label.spec.fit).unwrap_or_default();
        if fit.when == FitTime::Build || fit.asks_for_nothing() {
            return Ok(image);
        }

        let mut toolbox = Toolbox::from_image(&image, &self.store)?;
        toolbox.spec.fit.when = FitTime::Build;
        Ok(toolbox.apply_to(&image, &LayerWriter::for_local_use(&self.store))?.image)
    }

    /// Fails with [`ErrorKind::Platform`] if this engine cannot execute the image's programs.
    pub fn prepare(&self, image: &Image, keep: Keep) -> Result<Box<dyn Launcher>> {
        self.backend.prepare(image, keep, &self.store)
    }
}

/// That an engine is not installed is no news.
fn report_passed_over(kind: EngineKind, failure: &Error) {
    match failure.kind() {
        ErrorKind::MissingProgram => tracing::debug!("{failure}"),
        _ => progress::note(format_args!("passing over {}: {failure}", kind.name())),
    }
}

fn no_engine(failures: &[(EngineKind, Error)]) -> Error {
    let mut message = "no engine here can start this sandbox:".to_owned();
    let mut engines = serde_json::Map::new();
    for (kind, failure) in failures {
        let (name, fix) = (kind.name(), failure.fix().unwrap_or_default());
        message += &format!("\n    {name}: {failure}\n      fix: {fix}");
        engines.insert(name.into(), serde_json::json!({"reason": failure.to_string(), "fix": fix}));
    }

    // An engine that works but for a limit says more than the absence of the others.
    let unsupported = failures.iter().find(|(_, it)| it.kind() == ErrorKind::Unsupported);
    let error = match unsupported {
        Some((_, failure)) => failure.clone().with_message(message),
        None => Error::new(ErrorKind::MissingProgram, message),
    };
    error.detail("engines", engines).help("one of those fixes is enough; see `ohpack doctor`")
}

fn sweep(store: &Store) -> Result<()> {
    for directory in SandboxDirectory::abandoned(store)? {
        let in_engine = |endpoint| api::delete(&Engine::connect(&endpoint)?, &directory.name);
        directory.release(|| match directory.holder() {
            Some(Holder::Runtime(program)) => runtime::delete(&program, &directory),
            Some(Holder::Engine(host)) => in_engine(Endpoint::new(&host, None)),
            Some(Holder::Endpoint(endpoint)) => in_engine(endpoint),
            None => Ok(()),
        });
    }
    Ok(())
}
