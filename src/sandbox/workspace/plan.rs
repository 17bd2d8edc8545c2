//! What a new workspace is to hold. All the input is checked before anything is made.

use super::mounts::HostPaths;
use super::names::Prefix;
use super::repo::Repo;
use super::token::{Auth, Token};
use super::{PRIVATE_CHECKOUT, origin};
use crate::oci::transport::registry::Keyring;
use crate::support::error::{Context, Result, error};

pub struct Request {
    /// As the user spelled them. With none, the current directory's origin is cloned.
    pub repos: Vec<String>,
    pub private_repo: Option<String>,
    /// Clone only the first repository, and no private one.
    pub no_extras: bool,
    pub no_work_repos: bool,
    pub name: Option<String>,
    pub image: Option<String>,
    /// The image whose toolbox is added.
    pub toolbox: Option<String>,
    pub host_paths: HostPaths,
    pub auth: Auth,
    /// For pulling images.
    pub keyring: Keyring,
    pub opens_vscode: bool,
}

pub struct Plan {
    pub(super) name: Option<String>,
    pub(super) main: Option<Repo>,
    /// With the directory that each goes to.
    pub(super) extras: Vec<(Repo, String)>,
    pub(super) image: Option<String>,
    pub(super) toolbox: Option<String>,
    pub(super) host_paths: HostPaths,
    pub(super) auth: Auth,
    pub(super) token: Option<Token>,
    pub(super) keyring: Keyring,
    pub(super) opens_vscode: bool,
}

impl Plan {
    pub fn new(request: Request, prefix: &Prefix) -> Result<Self> {
        if let Some(other) = request.name.as_ref().and_then(|name| name.strip_suffix("-codex")) {
            return Err(error!(
                Usage,
                "a workspace of that name would share a volume with {other}"
            )
            .help("choose a name that does not end in -codex"));
        }

        let host = &request.auth.host;
        let mut spelled = request.repos;
        if spelled.is_empty() && !request.no_work_repos {
            spelled.push(current_origin()?);
        }

        let mut repos = spelled.iter().map(|text| Repo::parse(text, host));
        let main = repos.next().transpose()?;
        let mut extras = Vec::new();
        if !request.no_extras {
            if let Some(text) = request.private_repo {
                let repo = Repo::parse(&text, host).context(|| "the private repository")?;
                extras.push((repo, PRIVATE_CHECKOUT.to_owned()));
            }
            for repo in repos {
                extras.push(repo.map(|repo| (repo.clone(), repo.path()))?);
            }
        }

        let Request { image, toolbox, host_paths, auth, keyring, opens_vscode, .. } = request;
        let name = request.name.map(|name| prefix.complete(&name)).transpose()?;
        let token = auth.token()?;
        Ok(Self {
            name,
            main,
            extras,
            image,
            toolbox,
            host_paths,
            auth,
            token,
            keyring,
            opens_vscode,
        })
    }
}

fn current_origin() -> Result<String> {
    origin::around(&std::env::current_dir()?).ok_or_else(|| {
        error!(Usage, "no repository was named, and this directory has no git origin")
            .help("run `create OWNER/REPO`, or `create --no-work-repos --name NAME`")
    })
}
