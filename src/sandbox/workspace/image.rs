//! The image that a workspace starts from: pulled if need be, and with a toolbox if asked.

use bollard::auth::DockerCredentials;
use bollard::query_parameters::{CreateImageOptions, RemoveImageOptions};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;

use super::plan::Plan;
use super::{HOME, USER, Workspaces, if_found};
use crate::build::toolbox::{Spec, Toolbox};
use crate::oci::engine::Engine;
use crate::oci::image::{Artifact, Name};
use crate::oci::layer::LayerWriter;
use crate::oci::transport::registry::{self, Keyring};
use crate::oci::transport::{self, ImageRef, Transports};
use crate::recipe::{Account, FitTime};
use crate::support::digest::Digest;
use crate::support::error::{Context, Error, Result, error};
use crate::support::progress::Task;

/// What `images/workspace` is loaded as. A published launcher sets `CODEX_ENV_IMAGE` instead.
const LOCAL_DEFAULT: &str = "ohpack-workspace";

const WITH_TOOLBOX: &str = "ohpack-with-toolbox";
const TOOLBOX_IMAGE: &str = "OHPACK_TOOLBOX_IMAGE";

pub struct Provided {
    pub name: String,
    /// Whether we put it together just now.
    is_new: bool,
}

impl Provided {
    /// The engine refuses if another workspace has started to use the image, as it should.
    pub fn undo(&self, engine: &Engine) {
        if self.is_new {
            let removal = engine.docker.remove_image(&self.name, None::<RemoveImageOptions>, None);
            let _ = engine.block_on(removal);
        }
    }
}

impl Workspaces {
    pub(super) fn provide_image(
        &self,
        plan: &Plan,
        transports: impl FnOnce() -> Result<Transports>,
    ) -> Result<Provided> {
        let name = plan.image.as_deref().unwrap_or(LOCAL_DEFAULT);
        // Anyone could publish an image under the default name, so that one is never pulled.
        if plan.image.is_none() && self.image_id(name)?.is_none() {
            return Err(error!(NotFound, "no image was named, and the engine has no {name}")
                .help("name one with --image or CODEX_ENV_IMAGE, or build images/workspace"));
        }

        let id = self.fetch_image(name, &plan.keyring)?;
        match &plan.toolbox {
            Some(toolbox) => self.with_toolbox(id, toolbox, &plan.keyring, &transports()?),
            None => Ok(Provided { name: name.to_owned(), is_new: false }),
        }
    }

    /// The result stays in the engine, under a tag that only the same two images lead to.
    fn with_toolbox(
        &self,
        base: String,
        toolbox: &str,
        keyring: &Keyring,
        transports: &Transports,
    ) -> Result<Provided> {
        let (source, identity) =
            self.locate_toolbox(toolbox, keyring, transports).context(|| TOOLBOX_IMAGE)?;
        let key = Digest::of_json(&(env!("CARGO_PKG_VERSION"), &base, identity));
        let name = format!("{WITH_TOOLBOX}:{}", key.short());
        if self.image_id(&name)?.is_some() {
            return Ok(Provided { name, is_new: false });
        }

        let store = &transports.store;
        let base = transports.image(&ImageRef::Daemon(base), None)?;
        let image = transports.image(&source, Some(&base.platform()));
        let toolbox = image.and_then(|image| Toolbox::from_image(&image, store));
        let toolbox = for_workspaces(toolbox.context(|| TOOLBOX_IMAGE)?);

        let writer = LayerWriter::for_local_use(store);
        let artifact = Artifact::new(vec![toolbox.apply_to(&base, &writer)?.image]);
        transport::load_into_engine(&self.engine, &artifact, &[name.parse()?], store)?;
        Ok(Provided { name, is_new: true })
    }

    /// A plain name goes through the engine, whose images outlast a launcher's cache.
    fn locate_toolbox(
        &self,
        text: &str,
        keyring: &Keyring,
        transports: &Transports,
    ) -> Result<(ImageRef, String)> {
        match text.parse()? {
            ImageRef::Registry(_) => {
                let id = self.fetch_image(text, keyring)?;
                Ok((ImageRef::Daemon(id.clone()), id))
            }
            other => {
                let digest = transports.open(&other)?.digest();
                Ok((other, digest.to_string()))
            }
        }
    }

    fn image_id(&self, name: &str) -> Result<Option<String>> {
        let image = if_found(self.engine.block_on(self.engine.docker.inspect_image(name)))?;
        Ok(image.and_then(|image| image.id))
    }

    /// Has the engine pull an image that it lacks, and returns the image's ID.
    fn fetch_image(&self, text: &str, keyring: &Keyring) -> Result<String> {
        let name: Name = text.parse()?;
        if let Some(id) = self.image_id(text)? {
            return Ok(id);
        }

        let task = Task::spinner(format_args!("pulling {name}"));
        let options = CreateImageOptions {
            from_image: Some(name.repository.to_string()),
            tag: name.digest.map(|digest| digest.to_string()).or(name.tag.clone()),
            ..Default::default()
        };
        let login = credentials(&name, keyring);
        let pull = self.engine.docker.create_image(Some(options), None, login);
        self.engine.block_on(pull.try_for_each(|_| async { Ok(()) })).map_err(|fault| {
            let advice = "check the name; for a private image, run `docker pull` on the host first";
            Error::from(fault).context(format!("pulling {name}")).help(advice)
        })?;
        task.finish("done");

        self.image_id(text)?.ok_or_else(|| error!(Engine, "the engine pulled {name}, and lost it"))
    }
}

/// Asks for our account in place of the toolbox's own, and for what our scripts run on.
fn for_workspaces(mut toolbox: Toolbox) -> Toolbox {
    let Spec { fit, image, .. } = &mut toolbox.spec;
    let (name, home) = (USER.to_owned(), Some(HOME.to_owned()));
    fit.when = FitTime::Build;
    fit.user = Some(Account { name, uid: None, gid: None, home, shell: None });
    fit.workspace = None;
    fit.ensure.extend(["/bin/sh", "/tmp"].map(String::from));
    image.user = Some(USER.to_owned());
    toolbox
}

/// The engine has no logins of its own: each client sends what `docker login` stored.
fn credentials(name: &Name, keyring: &Keyring) -> Option<DockerCredentials> {
    let serveraddress = Some(registry::server_name(&name.repository));
    let mut login = DockerCredentials { serveraddress, ..Default::default() };
    match &keyring.login(&name.repository).ok()??.secret {
        DockerCredential::IdentityToken(token) => login.identitytoken = Some(token.clone()),
        DockerCredential::UsernamePassword(user, password) => {
            (login.username, login.password) = (Some(user.clone()), Some(password.clone()));
        }
    }
    Some(login)
}
