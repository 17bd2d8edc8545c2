//! The image that a workspace starts from: pulled if need be, and with a toolbox if asked.

use bollard::auth::DockerCredentials;
use bollard::query_parameters::{CreateImageOptions, RemoveImageOptions};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;

use super::create::Plan;
use super::{Workspaces, if_found, settings};
use crate::engine::Engine;
use crate::error::{Error, Result, error};
use crate::image::Name;
use crate::progress::Task;
use crate::transport::Transports;

/// What `images/workspace` is loaded as. A published launcher sets `CODEX_ENV_IMAGE` instead.
const LOCAL_DEFAULT: &str = "ohpack-workspace";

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

pub fn toolbox_reference() -> Result<String> {
    settings::variable("OHPACK_TOOLBOX_IMAGE").ok_or_else(|| {
        error!(Usage, "--toolbox needs OHPACK_TOOLBOX_IMAGE")
            .help("set it to an image that `ohpack build` made")
    })
}

impl Workspaces {
    pub(super) fn provide_image(
        &self,
        plan: &Plan,
        _transports: impl FnOnce() -> Result<Transports>,
    ) -> Result<Provided> {
        let name = plan.image.as_deref().unwrap_or(LOCAL_DEFAULT);
        // Anyone could publish an image under the default name, so that one is never pulled.
        if plan.image.is_none() && self.image_id(name)?.is_none() {
            return Err(error!(NotFound, "no image was named, and the engine has no {name}")
                .help("name one with --image or CODEX_ENV_IMAGE, or build images/workspace"));
        }

        let _id = self.fetch_image(name)?;
        Ok(Provided { name: name.to_owned(), is_new: false })
    }

    fn image_id(&self, name: &str) -> Result<Option<String>> {
        let image = if_found(self.engine.block_on(self.engine.docker.inspect_image(name)))?;
        Ok(image.and_then(|image| image.id))
    }

    /// Has the engine pull an image that it lacks, and returns the image's ID.
    fn fetch_image(&self, text: &str) -> Result<String> {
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
        let pull = self.engine.docker.create_image(Some(options), None, credentials(&name));
        self.engine.block_on(pull.try_for_each(|_| async { Ok(()) })).map_err(|fault| {
            let advice = "check the name; for a private image, run `docker pull` on the host first";
            Error::from(fault).context(format!("pulling {name}")).help(advice)
        })?;
        task.finish("done");

        self.image_id(text)?.ok_or_else(|| error!(Engine, "the engine pulled {name}, and lost it"))
    }
}

/// The engine has no logins of its own: each client sends what `docker login` stored.
fn credentials(name: &Name) -> Option<DockerCredentials> {
    let server = &name.repository.registry;
    let mut login = DockerCredentials { serveraddress: Some(server.clone()), ..Default::default() };
    match docker_credential::get_credential(server).ok()? {
        DockerCredential::IdentityToken(token) => login.identitytoken = Some(token),
        DockerCredential::UsernamePassword(user, password) => {
            (login.username, login.password) = (Some(user), Some(password));
        }
    }
    Some(login)
}
