//! Choosing the engine, and sweeping up after runs that were killed.

use super::api::{self, Api};
use super::backend::{Keep, Launcher};
use super::runtime::{self, Runtime};
use super::slot::{Holder, Slot};
use super::spec::{Limits, Network};
use crate::build::toolbox::{Label, Toolbox};
use crate::oci::engine::Engine;
use crate::oci::image::Image;
use crate::oci::layer::LayerWriter;
use crate::recipe::FitTime;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::store::Store;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineChoice {
    /// The first of the others that works here and can enforce the limits
    #[default]
    Auto,
    Runc,
    Crun,
    Docker,
    Podman,
}

pub struct Runner {
    backend: Backend,
    store: Store,
}

enum Backend {
    Runtime(Runtime),
    Api(Api),
}

impl Runner {
    pub fn choose(
        choice: EngineChoice,
        limits: &Limits,
        network: Network,
        store: &Store,
    ) -> Result<Self> {
        use EngineChoice::{Auto, Crun, Docker, Podman, Runc};
        limits.validate()?;
        sweep(store)?;

        let mut refusals = Vec::new();
        for engine in [Runc, Crun, Docker, Podman] {
            let found = match engine {
                _ if choice != Auto && choice != engine => continue,
                Runc => Runtime::find("runc", limits, network).map(Backend::Runtime),
                Crun => Runtime::find("crun", limits, network).map(Backend::Runtime),
                Podman => Api::podman(limits).map(Backend::Api),
                Docker | Auto => Api::docker(limits).map(Backend::Api),
            };
            match found {
                Ok(backend) => return Ok(Self { backend, store: store.clone() }),
                Err(refusal) if choice == engine => return Err(refusal),
                Err(refusal) => refusals.push(refusal),
            }
        }
        Err(none_will_do(refusals))
    }

    pub fn name(&self) -> &'static str {
        match &self.backend {
            Backend::Runtime(runtime) => runtime.name,
            Backend::Api(api) => api.name,
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Fails if a process would run as the sandbox's root and not as `user`.
    pub fn require_user(&self, user: &str) -> Result<()> {
        let is_root = user.split(':').all(|part| matches!(part, "" | "0" | "root"));
        match &self.backend {
            Backend::Runtime(runtime) if runtime.rootless && !is_root => {
                Err(error!(Unsupported, "without root, {} cannot become {user}", runtime.name)
                    .help("run ohpack as root, or use --engine docker or --engine podman"))
            }
            _ => Ok(()),
        }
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
        match &self.backend {
            Backend::Runtime(runtime) => runtime.prepare(image, keep, &self.store),
            Backend::Api(api) => api.prepare(image, keep, &self.store),
        }
    }
}

/// An engine that is there but cannot enforce a limit says more than the absence of the others.
fn none_will_do(mut refusals: Vec<Error>) -> Error {
    if let Some(refusal) = refusals.iter().find(|refusal| refusal.kind() == ErrorKind::Unsupported)
    {
        return refusal.clone();
    }

    refusals.dedup_by_key(|refusal| refusal.to_string());
    let reasons: String = refusals.iter().map(|refusal| format!("\n    {refusal}")).collect();
    error!(MissingProgram, "there is nothing here to run an image with:{reasons}")
        .help("install runc (`apt install runc`, `dnf install runc`), or start Docker or Podman")
}

fn sweep(store: &Store) -> Result<()> {
    for slot in Slot::abandoned(store)? {
        slot.release(|| match slot.holder() {
            Some(Holder::Runtime(program)) => runtime::delete(&program, &slot),
            Some(Holder::Engine(host)) => api::delete(&Engine::connect_to(&host)?, &slot.name),
            None => Ok(()),
        });
    }
    Ok(())
}
