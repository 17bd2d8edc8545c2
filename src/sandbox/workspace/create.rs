//! Making a workspace: whole, or not at all.

use std::process::Command;

use serde::Serialize;

use super::command::Script;
use super::mounts::HostMounts;
use super::repo::Repo;
use super::token::{Loan, Token};
use super::{CODEX_HOME, HOME, PRIVATE_CHECKOUT, ROOT, USER, WORK};
use super::{Workspace, Workspaces, image, origin, settings};
use crate::oci::transport::Transports;
use crate::support::error::{Context, Error, ErrorKind, Result, error};
use crate::support::program;
use crate::support::progress::{self, Task};

const NOT_INSTALLED: u8 = 127;

#[derive(clap::Args)]
pub struct Request {
    /// OWNER/REPO or a URL; the first names the workspace [default: this directory's origin]
    #[arg(value_name = "REPO")]
    repos: Vec<String>,
    /// Clone only the first repository, and no private one
    #[arg(long)]
    no_extras: bool,
    /// Clone this to ~/.private [env: CODEX_WORKSPACE_PRIVATE_REPO]
    #[arg(long, value_name = "REPO")]
    private_repo: Option<String>,
    /// Clone nothing into /work
    #[arg(long, requires = "name", conflicts_with = "repos")]
    no_work_repos: bool,
    /// Name the workspace PREFIX-NAME
    #[arg(long)]
    name: Option<String>,
    /// The image to start from [env: CODEX_ENV_IMAGE]
    #[arg(long)]
    image: Option<String>,
    /// Add the toolbox that OHPACK_TOOLBOX_IMAGE names to the image
    #[arg(long)]
    toolbox: bool,
}

/// A request with the environment applied. All its input is checked before anything is made.
pub struct Plan {
    pub(super) name: Option<String>,
    pub(super) main: Option<Repo>,
    pub(super) image: Option<String>,
    pub(super) toolbox: Option<String>,
    /// With the directory that each goes to.
    extras: Vec<(Repo, String)>,
    mounts: HostMounts,
    token: Option<Token>,
    opens_vscode: bool,
}

#[derive(Serialize)]
pub struct Created {
    pub workspace: String,
    pub repo: Option<String>,
    pub path: String,
    /// What `code --folder-uri` takes to attach to the workspace.
    pub vscode_uri: String,
}

impl Plan {
    pub fn new(request: Request) -> Result<Self> {
        if let Some(other) = request.name.as_ref().and_then(|name| name.strip_suffix("-codex")) {
            return Err(error!(
                Usage,
                "a workspace of that name would share a volume with {other}"
            )
            .help("choose a name that does not end in -codex"));
        }

        let host = settings::git_host()?;
        let mut spelled = request.repos;
        if spelled.is_empty() && !request.no_work_repos {
            spelled.push(current_origin()?);
        }

        let mut repos = spelled.iter().map(|text| Repo::parse(text, &host));
        let main = repos.next().transpose()?;
        let mut extras = Vec::new();
        if !request.no_extras {
            let private = request.private_repo.filter(|text| !text.is_empty());
            if let Some(text) = private.or(settings::variable("CODEX_WORKSPACE_PRIVATE_REPO")) {
                let repo = Repo::parse(&text, &host).context(|| "the private repository")?;
                extras.push((repo, PRIVATE_CHECKOUT.to_owned()));
            }
            for repo in repos {
                extras.push(repo.map(|repo| (repo.clone(), repo.path()))?);
            }
        }

        Ok(Self {
            name: request.name.map(|name| settings::prefix()?.complete(&name)).transpose()?,
            main,
            image: request.image.or(settings::variable("CODEX_ENV_IMAGE")),
            toolbox: request.toolbox.then(image::toolbox_reference).transpose()?,
            extras,
            mounts: HostMounts::from_environment()?,
            token: Token::find(&host)?,
            opens_vscode: settings::opens_vscode()?,
        })
    }
}

fn current_origin() -> Result<String> {
    origin::around(&std::env::current_dir()?).ok_or_else(|| {
        error!(Usage, "no repository was named, and this directory has no git origin")
            .help("run `create OWNER/REPO`, or `create --no-work-repos --name NAME`")
    })
}

