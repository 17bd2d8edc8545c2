//! `ohpack workspace create`

use super::{Context, settings};
use crate::cli::environment;
use crate::oci::transport::registry::Keyring;
use crate::sandbox::workspace::{Plan, Request};
use crate::support::error::Result;

const EXAMPLES: &str = "Examples:
  codex-workspace create OWNER/REPO OWNER/OTHER
  codex-workspace create --no-work-repos --name scratchpad
  codex-workspace create --image alpine:3.22 --toolbox OWNER/REPO";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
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

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let plan = Plan::new(self.request()?, &settings::prefix()?)?;
        let created = settings::connect()?.create(&plan, || context.transports())?;
        context.print(&created, |out| {
            writeln!(out, "workspace: {}", created.workspace)?;
            if let Some(repo) = &created.repo {
                writeln!(out, "repo: {repo}")?;
            }
            writeln!(out, "path: {}", created.path)
        })
    }

    fn request(self) -> Result<Request> {
        let private_repo = self.private_repo.filter(|text| !text.is_empty());
        Ok(Request {
            repos: self.repos,
            private_repo: private_repo.or(settings::variable("CODEX_WORKSPACE_PRIVATE_REPO")),
            no_extras: self.no_extras,
            no_work_repos: self.no_work_repos,
            name: self.name,
            image: self.image.or(settings::variable("CODEX_ENV_IMAGE")),
            toolbox: self.toolbox.then(settings::toolbox_image).transpose()?,
            host_paths: settings::host_paths()?,
            auth: settings::auth()?,
            keyring: Keyring::new(environment::auth_files()),
            opens_vscode: settings::opens_vscode()?,
        })
    }
}
