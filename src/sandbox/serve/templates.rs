//! The templates that clients may name. A request never names a path or an image itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::oci::image::{Config, Image};
use crate::sandbox::{Keep, Launcher, Runner, Template};
use crate::support::error::{Context, Result, error};
use crate::support::workers::lock;
use crate::support::{progress, text};

type Resolve = dyn Fn(&Template) -> Result<Image> + Send + Sync;
type OnceReady = Mutex<Option<Arc<Ready>>>;

pub struct Templates {
    pub(super) runner: Runner,
    resolve: Box<Resolve>,
    known: BTreeMap<String, (Template, OnceReady)>,
}

pub struct Ready {
    pub config: Config,
    pub launcher: Box<dyn Launcher>,
}

impl Templates {
    pub fn new(
        known: impl IntoIterator<Item = (String, Template)>,
        runner: Runner,
        resolve: impl Fn(&Template) -> Result<Image> + Send + Sync + 'static,
    ) -> Self {
        let known = known.into_iter().map(|(name, template)| (name, (template, Mutex::default())));
        Self { runner, resolve: Box::new(resolve), known: known.collect() }
    }

    /// Builds and unpacks a template the first time that it is asked for.
    pub fn ready(&self, name: &str) -> Result<Arc<Ready>> {
        let (template, ready) = self.known.get(name).ok_or_else(|| {
            error!(
                NotFound,
                "there is no template {name:?}, only {}",
                text::list(self.known.keys())
            )
            .help("start the server with --template NAME=IMAGE")
        })?;

        let mut ready = lock(ready);
        if let Some(ready) = &*ready {
            return Ok(ready.clone());
        }
        let prepared = self.prepare(template).context(|| format!("template {name}"))?;
        Ok(ready.insert(prepared.into()).clone())
    }

    fn prepare(&self, template: &Template) -> Result<Ready> {
        let image = self.runner.fit_ahead((self.resolve)(template)?)?;
        if let Some(Err(failure)) = image.config.user().map(|user| self.runner.require_user(user)) {
            progress::warn(format_args!("{failure}, so commands run as the sandbox's root"));
        }
        Ok(Ready { launcher: self.runner.prepare(&image, Keep::Cached)?, config: image.config })
    }
}
