//! Making a workspace: whole, or not at all.

use std::process::Command;

use serde::Serialize;

use super::command::Script;
use super::mounts;
use super::plan::Plan;
use super::repo::Repo;
use super::token::{Loan, Token};
use super::{CODEX_HOME, HOME, ROOT, USER, WORK, Workspace, Workspaces};
use crate::oci::transport::Transports;
use crate::support::error::{Context, Error, ErrorKind, Result};
use crate::support::program;
use crate::support::progress::{self, Task};

const NOT_INSTALLED: u8 = 127;

#[derive(Serialize)]
pub struct Created {
    pub workspace: String,
    pub repo: Option<String>,
    pub path: String,
    /// What `code --folder-uri` takes to attach to the workspace.
    pub vscode_uri: String,
}

impl Workspaces {
    /// `transports` is called only if a toolbox has to be added.
    pub fn create(
        &self,
        plan: &Plan,
        transports: impl FnOnce() -> Result<Transports>,
    ) -> Result<Created> {
        let mounts = plan.host_paths.mounts(&self.engine);
        let image = self.provide_image(plan, transports)?;

        let deferral = self.signals.defer();
        let made = self.claim(plan, &image.name, mounts.clone()).and_then(|workspace| {
            let has_new_home = workspace.volumes.contains(&format!("{}-home", workspace.name));
            let copies_config = has_new_home && !mounts.iter().any(mounts::is_config);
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
            only_warn(self.copy_config(plan).context(|| "copying ~/.config"))?;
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