impl Workspaces {
    /// `transports` is called only if a toolbox has to be added.
    pub fn create(
        &self,
        plan: &Plan,
        transports: impl FnOnce() -> Result<Transports>,
    ) -> Result<Created> {
        let mounts = plan.mounts.usable(&self.engine);
        let image = self.provide_image(plan, transports)?;

        let deferral = self.signals.defer();
        let made = self.claim(plan, &image.name, mounts.clone()).and_then(|workspace| {
            let has_new_home = workspace.volumes.contains(&format!("{}-home", workspace.name));
            let copies_config = has_new_home && !mounts.iter().any(HostMounts::is_config);
            let filled = workspace.fill(plan, copies_config);
            filled.inspect_err(|_| workspace.undo()).map(|()| workspace.name)
        });
        let name = made.inspect_err(|_| image.undo(&self.engine))?;
        drop(deferral);

        let path = plan.main.as_ref().map_or(WORK.to_owned(), Repo::path);
        let vscode_uri = format!("vscode-remote://attached-container+{}{path}", hex::encode(&name));
        if plan.opens_vscode {
            open_vscode(&vscode_uri);
        }
        let repo = plan.main.as_ref().map(Repo::to_string);
        Ok(Created { workspace: name, repo, path, vscode_uri })
    }
}

impl Workspace<'_> {
    fn fill(&self, plan: &Plan, copies_config: bool) -> Result<()> {
        self.prepare().map_err(|fault| match fault.kind() {
            ErrorKind::Interrupted => fault,
            _ => {
                fault.help("a workspace needs /bin/sh and its usual programs; --toolbox adds them")
            }
        })?;

        let token = plan.token.as_ref();
        let loan = self.lend(token, USER)?;
        if let Some(repo) = &plan.main {
            self.clone_repo(repo, &repo.path(), token, &loan)?;
        }
        for (repo, path) in &plan.extras {
            only_warn(self.clone_repo(repo, path, token, &loan))?;
        }
        // Last, so that the host's git settings, such as a rewrite to SSH, cannot fail a clone.
        if copies_config {
            only_warn(self.copy_config(token).context(|| "copying ~/.config"))?;
        }
        Ok(())
    }

    fn prepare(&self) -> Result<()> {
        self.start()?;
        let script = Script::new(include_str!("scripts/prepare.sh"));
        let prepared = self.run(script.user(ROOT).args([USER, HOME, CODEX_HOME, WORK]))?;
        prepared.checked().map(drop).context(|| format!("setting up the account {USER}"))
    }

    fn clone_repo(
        &self,
        repo: &Repo,
        path: &str,
        token: Option<&Token>,
        loan: &Option<Loan>,
    ) -> Result<()> {
        let task = Task::spinner(format_args!("cloning {repo}"));
        let script = Script::new(include_str!("scripts/clone.sh")).args([&repo.url(), path]);
        let cloned = self.run(script.env(Loan::variable(loan)))?;

        let advice = match token {
            _ if cloned.status == NOT_INSTALLED => "use an image that has git, or add --toolbox",
            None => "check the name and GITHUB_HOST; a private repository needs GH_TOKEN",
            Some(token) if token.is_for(&repo.origin) => {
                "check the name, and that the token may read this repository"
            }
            Some(_) => "the token goes only to GITHUB_HOST, which names another host",
        };
        let explain = |fault: Error| fault.context(format!("cloning {}", repo.url())).help(advice);
        cloned.checked().map_err(explain)?;
        task.finish(path);
        Ok(())
    }
}

fn only_warn(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(fault) if fault.kind() != ErrorKind::Interrupted => progress::warn(fault.describe()),
        other => other?,
    }
    Ok(())
}

fn open_vscode(uri: &str) {
    let supply = format!("on the host, run: code --new-window --folder-uri {uri}");
    let mut code = Command::new("code");
    if let Err(fault) = program::output(code.args(["--new-window", "--folder-uri", uri]), &supply) {
        progress::warn(fault.context("opening VS Code").describe());
    }
}
